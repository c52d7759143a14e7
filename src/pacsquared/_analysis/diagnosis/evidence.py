"""From rows' gains to a verdict."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.keeping import effective_rows
from pacsquared._core.validation.differences import mean_and_error

STANDARD_ERRORS = 2.5
FALSE_ALARMS = float(special.ndtr(-STANDARD_ERRORS))
CAPS = (2.0, 8.0, np.inf)
_FLIPPED = 12
_FAR_FROM_CONVERGED = 0.3

Finding = Literal["misspecified", "no gain", "inconclusive", "unconverged"]


@dataclass(frozen=True)
class Sample:
    """The scored rows' weights, and the number, from 0, of each one's independent unit."""

    weights: Array
    units: Array

    def mean(self, values: Array) -> tuple[float, float]:
        return mean_and_error(values, self.weights, self.units)

    @property
    def effective_rows(self) -> float:
        """How many rows of equal weight would give as steady a mean."""
        return effective_rows(self.weights)

    def chance(self, gains: Array) -> float:
        """The chance of so large a mean, if each unit's gain could as well have been a loss.

        Unlike a standard error this holds when a few units outweigh the rest. All signs of the
        largest are tried, and the sum of the others is taken to be normal.
        """
        sums = np.bincount(self.units, self.weights / self.weights.sum() * gains)
        sizes = np.sort(np.abs(sums))[::-1]
        totals = np.zeros(1)
        for size in sizes[:_FLIPPED]:
            totals = np.concatenate([totals - size, totals + size])
        spread = np.linalg.norm(sizes[_FLIPPED:]) + 1e-9 * sizes[0]
        return float(np.mean(special.ndtr((totals - sums.sum()) / spread)))

    def clear_gain(self, gains: Array, least: float) -> float:
        """Return the largest mean of capped gains that is significant and at least ``least``, or 0.

        Under heavy tails a few rows gain so much that they swamp the standard error. Capping
        gains, but never losses, can only lower the mean, so evidence about it stays valid.
        """
        for cap in reversed(CAPS):
            mean, error = self.mean(capped := np.minimum(gains, cap))
            large = mean >= least and mean > STANDARD_ERRORS * error
            if large and self.chance(capped) <= FALSE_ALARMS:
                return mean
        return 0.0


def usual_least_gain(rows: float) -> float:
    """The nats a row that imperfect fitting can explain: 0.03, and more below 1,000 rows."""
    return 0.03 * max(1.0, 1000 / rows)


def judge(sample: Sample, gains: Array, late_gains: Array, least: float) -> Finding:
    """Weigh the second order's gains, and the first order's own from its last half of training."""
    gain, error = sample.mean(gains)
    clear = sample.clear_gain(gains, least)
    # Where more steps are worth more than the objective, the gain may only be a head start.
    if sample.clear_gain(late_gains, least) > (clear or _FAR_FROM_CONVERGED):
        return "unconverged"
    if clear:
        return "misspecified"
    return "no gain" if gain + 2 * error < least else "inconclusive"
