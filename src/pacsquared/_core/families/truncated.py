"""Distributions, given that the outcome lies between two ends."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.families.base import Continuous, Count, Family
from pacsquared._core.families.counts import NegativeBinomialFamily, PoissonFamily

_SCORES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(16)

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


@dataclass(frozen=True)
class TruncatedCountFamily(Count):
    """``whole``, cut to the counts from ``low`` to ``high``. A hurdle is zero or one of these."""

    whole: PoissonFamily | NegativeBinomialFamily
    low: Array
    high: Array

    def log_mass(self, count: Array) -> Array:
        inside = self.whole.log_mass(count) - np.log(_between(self.whole, self.low, self.high))
        return np.where((self.low <= count) & (count <= self.high), inside, -np.inf)

    def cumulative(self, count: Array) -> Array:
        ends = np.minimum(count, self.high), self.high
        part, total = (_between(self.whole, self.low, end) for end in ends)
        return np.where(count < self.low, 0, np.minimum(part / total, 1))

    def mean(self) -> Array:
        return self._falling_moment(1)

    def variance(self) -> Array:
        mean = self.mean()
        return np.maximum(self._falling_moment(2) + mean - mean**2, 0)

    def sample(self, rng: np.random.Generator) -> Array:
        """Keep the draws of ``whole`` that are inside, and find the others by bisection."""
        drawn = self.whole.sample(rng)
        outside = (drawn < self.low) | (drawn > self.high)
        rest, levels = self.map(lambda p: p[outside]), rng.random(outside.sum())
        low, high = (np.clip(end, rest.low, rest.high) for end in rest.bracket(levels))
        while (open_ := low < high).any():
            middle = (low + high)[open_] // 2
            under = rest.map(lambda p: p[open_]).cumulative(middle) < levels[open_]
            low[open_] = np.where(under, middle + 1, low[open_])
            high[open_] = np.where(under, high[open_], middle)
        drawn[outside] = low
        return drawn

    def shifted(self, by: Array) -> Self:
        return replace(self, whole=self.whole.shifted(by))

    def widened(self, log_factor: Array) -> Self:
        return replace(self, whole=self.whole.widened(log_factor))

    def _falling_moment(self, order: int) -> Array:
        """E[X(X - 1)...]. Weighed by its size and less 1, such a count stays in its family."""
        biased, factor = self.whole, np.ones(())
        for _ in range(order):
            factor = factor * biased.rate
            if isinstance(biased, NegativeBinomialFamily):
                r = biased.concentration
                biased = NegativeBinomialFamily(biased.rate * (r + 1) / r, r + 1)
        within = _between(biased, self.low - order, self.high - order)
        return np.asarray(factor * within / _between(self.whole, self.low, self.high))


def _between(whole: PoissonFamily | NegativeBinomialFamily, low: Array, high: Array) -> Array:
    """The chance of a count between two ends, from the tail in which it keeps its digits."""
    ends = np.clip(np.broadcast_arrays(low - 1, high, whole.rate)[:2], -1, 1e15)
    counts = np.maximum(ends, 0) + 1
    if isinstance(whole, PoissonFamily):
        above = special.gammainc(counts, whole.rate)
    else:
        r = whole.concentration
        above = special.betainc(counts, r, whole.rate / (whole.rate + r))
    found = -np.diff(np.where(ends < 0, 1, above), axis=0)[0]
    if (small := (found < 1e-6) & (ends[1] < whole.rate)).any():
        found = np.where(small, whole.cdf(ends[1]) - whole.cdf(ends[0]), found)
    return np.asarray(np.maximum(found, 1e-300))
