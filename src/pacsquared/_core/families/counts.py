"""Distributions of counts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.families.base import Count, Family


@dataclass(frozen=True)
class BernoulliFamily(Count):
    logit: Array

    def log_mass(self, count: Array) -> Array:
        return np.where(count > 1, -np.inf, special.log_expit((2 * count - 1) * self.logit))

    def cumulative(self, count: Array) -> Array:
        return np.where(count >= 1, 1.0, special.expit(-self.logit))

    def mean(self) -> Array:
        return special.expit(self.logit)

    def variance(self) -> Array:
        return special.expit(self.logit) * special.expit(-self.logit)

    def sample(self, rng: np.random.Generator) -> Array:
        return (rng.random(self.shape) < self.mean()).astype(float)

    def shifted(self, by: Array) -> Self:
        return replace(self, logit=self.logit + by)

    def widened(self, log_factor: Array) -> Self:
        return replace(self, logit=self.logit * np.exp(-log_factor))


@dataclass(frozen=True)
class PoissonFamily(Count):
    rate: Array

    def log_mass(self, count: Array) -> Array:
        return special.xlogy(count, self.rate) - self.rate - special.gammaln(count + 1)

    def cumulative(self, count: Array) -> Array:
        return special.gammaincc(count + 1, self.rate)

    def _recursion(self) -> tuple[Array, Array]:
        return np.zeros(self.shape), self.rate

    def mean(self) -> Array:
        return self.rate

    def variance(self) -> Array:
        return self.rate

    def sample(self, rng: np.random.Generator) -> Array:
        return rng.poisson(self.rate).astype(float)


@dataclass(frozen=True)
class NegativeBinomialFamily(Count):
    """Counts of mean ``rate`` and variance ``rate + rate² / concentration``."""

    rate: Array
    concentration: Array

    def log_mass(self, count: Array) -> Array:
        r = self.concentration
        ways = -special.betaln(r, count + 1) - np.log(r + count)
        return ways - r * np.log1p(self.rate / r) - count * np.log1p(r / self.rate)

    def cumulative(self, count: Array) -> Array:
        r = self.concentration
        return special.betainc(r, count + 1, r / (r + self.rate))

    def _recursion(self) -> tuple[Array, Array]:
        ratio = self.rate / (self.rate + self.concentration)
        return ratio, ratio * self.concentration

    def mean(self) -> Array:
        return self.rate

    def variance(self) -> Array:
        return self.rate + self.rate**2 / self.concentration

    def sample(self, rng: np.random.Generator) -> Array:
        rates = rng.gamma(self.concentration, self.rate / self.concentration)
        return PoissonFamily(rates).sample(rng)

    def widened(self, log_factor: Array) -> Self:
        return replace(self, concentration=self.concentration * np.exp(-2 * log_factor))


@dataclass(frozen=True)
class ZeroInflatedFamily(Count):
    """Zero with the probability that ``logit`` gives, and otherwise a draw from ``counts``."""

    counts: Family
    logit: Array

    def log_mass(self, count: Array) -> Array:
        drawn = special.log_expit(-self.logit) + self.counts.log_prob(count)
        return np.where(count == 0, np.logaddexp(drawn, special.log_expit(self.logit)), drawn)

    def cumulative(self, count: Array) -> Array:
        return special.expit(self.logit) + special.expit(-self.logit) * self.counts.cdf(count)

    def mean(self) -> Array:
        return special.expit(-self.logit) * self.counts.mean()

    def variance(self) -> Array:
        extra = special.expit(self.logit) * self.counts.mean() ** 2
        return special.expit(-self.logit) * (self.counts.variance() + extra)

    def sample(self, rng: np.random.Generator) -> Array:
        zero = rng.random(self.shape) < special.expit(self.logit)
        return np.where(zero, 0.0, self.counts.sample(rng))

    def shifted(self, by: Array) -> Self:
        return replace(self, counts=self.counts.shifted(by))

    def widened(self, log_factor: Array) -> Self:
        return replace(self, counts=self.counts.widened(log_factor))
