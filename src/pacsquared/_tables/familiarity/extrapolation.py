"""How a prediction goes on beyond the training range, judged by how it came up to the edge.

A row's path is what the members predict for it at even steps from the edge inward. Three ways to go
on are each tried on withheld tails of that path: level off, slow down, and go straight on. They are
weighted by their precision there, and their errors there set the spread. So a straight path goes
straight on with little doubt, and one that wanders widens quickly.
"""

import numpy as np

from pacsquared._arrays import Array

_WINDOW = 4  # The steps over which a slope is measured, and the longest withheld tail.
STEPS = np.linspace(0, 1, 2 * _WINDOW + 1)
"""Where a path is read, as shares of the way from the edge to the middle of the range."""


def carried_on(path: Array, own: Array, distance: Array, doubt: Array) -> tuple[Array, Array]:
    """Return the mean and the variance of the move from the edge.

    Args:
        path: ``[STEPS, ...]``, from the edge inward.
        own: What the members themselves say of the row. It counts as far as a straight line
            describes the path no better than a level does.
        distance: How far beyond the edge the row lies, in lengths of the path.
        doubt: The variance of the mean of all training rows. The halves of the range are a path
            apart, so however straight the path, its slope has four times that.
    """
    misses = [
        (path[end] - path[start] - _ways(_slope(path[start:]), ahead)) ** 2 / _growth(ahead)
        for start in range(1, _WINDOW + 1)
        for end, ahead in enumerate(STEPS[start] - STEPS[:start])
    ]
    rates = sum(misses) / len(misses) + 4 * doubt
    weights = 1 / rates / sum(1 / rates)
    trusted = rates[-1] / (rates[0] + rates[-1])
    shares = np.array([*(1 - trusted) * weights, trusted])
    moves = np.array([*_ways(_slope(path), distance), own - path[0]])
    mean = sum(shares * moves)
    between, within = sum(shares * (moves - mean) ** 2), sum(weights * rates) * _growth(distance)
    return np.asarray(mean), np.asarray(between + within)


def _ways(slope: Array, distance: Array) -> Array:
    return np.array([0 * slope, slope * np.log1p(distance), slope * distance])


def _growth(distance: Array) -> Array:
    """An error's variance is that of a random walk near by, and of a wrong slope far away."""
    return np.asarray(distance * (1 + distance))


def _slope(path: Array) -> Array:
    """Outward, by least squares over the first steps."""
    centred = STEPS[: _WINDOW + 1].mean() - STEPS[: _WINDOW + 1]
    return np.asarray(sum(map(np.multiply, centred, path)) / (centred @ centred))
