"""Training with no tuning: a start, a guide that is placed there, rounds of steps, and NUTS."""
