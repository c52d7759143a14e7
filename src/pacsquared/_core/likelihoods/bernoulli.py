"""Outcomes of 0 or 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.distributions.family import Count
from pacsquared._core.likelihoods.base import Numeric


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


@dataclass(frozen=True)
class Bernoulli(Numeric):
    """Outcomes of 0 or 1, by their logit."""

    size = 1
    support = "0 or 1"

    def log_prob(self, raw: Any, y: Any) -> Any:
        from pacsquared._elementary import log_sigmoid  # It loads JAX.

        return log_sigmoid((2 * y - 1) * raw[0])

    def family(self, raw: Array) -> BernoulliFamily:
        return BernoulliFamily(raw[0])

    def in_support(self, y: Array) -> Array:
        return (y == 0) | (y == 1)
