"""A Gaussian process: smooth, and exact near its training rows."""
