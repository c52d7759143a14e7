"""Continuous distributions, given that the outcome lies between two ends."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.families.base import Continuous, Family

_SCORES, _WEIGHTS = special.roots_hermitenorm(16)

LEVELS, LEVEL_WEIGHTS = special.ndtr(_SCORES[1:-1]), _WEIGHTS[1:-1] / _WEIGHTS[1:-1].sum()
"""A rule for a mean over quantiles, to about five digits."""


@dataclass(frozen=True)
class TruncatedFamily(Continuous):
    """``whole``, whose quantiles must take arrays of levels, cut to ``low`` and ``high``."""

    whole: Family
    low: Array
    high: Array

    def log_prob(self, y: Array) -> Array:
        inside = self.whole.log_prob(y) - self.whole.log_between(self.low, self.high)
        return np.where((self.low <= y) & (y <= self.high), inside, -np.inf)

    def cdf(self, y: Array) -> Array:
        ends = np.clip(y, self.low, self.high), self.high
        below, total = (self.whole.log_between(self.low, end) for end in ends)
        return np.exp(below - total)

    def quantile(self, level: Any) -> Array:
        whole: Any = self.whole
        start, end = whole.cdf(self.low), whole.cdf(self.high)
        within = np.clip(start + level * (end - start), 1e-300, 1 - 1e-16)
        found = whole.quantile(within) if hasattr(whole, "quantile") else whole.bracket(within)[0]
        return np.asarray(np.clip(found, self.low, self.high))

    def mean(self) -> Array:
        return self._moment(0.0, 1)

    def variance(self) -> Array:
        return self._moment(self.mean(), 2)

    def sample(self, rng: np.random.Generator) -> Array:
        return self.quantile(rng.random(self.shape))

    def shifted(self, by: Array) -> Self:
        return replace(self, whole=self.whole.shifted(by))

    def widened(self, log_factor: Array) -> Self:
        return replace(self, whole=self.whole.widened(log_factor))

    def unit(self) -> Array:
        return self.whole.unit()

    def _moment(self, centre: Array | float, power: int) -> Array:
        rule = zip(LEVELS, LEVEL_WEIGHTS, strict=True)
        return np.asarray(sum(w * (self.quantile(level) - centre) ** power for level, w in rule))
