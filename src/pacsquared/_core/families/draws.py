"""A sampler's draws, each a member that is sure of one outcome."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.families.base import Family


@dataclass(frozen=True)
class Draws(Family):
    """All is the draws' own, but for the density, which is a kernel estimate.

    Attributes:
        bandwidth: The normal kernel's sd.
        repeated: Marks values that were drawn more than once. They are piles, and have no density.
        whole: Whether all values are whole numbers.
    """

    value: Array
    bandwidth: Array
    repeated: Array
    whole: bool

    @classmethod
    def of(cls, values: Array) -> Self:
        """Take ``[draws, ...]``, with a bandwidth for each cell by Silverman's rule."""
        order = np.argsort(values, axis=0)
        tied = np.diff(np.take_along_axis(values, order, axis=0), axis=0) == 0
        untied, repeated = np.zeros((1, *values.shape[1:]), bool), np.empty(values.shape, bool)
        either = np.concatenate([untied, tied]) | np.concatenate([tied, untied])
        np.put_along_axis(repeated, order, either, axis=0)
        whole, sd = bool(np.all(values == np.round(values))), values.std(axis=0)
        middle = np.subtract(*np.quantile(values, [0.75, 0.25], axis=0)) / 1.349
        rule = 0.9 * np.where(middle > 0, np.minimum(sd, middle), sd) * len(values) ** -0.2
        least = 0.5 if whole else 1e-12 * np.abs(values).max(axis=0) + 1e-300
        return cls(values, np.broadcast_to(np.maximum(rule, least), values.shape), repeated, whole)

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.whole

    def log_prob(self, y: Array) -> Array:
        hit, gap = self.value == y, np.abs(y - self.value)
        with np.errstate(divide="ignore"):
            if (
                self.whole
            ):  # One draw's worth of probability is smoothed, so that none is ruled out.
                near, far = (special.log_ndtr((e - gap) / self.bandwidth) for e in (0.5, -0.5))
                smooth = np.where(y == np.round(y), near + np.log(-np.expm1(far - near)), -np.inf)
                return np.logaddexp(np.log(hit * len(hit)), smooth) - math.log(len(hit) + 1)
            density = -((gap / self.bandwidth) ** 2) / 2 - np.log(self.bandwidth * math.tau**0.5)
            at_pile = (hit & self.repeated).any(axis=0)
            return np.where(at_pile, np.log(hit * 1.0), np.where(self.repeated, -np.inf, density))

    def log_between(self, low: Array, high: Array) -> Array:
        """One draw's worth of probability is smoothed here too."""
        inside = (low <= self.value) & (self.value <= high)
        gap = np.maximum(low - self.value, self.value - high)
        smooth = np.where(inside, 0.0, special.log_ndtr(-gap / self.bandwidth))
        with np.errstate(divide="ignore"):
            return np.logaddexp(np.log(inside * len(inside)), smooth) - math.log(len(inside) + 1)

    def cdf(self, y: Array) -> Array:
        return (self.value <= y).astype(float)

    def mass(self, y: Array) -> Array:
        return (self.value == y).astype(float)

    def mean(self) -> Array:
        return self.value

    def variance(self) -> Array:
        return np.zeros(self.shape)

    def sample(self, rng: np.random.Generator) -> Array:
        return self.value

    def bracket(self, level: float) -> tuple[Array, Array]:
        return self.value, self.value

    def shifted(self, by: Array) -> Self:
        return replace(self, value=self.value + by, whole=self.whole and not np.any(by % 1))

    def widened(self, log_factor: Array) -> Self:
        if not np.any(log_factor):
            return self
        centre, factor = self.value.mean(axis=0), np.exp(log_factor)
        wider = centre + factor * (self.value - centre)
        return replace(self, value=wider, bandwidth=self.bandwidth * factor, whole=False)

    def unit(self) -> Array:
        return np.broadcast_to(self.value.std(axis=0), self.shape)

    def quantiles(self, shares: Array, levels: Array) -> list[Array]:
        """Return, for each row of levels, the least draws at which the weighted cdf reaches it."""
        values, _, reached = self._sorted(shares)
        short = (np.sum(reached[:-1] < level * (1 - 1e-12), axis=0) for level in levels)
        return [values[count, np.arange(len(count))] for count in short]

    def crps(self, shares: Array, y: Array) -> Array:
        """Return the weighted draws' exact score, by sorting and not by pairs."""
        values, own, reached = self._sorted(shares)
        return 2 * np.sum(own * (values - y) * ((y < values) - reached + own / 2), axis=0)

    def _sorted(self, shares: Array) -> tuple[Array, Array, Array]:
        order = np.argsort(self.value, axis=0)
        own = np.take_along_axis(shares, order, axis=0)
        return np.take_along_axis(self.value, order, axis=0), own, np.cumsum(own, axis=0)
