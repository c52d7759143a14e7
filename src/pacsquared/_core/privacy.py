"""Summaries of a column that give no single row's value away. Whatever a model stores uses them."""

import math

import numpy as np

from pacsquared._arrays import Array

FEWEST_ROWS = 5
"""A model stores nothing that is of fewer rows."""


def blurred(values: Array) -> Array:
    """Sort the values, and replace each by the mean of its group of five or more neighbours.

    A value that five rows share is kept as it is.
    """
    distinct, counts = np.unique(values, return_counts=True)
    rare = counts < FEWEST_ROWS
    if not rare.any():
        return np.repeat(distinct, counts).astype(float)
    # A run of rare values is cut into groups. One too short joins the common value beside it.
    ordered, common = np.repeat(distinct, counts).astype(float), np.repeat(~rare, counts)
    edges = np.flatnonzero(np.diff(np.r_[True, common, True]))
    for start, stop in edges.reshape(-1, 2).tolist():
        if (groups := (stop - start) // FEWEST_ROWS) or stop - start == len(ordered):
            cuts = np.linspace(start, stop, max(groups, 1) + 1).round().astype(int)
            sizes = np.diff(cuts)
            shares = ordered[start:stop] / np.repeat(sizes, sizes)  # So that no sum overflows.
            ordered[start:stop] = np.repeat(np.add.reduceat(shares, cuts[:-1] - start), sizes)
        else:
            ordered[start:stop] = ordered[start - 1 if start else stop]
    return ordered


def rough_range(values: Array, parts: int = 8) -> tuple[Array, Array]:
    """Return each column's extremes, rounded outward to about one of so many parts of its range."""
    low, high = values.min(axis=0), values.max(axis=0)
    step = np.exp2(np.round(np.log2(np.maximum(high / parts - low / parts, 1e-300))))
    with np.errstate(over="ignore"):
        flat = low == high
        return (
            np.where(flat, low, (np.ceil(low / step) - 1) * step),
            np.where(flat, high, (np.floor(high / step) + 1) * step),
        )


def rough(value: float, steps: int = 4) -> float:
    """Round a positive number to one of so many steps in each doubling."""
    return float(2 ** (round(steps * math.log2(value)) / steps))
