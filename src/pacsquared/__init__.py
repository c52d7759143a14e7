"""Predictive distributions from wrong models, by second-order PAC-Bayes learning."""
