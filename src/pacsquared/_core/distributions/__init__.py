"""Predictive distributions, in NumPy float64. Nothing here imports JAX."""
