"""The distributions that single members predict.

A family holds arrays of parameters, all of one shape, and works elementwise.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special

Floats: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Family(ABC):
    """An array of distributions of one kind."""

    discrete: ClassVar[bool] = False

    @abstractmethod
    def log_prob(self, y: Floats) -> Floats: ...

    @abstractmethod
    def cdf(self, y: Floats) -> Floats: ...

    @abstractmethod
    def mean(self) -> Floats: ...

    @abstractmethod
    def variance(self) -> Floats: ...

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def bracket(self, level: float) -> tuple[Floats, Floats]:
        """Return two values between which the quantile at ``level`` lies."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(getattr(self, fields(self)[0].name).shape)

    def map(self, change: Callable[[Floats], Floats]) -> Self:
        """Index or reshape every parameter alike."""
        values = (getattr(self, field.name) for field in fields(self))
        return type(self)(*(v.map(change) if isinstance(v, Family) else change(v) for v in values))


@dataclass(frozen=True)
class Continuous(Family):
    @abstractmethod
    def quantile(self, level: float) -> Floats: ...

    def bracket(self, level: float) -> tuple[Floats, Floats]:
        quantile = self.quantile(level)
        return quantile, quantile


@dataclass(frozen=True)
class Normal(Continuous):
    loc: Floats
    scale: Floats

    def log_prob(self, y: Floats) -> Floats:
        z = (y - self.loc) / self.scale
        return -0.5 * z * z - np.log(self.scale * math.sqrt(2 * math.pi))

    def cdf(self, y: Floats) -> Floats:
        return special.ndtr((y - self.loc) / self.scale)

    def quantile(self, level: float) -> Floats:
        return self.loc + self.scale * special.ndtri(level)

    def mean(self) -> Floats:
        return self.loc

    def variance(self) -> Floats:
        return self.scale**2

    def sample(self, rng: np.random.Generator) -> Floats:
        return rng.normal(self.loc, self.scale)


@dataclass(frozen=True)
class StudentT(Continuous):
    """Student's t with more than 2 degrees of freedom."""

    loc: Floats
    scale: Floats
    df: Floats

    def log_prob(self, y: Floats) -> Floats:
        z = (y - self.loc) / self.scale
        norm = special.betaln(self.df / 2, 0.5) + np.log(self.scale * np.sqrt(self.df))
        return -(self.df + 1) / 2 * np.log1p(z * z / self.df) - norm

    def cdf(self, y: Floats) -> Floats:
        return special.stdtr(self.df, (y - self.loc) / self.scale)

    def quantile(self, level: float) -> Floats:
        return self.loc + self.scale * special.stdtrit(self.df, level)

    def mean(self) -> Floats:
        return self.loc

    def variance(self) -> Floats:
        return self.scale**2 * self.df / (self.df - 2)

    def sample(self, rng: np.random.Generator) -> Floats:
        return self.loc + self.scale * rng.standard_t(self.df)


@dataclass(frozen=True)
class LogNormal(Continuous):
    logarithm: Normal

    def log_prob(self, y: Floats) -> Floats:
        log_y = np.log(np.where(y <= 0, 1.0, y))
        return np.where(y <= 0, -np.inf, self.logarithm.log_prob(log_y) - log_y)

    def cdf(self, y: Floats) -> Floats:
        return np.where(y <= 0, 0.0, self.logarithm.cdf(np.log(np.where(y <= 0, 1.0, y))))

    def quantile(self, level: float) -> Floats:
        return np.exp(self.logarithm.quantile(level))

    def mean(self) -> Floats:
        return np.exp(self.logarithm.loc + self.logarithm.variance() / 2)

    def variance(self) -> Floats:
        return np.expm1(self.logarithm.variance()) * self.mean() ** 2

    def sample(self, rng: np.random.Generator) -> Floats:
        return np.exp(self.logarithm.sample(rng))


@dataclass(frozen=True)
class Gamma(Continuous):
    concentration: Floats
    scale: Floats

    def log_prob(self, y: Floats) -> Floats:
        z = np.where(y <= 0, 1.0, y) / self.scale
        inside = (self.concentration - 1) * np.log(z) - z - special.gammaln(self.concentration)
        return np.where(y <= 0, -np.inf, inside - np.log(self.scale))

    def cdf(self, y: Floats) -> Floats:
        return special.gammainc(self.concentration, np.maximum(y, 0) / self.scale)

    def quantile(self, level: float) -> Floats:
        return self.scale * special.gammaincinv(self.concentration, level)

    def mean(self) -> Floats:
        return self.concentration * self.scale

    def variance(self) -> Floats:
        return self.concentration * self.scale**2

    def sample(self, rng: np.random.Generator) -> Floats:
        return rng.gamma(self.concentration, self.scale)


@dataclass(frozen=True)
class Count(Family):
    """A distribution on 0, 1, 2, ..."""

    discrete: ClassVar[bool] = True

    @abstractmethod
    def _log_mass(self, count: Floats) -> Floats: ...

    @abstractmethod
    def _cumulative(self, count: Floats) -> Floats: ...

    def log_prob(self, y: Floats) -> Floats:
        outside = (y < 0) | (y > np.floor(y))
        return np.where(outside, -np.inf, self._log_mass(np.where(outside, 0.0, y)))

    def cdf(self, y: Floats) -> Floats:
        return np.where(y < 0, 0.0, self._cumulative(np.floor(np.clip(y, 0, 1e100))))

    def bracket(self, level: float) -> tuple[Floats, Floats]:
        # Cantelli's inequality, on either side.
        mean, sd, odds = self.mean(), np.sqrt(self.variance()), math.sqrt(level / (1 - level))
        return np.maximum(np.floor(mean - sd / odds), 0), np.ceil(mean + sd * odds)


@dataclass(frozen=True)
class Bernoulli(Count):
    logit: Floats

    def _log_mass(self, count: Floats) -> Floats:
        return np.where(count > 1, -np.inf, special.log_expit((2 * count - 1) * self.logit))

    def _cumulative(self, count: Floats) -> Floats:
        return np.where(count >= 1, 1.0, special.expit(-self.logit))

    def mean(self) -> Floats:
        return special.expit(self.logit)

    def variance(self) -> Floats:
        return special.expit(self.logit) * special.expit(-self.logit)

    def sample(self, rng: np.random.Generator) -> Floats:
        return (rng.random(self.shape) < self.mean()).astype(float)


@dataclass(frozen=True)
class Poisson(Count):
    rate: Floats

    def _log_mass(self, count: Floats) -> Floats:
        return special.xlogy(count, self.rate) - self.rate - special.gammaln(count + 1)

    def _cumulative(self, count: Floats) -> Floats:
        return special.gammaincc(count + 1, self.rate)

    def mean(self) -> Floats:
        return self.rate

    def variance(self) -> Floats:
        return self.rate

    def sample(self, rng: np.random.Generator) -> Floats:
        return rng.poisson(self.rate).astype(float)


@dataclass(frozen=True)
class NegativeBinomial(Count):
    """Counts of mean ``rate`` and variance ``rate + rate² / concentration``."""

    rate: Floats
    concentration: Floats

    def _log_mass(self, count: Floats) -> Floats:
        r = self.concentration
        ways = -special.betaln(r, count + 1) - np.log(r + count)
        return ways - r * np.log1p(self.rate / r) - count * np.log1p(r / self.rate)

    def _cumulative(self, count: Floats) -> Floats:
        r = self.concentration
        return special.betainc(r, count + 1, r / (r + self.rate))

    def mean(self) -> Floats:
        return self.rate

    def variance(self) -> Floats:
        return self.rate + self.rate**2 / self.concentration

    def sample(self, rng: np.random.Generator) -> Floats:
        return Poisson(rng.gamma(self.concentration, self.rate / self.concentration)).sample(rng)


@dataclass(frozen=True)
class ZeroInflated(Count):
    """Zero with the probability that ``logit`` gives, and otherwise a draw from ``counts``."""

    counts: Family
    logit: Floats

    def _log_mass(self, count: Floats) -> Floats:
        drawn = special.log_expit(-self.logit) + self.counts.log_prob(count)
        return np.where(count == 0, np.logaddexp(drawn, special.log_expit(self.logit)), drawn)

    def _cumulative(self, count: Floats) -> Floats:
        return special.expit(self.logit) + special.expit(-self.logit) * self.counts.cdf(count)

    def mean(self) -> Floats:
        return special.expit(-self.logit) * self.counts.mean()

    def variance(self) -> Floats:
        extra = special.expit(self.logit) * self.counts.mean() ** 2
        return special.expit(-self.logit) * (self.counts.variance() + extra)

    def sample(self, rng: np.random.Generator) -> Floats:
        zero = rng.random(self.shape) < special.expit(self.logit)
        return np.where(zero, 0.0, self.counts.sample(rng))
