"""Weights for models that are already fitted, learned from rows that none of them saw."""
