"""Another model's mean, with our distribution around it.

The base's prediction, for each unit of exposure, is one more feature. The members learn as ever,
with a mean of their own, and each row is then moved to the base's. So a fit can also say what
keeping that mean costs.
"""
