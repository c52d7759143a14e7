"""Where outcomes fall within their predictive distributions."""

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._arrays import Array
from pacsquared._core.distributions.classes import ClassDistribution
from pacsquared._core.distributions.distribution import Distribution, pit_ranges

_POINT = 1e-12  # A range of percentiles that is narrower than this is a point.


def percentile_ranges(
    predicted: Distribution, y: ArrayLike, upper: ArrayLike | None = None
) -> tuple[Array, Array]:
    """Return the percentiles that each outcome covers: a range at a mass, or if it is censored."""
    below, through = pit_ranges(predicted, y)
    return below, through if upper is None else np.maximum(predicted.cdf(upper), below)


def pit_shares(
    predicted: Distribution, y: ArrayLike, points: Array, upper: ArrayLike | None = None
) -> Array:
    """Return the share of the probability integral transform (PIT) that lies up to each point.

    An outcome is spread evenly over its percentiles, so that a right model gives a uniform PIT.
    """
    below, through = (part.ravel() for part in percentile_ranges(predicted, y, upper))
    width = np.maximum(through - below, _POINT)
    inner = [np.clip((point - below) / width, 0, 1).mean() for point in points]
    return np.where(points >= 1, 1.0, inner)


def held_and_claimed(
    predicted: Distribution | ClassDistribution,
    y: ArrayLike,
    level: float,
    upper: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Return whether each outcome is in its interval or set, and the chance of that by the model.

    That chance exceeds the level where masses come whole, so it is what coverage must be judged
    by. A censored outcome counts by its chance of being inside, given what is known of it.
    """
    if isinstance(predicted, ClassDistribution):
        marked = predicted.sets(level)
        held = (marked & (np.reshape(y, (-1, 1)) == predicted.classes)).any(axis=1)
        return held.astype(float), (marked * predicted.probabilities()).sum(axis=1)
    low, high = predicted.interval(level)
    start, end = percentile_ranges(predicted, low, high)
    outcomes = np.reshape(np.asarray(y, float), predicted.shape)
    held = ((low <= outcomes) & (outcomes <= high)).astype(float)
    if upper is not None:
        below, through = percentile_ranges(predicted, y, upper)
        shared, width = np.minimum(through, end) - np.maximum(below, start), through - below
        share = np.clip(shared / np.maximum(width, _POINT), 0, 1)
        held = np.where((outcomes < upper) & (width > _POINT), share, held)
    return held, end - start


def covered(predicted: Distribution | ClassDistribution, y: ArrayLike, level: float) -> Array:
    """Return the share of each row's outcomes in their central interval, or set of classes."""
    if isinstance(predicted, ClassDistribution):
        labels = np.reshape(y, (-1, 1)) == predicted.classes
        return np.asarray((predicted.sets(level) & labels).any(axis=1), float)
    if predicted.conformity is not None:
        (low, high), outcomes = predicted.interval(level), np.reshape(y, predicted.shape)
        inside = (low <= outcomes) & (outcomes <= high)
    else:  # The same, without the search for quantiles.
        below, through = pit_ranges(predicted, y)
        inside = (through >= (1 - level) / 2) & (below < (1 + level) / 2)
    return np.asarray(inside.reshape(len(inside), -1).mean(axis=1))
