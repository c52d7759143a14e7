"""Positive outcomes with a gamma distribution."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array, namespace
from pacsquared._core.distributions.family import Continuous
from pacsquared._core.likelihoods import densities
from pacsquared._core.likelihoods.base import Positive, bounded_exp, log_concentration
from pacsquared._core.likelihoods.scaling import WILD, Scaling, is_wild, least_scale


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
        return special.gammainc(self.concentration, np.maximum(y, 0) / self.scale)

    def quantile(self, level: float) -> Array:
        return self.scale * special.gammaincinv(self.concentration, level)

    def bracket(self, level: float) -> tuple[Array, Array]:
        # The cdf is below z ** a / a!, and Cantelli's inequality holds above.
        a = self.concentration
        low = np.exp(np.maximum((math.log(level) + special.gammaln(a + 1)) / a, -600))
        return self.scale * low, self.scale * (a + np.sqrt(a * level / (1 - level)))

    def mean(self) -> Array:
        return self.concentration * self.scale

    def variance(self) -> Array:
        return self.concentration * self.scale**2

    def sample(self, rng: np.random.Generator) -> Array:
        return rng.gamma(self.concentration, self.scale)

    def rescaled(self, centre: Array, spread: Array) -> Self:
        return replace(self, scale=self.scale * np.exp(centre))


@dataclass(frozen=True)
class Gamma(Positive):
    """Positive outcomes, by the logarithms of their mean and coefficient of variation."""

    size = 2
    takes_exposure = True

    def log_prob(self, raw: Any, y: Any) -> Any:
        xp = namespace(raw)
        return densities.gamma(y, raw[0], log_concentration(raw[1], xp))

    def family(self, raw: Array) -> GammaFamily:
        concentration = np.exp(log_concentration(raw[1], np))
        return GammaFamily(concentration, bounded_exp(raw[0], np) / concentration)

    def scaling(self, y: Array, exposure: Array) -> Scaling:
        typical = y[~is_wild(y)].mean()
        floor = max(least_scale(y) / np.quantile(y, 0.9), 1e-4)
        offset, overall = -np.log(exposure.mean()), np.log(np.std(y / typical) + floor)
        return Scaling(np.log(typical), offset=offset, floor=np.log(floor), overall=overall)

    def scaled(self, y: Array, scaling: Scaling) -> Array:
        return np.exp(np.clip(np.log(y) - scaling.centre, -WILD, math.log(WILD**3)))
