"""The public calls that take any model: each converts what it is given, and hands it on."""
