"""Poisson counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.distributions.family import Count
from pacsquared._core.likelihoods import densities
from pacsquared._core.likelihoods.base import Counts, bounded_exp


@dataclass(frozen=True)
class PoissonFamily(Count):
    rate: Array

    def log_mass(self, count: Array) -> Array:
        return special.xlogy(count, self.rate) - self.rate - special.gammaln(count + 1)

    def cumulative(self, count: Array) -> Array:
        return special.gammaincc(count + 1, self.rate)

    def mean(self) -> Array:
        return self.rate

    def variance(self) -> Array:
        return self.rate

    def sample(self, rng: np.random.Generator) -> Array:
        return rng.poisson(self.rate).astype(float)


@dataclass(frozen=True)
class Poisson(Counts):
    """Counts, by the logarithm of their mean."""

    size = 1

    def log_prob(self, raw: Any, y: Any) -> Any:
        return densities.poisson(y, raw[0])

    def family(self, raw: Array) -> PoissonFamily:
        return PoissonFamily(bounded_exp(raw[0], np))
