"""The distributions that single members predict, in NumPy float64."""
