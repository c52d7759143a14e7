"""Boosted trees: LightGBM trains them, and NumPy predicts."""
