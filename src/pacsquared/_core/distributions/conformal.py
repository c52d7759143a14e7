"""Split-conformal intervals and class sets.

A calibration row's score says how unsurprising its outcome was. A new row's region holds every
outcome that scores at least the k-th lowest of n such scores, k = floor((1 - level)(n + 1)).
If the rows are exchangeable it then holds the truth with probability at least ``level``,
averaged over rows, however wrong the model is.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacsquared._arrays import Array
from pacsquared._core.distributions.classes import ClassDistribution
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.distributions.members import as_levels

_UNRESOLVED = 1e-12
# So that rounding, here or in the search for a quantile, keeps outcomes that tie with the cut.
_SLACK, _ROUNDING = 1 - 1e-6, 5e-13


class ConformalDistribution(Distribution):
    """A distribution whose intervals are calibrated. All else is the model's own."""

    def __init__(self, base: Distribution, scores: Array) -> None:
        vars(self).update(vars(base))
        self._scores = scores

    def interval(self, level: ArrayLike = 0.9) -> tuple[Array, Array]:
        """Return an interval of guaranteed coverage, unbounded where nothing less would do."""
        levels = as_levels(level)
        low = np.full(levels.shape + self.shape, self._support.low)
        high = np.full(levels.shape + self.shape, self._support.high)
        for which in np.ndindex(levels.shape):
            for output in np.ndindex(self.shape[1:]):
                tail = min(
                    _threshold(self._scores[:, *output], float(levels[which])) - _ROUNDING, 0.5
                )
                if tail > _UNRESOLVED:
                    ends = self.quantile([tail, 1 - tail])[:, :, *output]
                    low[*which, :, *output], high[*which, :, *output] = ends
        return low, high


class ConformalClassDistribution(ClassDistribution):
    """Class probabilities whose sets are calibrated. All else is the model's own."""

    def __init__(self, base: ClassDistribution, scores: Array) -> None:
        vars(self).update(vars(base))
        self._scores = scores

    def _set(self, level: float) -> NDArray[np.bool_]:
        """Mark a set of guaranteed coverage. It always holds the most probable class."""
        probabilities = self.probabilities()
        top = probabilities.max(axis=-1, keepdims=True)
        marked = probabilities >= np.minimum(_threshold(self._scores, level), top)
        if not self.ordered:
            return marked
        return np.maximum.accumulate(marked, 1) & np.maximum.accumulate(marked[:, ::-1], 1)[:, ::-1]


def conformity(predicted: Distribution | ClassDistribution, y: ArrayLike) -> Array:
    """Score outcomes: a label by its probability, a number by the smaller of its two tails."""
    if isinstance(predicted, ClassDistribution):
        return np.exp(predicted.log_prob(y))
    return np.minimum(predicted.cdf(y), predicted.sf(y) + predicted.mass(y))


def calibrated(
    predicted: Distribution | ClassDistribution, scores: Array
) -> Distribution | ClassDistribution:
    if isinstance(predicted, ClassDistribution):
        return ConformalClassDistribution(predicted, scores)
    return ConformalDistribution(predicted, scores)


def _threshold(scores: Array, level: float) -> float:
    rank = min(math.floor((1 - level) * (len(scores) + 1) + 1e-9), len(scores))
    return float(np.sort(scores)[rank - 1]) * _SLACK if rank else 0.0
