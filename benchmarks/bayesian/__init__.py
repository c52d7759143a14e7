"""Textbook Bayesian models on real data, fitted with the defaults and by NUTS."""
