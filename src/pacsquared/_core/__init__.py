"""What every part shares: distributions, likelihoods, targets, scores and adjustments."""
