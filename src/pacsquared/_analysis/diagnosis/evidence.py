"""From rows' gains to a verdict."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._validation.differences import mean_and_error

STANDARD_ERRORS = 2.5
CAPS = (2.0, 8.0, np.inf)
_FAR_FROM_CONVERGED = 0.3

Finding = Literal["misspecified", "no gain", "inconclusive", "unconverged"]


@dataclass(frozen=True)
class Sample:
    """The scored rows' weights, and the independent unit that each belongs to."""

    weights: Array
    units: Array

    def mean(self, values: Array) -> tuple[float, float]:
        return mean_and_error(values, self.weights, self.units)

    @cached_property
    def standard_errors(self) -> float:
        """How many make a gain significant: 2.5, or its equal under Student's t for few units."""
        return float(special.stdtrit(len(np.unique(self.units)) - 1, special.ndtr(STANDARD_ERRORS)))

    def clear_gain(self, gains: Array, least: float) -> float:
        """Return the largest mean of capped gains that is significant and at least ``least``, or 0.

        Under heavy tails a few rows gain so much that they swamp the standard error. Capping
        gains, but never losses, can only lower the mean, so evidence about it stays valid.
        """
        means = (self.mean(np.minimum(gains, cap)) for cap in CAPS)
        clear = (m for m, error in means if m >= least and m >= self.standard_errors * error)
        return max(clear, default=0)


def usual_least_gain(rows: int) -> float:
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
