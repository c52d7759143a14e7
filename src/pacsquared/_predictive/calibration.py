"""Where outcomes fall within their predictive distributions."""

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._arrays import Array
from pacsquared._predictive.classes import ClassDistribution
from pacsquared._predictive.conformal import ConformalDistribution
from pacsquared._predictive.distribution import Distribution, pit_ranges


def pit_shares(predicted: Distribution, y: ArrayLike, points: Array) -> Array:
    """Return the share of the probability integral transform (PIT) that lies up to each point.

    A count's PIT is spread evenly over its range, so that a right model gives a uniform one.
    """
    below, through = (part.ravel() for part in pit_ranges(predicted, y))
    width = np.maximum(through - below, 1e-12)
    inner = [np.clip((point - below) / width, 0, 1).mean() for point in points]
    return np.where(points >= 1, 1.0, inner)


def covered(predicted: Distribution | ClassDistribution, y: ArrayLike, level: float) -> Array:
    """Return the share of each row's outcomes in their central interval, or set of classes."""
    if isinstance(predicted, ClassDistribution):
        labels = np.reshape(y, (-1, 1)) == predicted.classes
        return np.asarray((predicted.sets(level) & labels).any(axis=1), float)
    if isinstance(predicted, ConformalDistribution):
        (low, high), outcomes = predicted.interval(level), np.reshape(y, predicted.shape)
        inside = (low <= outcomes) & (outcomes <= high)
    else:  # The same, without the search for quantiles.
        below, through = pit_ranges(predicted, y)
        inside = (through >= (1 - level) / 2) & (below < (1 + level) / 2)
    return np.asarray(inside.reshape(len(inside), -1).mean(axis=1))
