"""A Gaussian process, which is smooth and needs few rows."""
