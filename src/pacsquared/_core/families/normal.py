"""Normal distributions."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.families.base import Continuous
from pacsquared._kernels import Mixtures

OPEN = 1e3  # The open end of an interval, in standard deviations.


@dataclass(frozen=True)
class NormalFamily(Continuous):
    loc: Array
    scale: Array

    def log_prob(self, y: Array) -> Array:
        z = (y - self.loc) / self.scale
        return -0.5 * z * z - np.log(self.scale * math.sqrt(2 * math.pi))

    def cdf(self, y: Array) -> Array:
        return special.ndtr((y - self.loc) / self.scale)

    def shifted(self, by: Array) -> "NormalFamily":
        return NormalFamily(self.loc + by, self.scale)

    def _pooled(self, shares: Array, points: Array, cumulative: bool) -> Array:
        return Mixtures(self.loc, self.scale, shares).at(points, cumulative)

    def _quantiles(self, shares: Array, levels: Array) -> Array:
        return Mixtures(self.loc, self.scale, shares).quantiles(levels)

    def sf(self, y: Array) -> Array:
        return special.ndtr((self.loc - y) / self.scale)

    def log_between(self, low: Array, high: Array) -> Array:
        a, b = (low - self.loc) / self.scale, (high - self.loc) / self.scale
        # Mirrored into the lower tail, where the cdf keeps its digits.
        outer, inner = special.log_ndtr(np.minimum(a, -b)), special.log_ndtr(np.minimum(b, -a))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(a < b, inner + np.log(-np.expm1(outer - inner)), -np.inf)

    def quantile(self, level: float) -> Array:
        return self.loc + self.scale * special.ndtri(level)

    def mean(self) -> Array:
        return self.loc

    def variance(self) -> Array:
        return self.scale**2

    def sample(self, rng: np.random.Generator) -> Array:
        return rng.normal(self.loc, self.scale)

    def distance(self, other: Self | Array) -> Array:
        if isinstance(other, NormalFamily):
            return _mean_absolute(self.loc - other.loc, np.hypot(self.scale, other.scale))
        return _mean_absolute(self.loc - other, self.scale)


def expected_between(low: Array, high: Array) -> Array:
    """The mean of a standard normal value that lies between two ends."""
    normal = NormalFamily(np.zeros(1), np.ones(1))
    with np.errstate(all="ignore"):
        inside = normal.log_between(low, high)
        mean = np.exp(normal.log_prob(low) - inside) - np.exp(normal.log_prob(high) - inside)
    return np.asarray(np.clip(np.nan_to_num(mean), low, high))


def variance_between(low: Array, high: Array) -> Array:
    """Its variance, for finite ends."""
    normal = NormalFamily(np.zeros(1), np.ones(1))
    with np.errstate(all="ignore"):
        inside = normal.log_between(low, high)
        square = (
            1
            + low * np.exp(normal.log_prob(low) - inside)
            - high * np.exp(normal.log_prob(high) - inside)
        )
    return np.asarray(np.clip(np.nan_to_num(square - expected_between(low, high) ** 2), 0, 1))


def _mean_absolute(loc: Array, scale: Array) -> Array:
    z = loc / (scale * math.sqrt(2))
    return loc * special.erf(z) + scale * math.sqrt(2 / math.pi) * np.exp(-z * z)
