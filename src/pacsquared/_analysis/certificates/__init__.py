"""High-probability upper bounds on a deployed predictor's loss."""
