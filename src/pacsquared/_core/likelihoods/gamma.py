"""Positive outcomes with a gamma distribution."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pacsquared._arrays import Array, namespace
from pacsquared._core.families.amounts import GammaFamily
from pacsquared._core.likelihoods import densities
from pacsquared._core.likelihoods.base import Positive, bounded_exp, log_concentration
from pacsquared._core.likelihoods.scaling import WILD, Scaling, is_wild, least_scale


@dataclass(frozen=True)
class Gamma(Positive, kind="gamma", public=True):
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
