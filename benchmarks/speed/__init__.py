"""The time of a training step, beside PyTorch and NumPyro."""
