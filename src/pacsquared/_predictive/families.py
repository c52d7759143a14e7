"""The distributions that single members predict.

A family holds arrays of parameters, all of one shape, and works elementwise.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import ClassVar, Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array


@dataclass(frozen=True)
class Family(ABC):
    """An array of distributions of one kind."""

    discrete: ClassVar[bool] = False

    @abstractmethod
    def log_prob(self, y: Array) -> Array: ...

    @abstractmethod
    def cdf(self, y: Array) -> Array: ...

    @abstractmethod
    def mean(self) -> Array: ...

    @abstractmethod
    def variance(self) -> Array: ...

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def bracket(self, level: float) -> tuple[Array, Array]:
        """Return two values between which the quantile at ``level`` lies."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(getattr(self, fields(self)[0].name).shape)

    def map(self, change: Callable[[Array], Array]) -> Self:
        """Index or reshape every parameter alike."""
        values = (getattr(self, field.name) for field in fields(self))
        return type(self)(*(v.map(change) if isinstance(v, Family) else change(v) for v in values))


@dataclass(frozen=True)
class Continuous(Family):
    @abstractmethod
    def quantile(self, level: float) -> Array: ...

    def bracket(self, level: float) -> tuple[Array, Array]:
        quantile = self.quantile(level)
        return quantile, quantile


@dataclass(frozen=True)
class Normal(Continuous):
    loc: Array
    scale: Array

    def log_prob(self, y: Array) -> Array:
        z = (y - self.loc) / self.scale
        return -0.5 * z * z - np.log(self.scale * math.sqrt(2 * math.pi))

    def cdf(self, y: Array) -> Array:
        return special.ndtr((y - self.loc) / self.scale)

    def quantile(self, level: float) -> Array:
        return self.loc + self.scale * special.ndtri(level)

    def mean(self) -> Array:
        return self.loc

    def variance(self) -> Array:
        return self.scale**2

    def sample(self, rng: np.random.Generator) -> Array:
        return rng.normal(self.loc, self.scale)


@dataclass(frozen=True)
class StudentT(Continuous):
    """Student's t with more than 2 degrees of freedom."""

    loc: Array
    scale: Array
    df: Array

    def log_prob(self, y: Array) -> Array:
        z = (y - self.loc) / self.scale
        norm = special.betaln(self.df / 2, 0.5) + np.log(self.scale * np.sqrt(self.df))
        return -(self.df + 1) / 2 * np.log1p(z * z / self.df) - norm

    def cdf(self, y: Array) -> Array:
        return special.stdtr(self.df, (y - self.loc) / self.scale)

    def quantile(self, level: float) -> Array:
        return self.loc + self.scale * special.stdtrit(self.df, level)

    def mean(self) -> Array:
        return self.loc

    def variance(self) -> Array:
        return self.scale**2 * self.df / (self.df - 2)

    def sample(self, rng: np.random.Generator) -> Array:
        return self.loc + self.scale * rng.standard_t(self.df)


@dataclass(frozen=True)
class LogNormal(Continuous):
    logarithm: Normal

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


@dataclass(frozen=True)
class Gamma(Continuous):
    concentration: Array
    scale: Array

    def log_prob(self, y: Array) -> Array:
        z = np.where(y <= 0, 1.0, y) / self.scale
        inside = (self.concentration - 1) * np.log(z) - z - special.gammaln(self.concentration)
        return np.where(y <= 0, -np.inf, inside - np.log(self.scale))

    def cdf(self, y: Array) -> Array:
        return special.gammainc(self.concentration, np.maximum(y, 0) / self.scale)

    def quantile(self, level: float) -> Array:
        return self.scale * special.gammaincinv(self.concentration, level)

    def mean(self) -> Array:
        return self.concentration * self.scale

    def variance(self) -> Array:
        return self.concentration * self.scale**2

    def sample(self, rng: np.random.Generator) -> Array:
        return rng.gamma(self.concentration, self.scale)


@dataclass(frozen=True)
class Count(Family):
    """A distribution on 0, 1, 2, ..."""

    discrete: ClassVar[bool] = True

    @abstractmethod
    def _log_mass(self, count: Array) -> Array: ...

    @abstractmethod
    def _cumulative(self, count: Array) -> Array: ...

    def log_prob(self, y: Array) -> Array:
        outside = (y < 0) | (y > np.floor(y))
        return np.where(outside, -np.inf, self._log_mass(np.where(outside, 0.0, y)))

    def cdf(self, y: Array) -> Array:
        return np.where(y < 0, 0.0, self._cumulative(np.floor(np.clip(y, 0, 1e100))))

    def bracket(self, level: float) -> tuple[Array, Array]:
        # Cantelli's inequality, on either side.
        mean, sd, odds = self.mean(), np.sqrt(self.variance()), math.sqrt(level / (1 - level))
        return np.maximum(np.floor(mean - sd / odds), 0), np.ceil(mean + sd * odds)


@dataclass(frozen=True)
class Bernoulli(Count):
    logit: Array

    def _log_mass(self, count: Array) -> Array:
        return np.where(count > 1, -np.inf, special.log_expit((2 * count - 1) * self.logit))

    def _cumulative(self, count: Array) -> Array:
        return np.where(count >= 1, 1.0, special.expit(-self.logit))

    def mean(self) -> Array:
        return special.expit(self.logit)

    def variance(self) -> Array:
        return special.expit(self.logit) * special.expit(-self.logit)

    def sample(self, rng: np.random.Generator) -> Array:
        return (rng.random(self.shape) < self.mean()).astype(float)


@dataclass(frozen=True)
class Poisson(Count):
    rate: Array

    def _log_mass(self, count: Array) -> Array:
        return special.xlogy(count, self.rate) - self.rate - special.gammaln(count + 1)

    def _cumulative(self, count: Array) -> Array:
        return special.gammaincc(count + 1, self.rate)

    def mean(self) -> Array:
        return self.rate

    def variance(self) -> Array:
        return self.rate

    def sample(self, rng: np.random.Generator) -> Array:
        return rng.poisson(self.rate).astype(float)


@dataclass(frozen=True)
class NegativeBinomial(Count):
    """Counts of mean ``rate`` and variance ``rate + rate² / concentration``."""

    rate: Array
    concentration: Array

    def _log_mass(self, count: Array) -> Array:
        r = self.concentration
        ways = -special.betaln(r, count + 1) - np.log(r + count)
        return ways - r * np.log1p(self.rate / r) - count * np.log1p(r / self.rate)

    def _cumulative(self, count: Array) -> Array:
        r = self.concentration
        return special.betainc(r, count + 1, r / (r + self.rate))

    def mean(self) -> Array:
        return self.rate

    def variance(self) -> Array:
        return self.rate + self.rate**2 / self.concentration

    def sample(self, rng: np.random.Generator) -> Array:
        return Poisson(rng.gamma(self.concentration, self.rate / self.concentration)).sample(rng)


@dataclass(frozen=True)
class ZeroInflated(Count):
    """Zero with the probability that ``logit`` gives, and otherwise a draw from ``counts``."""

    counts: Family
    logit: Array

    def _log_mass(self, count: Array) -> Array:
        drawn = special.log_expit(-self.logit) + self.counts.log_prob(count)
        return np.where(count == 0, np.logaddexp(drawn, special.log_expit(self.logit)), drawn)

    def _cumulative(self, count: Array) -> Array:
        return special.expit(self.logit) + special.expit(-self.logit) * self.counts.cdf(count)

    def mean(self) -> Array:
        return special.expit(-self.logit) * self.counts.mean()

    def variance(self) -> Array:
        extra = special.expit(self.logit) * self.counts.mean() ** 2
        return special.expit(-self.logit) * (self.counts.variance() + extra)

    def sample(self, rng: np.random.Generator) -> Array:
        zero = rng.random(self.shape) < special.expit(self.logit)
        return np.where(zero, 0.0, self.counts.sample(rng))
