"""What learns from a table: each kind of member, with the way to train it."""
