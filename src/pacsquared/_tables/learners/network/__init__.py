"""Neural networks on the features of a table."""
