"""Is a model wrong? Fit it under first and second order, and compare them on held-out rows."""
