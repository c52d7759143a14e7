"""Over-dispersed counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from pacsquared._arrays import Array, namespace
from pacsquared._core.distributions.family import Count
from pacsquared._core.likelihoods import densities
from pacsquared._core.likelihoods.base import Counts, bounded_exp, log_concentration
from pacsquared._core.likelihoods.poisson import PoissonFamily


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

    def mean(self) -> Array:
        return self.rate

    def variance(self) -> Array:
        return self.rate + self.rate**2 / self.concentration

    def sample(self, rng: np.random.Generator) -> Array:
        return PoissonFamily(rng.gamma(self.concentration, self.rate / self.concentration)).sample(
            rng
        )


@dataclass(frozen=True)
class NegativeBinomial(Counts):
    """Over-dispersed counts: Poisson, with a rate that is distributed as in ``Gamma``."""

    size = 2

    def log_prob(self, raw: Any, y: Any) -> Any:
        xp = namespace(raw)
        return densities.negative_binomial(y, raw[0], log_concentration(raw[1], xp))

    def family(self, raw: Array) -> NegativeBinomialFamily:
        return NegativeBinomialFamily(
            bounded_exp(raw[0], np), np.exp(log_concentration(raw[1], np))
        )
