"""The diagnosis of a likelihood on a table."""
