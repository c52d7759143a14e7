"""Judging predictions on held-out rows: folds, stacking weights and paired differences."""
