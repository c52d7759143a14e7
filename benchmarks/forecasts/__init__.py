"""Forecasts of real panels from rolling origins, and totals in simulation."""
