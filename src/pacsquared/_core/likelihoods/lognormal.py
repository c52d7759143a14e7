"""Positive outcomes whose logarithm is normal."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array, namespace
from pacsquared._core.distributions.family import Continuous
from pacsquared._core.likelihoods.base import Positive
from pacsquared._core.likelihoods.normal import Normal, NormalFamily
from pacsquared._core.likelihoods.scaling import Scaling, least_scale, standardisation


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


@dataclass(frozen=True)
class LogNormal(Positive):
    """Positive outcomes whose logarithm is normal, with a learned scale."""

    size = 2

    def log_prob(self, raw: Any, y: Any) -> Any:
        xp = namespace(raw)
        return Normal().log_prob(raw, xp.log(y)) - xp.log(y)

    def family(self, raw: Array) -> LogNormalFamily:
        return LogNormalFamily(Normal().family(raw))

    def scaling(self, y: Array, exposure: Array) -> Scaling:
        return standardisation(np.log(y), least_scale(y) / np.quantile(y, 0.9))

    def scaled(self, y: Array, scaling: Scaling) -> Array:
        return np.exp(super().scaled(np.log(y), scaling))
