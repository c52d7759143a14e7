"""What the command line must know before JAX loads."""

HIDDEN = (32, 32)
