"""Distributions of amounts, which a shift multiplies."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array, average
from pacsquared._core.families.base import Continuous, Family
from pacsquared._core.families.normal import NormalFamily
from pacsquared._kernels import Mixtures, gamma_cdf


@dataclass(frozen=True)
class GammaFamily(Continuous):
    concentration: Array
    scale: Array
    positive = True

    def log_prob(self, y: Array) -> Array:
        z = np.where(y <= 0, 1.0, y) / self.scale
        inside = (self.concentration - 1) * np.log(z) - z - special.gammaln(self.concentration)
        return np.where(y <= 0, -np.inf, inside - np.log(self.scale))

    def cdf(self, y: Array) -> Array:
        return gamma_cdf(self.concentration, y / self.mean())

    @np.errstate(divide="ignore", invalid="ignore")
    def _pooled(self, shares: Array, points: Array, cumulative: bool) -> Array:
        mixtures = Mixtures(self.concentration, self.scale, shares, gamma=True)
        found = mixtures.at(np.log(np.minimum(points, 1e300)), cumulative)
        return np.where(points <= 0, 0.0, found if cumulative else found / points)

    def _quantiles(self, shares: Array, levels: Array) -> Array:
        mixtures = Mixtures(self.concentration, self.scale, shares, gamma=True)
        return np.exp(mixtures.quantiles(levels))

    def quantile(self, level: float) -> Array:
        return self.scale * special.gammaincinv(self.concentration, level)

    def mean(self) -> Array:
        return self.concentration * self.scale

    def variance(self) -> Array:
        return self.concentration * self.scale**2

    def sample(self, rng: np.random.Generator) -> Array:
        return rng.gamma(self.concentration, self.scale)

    def rescaled(self, centre: Array, spread: Array) -> Self:
        return replace(self, scale=self.scale * np.exp(centre))

    def widened(self, log_factor: Array) -> Self:
        square = np.exp(2 * log_factor)
        return replace(self, concentration=self.concentration / square, scale=self.scale * square)


@dataclass(frozen=True)
class HurdleGammaFamily(Family):
    """Zero with the probability ``exp(-rate)``, and otherwise a draw from ``amounts``."""

    rate: Array
    amounts: GammaFamily
    positive = True

    def log_prob(self, y: Array) -> Array:
        return np.where(y == 0, -self.rate, np.log(self._any) + self.amounts.log_prob(y))

    def cdf(self, y: Array) -> Array:
        return np.where(y < 0, 0.0, np.exp(-self.rate) + self._any * self.amounts.cdf(y))

    def _pooled(self, shares: Array, points: Array, cumulative: bool) -> Array:
        shares = shares * self._any
        zeros = 1 - average(np.ones(1), shares)
        found = self.amounts._pooled(shares, points, cumulative)
        return found + zeros * (points >= 0 if cumulative else points == 0)

    def _quantiles(self, shares: Array, levels: Array) -> Array:
        zeros, shares = average(shares, np.exp(-self.rate)), shares * self._any
        others = average(np.ones(1), shares)
        inner = np.minimum((levels - zeros) / others, 1 - 1e-15)
        return self.amounts._quantiles(shares / others, inner)

    def mass(self, y: Array) -> Array:
        return np.where(y == 0, np.exp(-self.rate), 0.0)

    def mean(self) -> Array:
        return self._any * self.amounts.mean()

    def variance(self) -> Array:
        return self._any * (self.amounts.variance() + np.exp(-self.rate) * self.amounts.mean() ** 2)

    def sample(self, rng: np.random.Generator) -> Array:
        return np.where(rng.random(self.shape) < self._any, self.amounts.sample(rng), 0.0)

    def bracket(self, level: float) -> tuple[Array, Array]:
        return np.zeros(self.shape), self.amounts.bracket(level)[1]

    def rescaled(self, centre: Array, spread: Array) -> Self:
        return replace(self, amounts=self.amounts.rescaled(centre, spread))

    def widened(self, log_factor: Array) -> Self:
        return replace(self, amounts=self.amounts.widened(log_factor))

    @property
    def _any(self) -> Array:
        return -np.expm1(-self.rate)


@dataclass(frozen=True)
class LogNormalFamily(Continuous):
    logarithm: NormalFamily

    def log_prob(self, y: Array) -> Array:
        log_y = np.log(np.where(y <= 0, 1.0, y))
        return np.where(y <= 0, -np.inf, self.logarithm.log_prob(log_y) - log_y)

    def cdf(self, y: Array) -> Array:
        return np.where(y <= 0, 0.0, self.logarithm.cdf(np.log(np.where(y <= 0, 1.0, y))))

    def quantile(self, level: float) -> Array:
        return np.exp(self.logarithm.quantile(level))

    def mean(self) -> Array:
        return np.exp(self.logarithm.loc + self.logarithm.variance() / 2)

    def variance(self) -> Array:
        return np.expm1(self.logarithm.variance()) * self.mean() ** 2

    def sample(self, rng: np.random.Generator) -> Array:
        return np.exp(self.logarithm.sample(rng))

    def rescaled(self, centre: Array, spread: Array) -> Self:
        logarithm = self.logarithm.rescaled(centre, spread)
        # Far from the data a network's scale is a guess, and here it is exponentiated twice.
        return replace(self, logarithm=replace(logarithm, scale=np.minimum(logarithm.scale, 10)))

    def widened(self, log_factor: Array) -> Self:
        return replace(self, logarithm=self.logarithm.widened(log_factor))

    def unit(self) -> Array:
        return self.logarithm.unit()
