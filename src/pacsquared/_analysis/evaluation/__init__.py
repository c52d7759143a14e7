"""Scoring a table model on rows whose outcomes are known, and finding its faults."""
