"""Maps from a distribution to a distribution, fitted on held-out rows."""
