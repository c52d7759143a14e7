"""Time and memory as the rows grow, and the waits of the command line."""
