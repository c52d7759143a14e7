"""The kinds of target that a table can have, one to a file."""
