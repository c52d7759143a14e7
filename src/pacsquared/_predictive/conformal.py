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
from pacsquared._predictive.classes import ClassDistribution
from pacsquared._predictive.distribution import Distribution, pit_ranges
from pacsquared._predictive.members import check_level

_UNRESOLVED = 1e-14
_SLACK = 1 - 1e-9  # So that rounding keeps outcomes whose score ties with the threshold.


class ConformalDistribution(Distribution):
    """A distribution whose intervals are calibrated. All else is the model's own."""

    def __init__(self, base: Distribution, scores: Array) -> None:
        super().__init__(base._members, base.weights)
        self._scores = scores

    def interval(self, level: float = 0.9) -> tuple[Array, Array]:
        """Return an interval of guaranteed coverage, infinite where nothing less would do."""
        low, high = np.full(self.shape, -np.inf), np.full(self.shape, np.inf)
        for output in np.ndindex(self.shape[1:]):
            tail = min(_threshold(self._scores[:, *output], level), 0.5)
            if tail > _UNRESOLVED:
                low[:, *output], high[:, *output] = self.quantile([tail, 1 - tail])[:, :, *output]
        return low, high


class ConformalClassDistribution(ClassDistribution):
    """Class probabilities whose sets are calibrated. All else is the model's own."""

    def __init__(self, base: ClassDistribution, scores: Array) -> None:
        super().__init__(base._log_probs, base.weights, base.classes)
        self._scores = scores

    def sets(self, level: float = 0.9) -> NDArray[np.bool_]:
        """Mark a set of guaranteed coverage. It always holds the most probable class."""
        probabilities = self.probabilities()
        top = probabilities.max(axis=-1, keepdims=True)
        return probabilities >= np.minimum(_threshold(self._scores, level), top)


def conformity(predicted: Distribution | ClassDistribution, y: ArrayLike) -> Array:
    """Score outcomes: a label by its probability, a number by the smaller of its two tails."""
    if isinstance(predicted, ClassDistribution):
        return np.exp(predicted.log_prob(y))
    below, through = pit_ranges(predicted, y)
    return np.minimum(through, 1 - below)


def calibrated(
    predicted: Distribution | ClassDistribution, scores: Array
) -> Distribution | ClassDistribution:
    if isinstance(predicted, ClassDistribution):
        return ConformalClassDistribution(predicted, scores)
    return ConformalDistribution(predicted, scores)


def _threshold(scores: Array, level: float) -> float:
    check_level(level)
    rank = min(math.floor((1 - level) * (len(scores) + 1) + 1e-9), len(scores))
    return float(np.sort(scores)[rank - 1]) * _SLACK if rank else 0.0
