"""Amounts that are often exactly zero, such as claims."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pacsquared._arrays import Array, namespace
from pacsquared._core.families.amounts import GammaFamily, HurdleGammaFamily
from pacsquared._core.likelihoods import densities
from pacsquared._core.likelihoods.base import Numeric, bounded_exp, log_concentration
from pacsquared._core.likelihoods.gamma import Gamma
from pacsquared._core.likelihoods.scaling import Scaling


@dataclass(frozen=True)
class HurdleGamma(Numeric, kind="hurdle-gamma"):
    """Amounts of 0 or more. Events come at a Poisson rate, and if there are any the total is gamma.

    Its parameters are the logarithms of the mean over all rows, zeros included; of a positive
    total's coefficient of variation; and of the rate.
    """

    size = 3
    support = "numbers of at least 0"
    takes_exposure = True

    def log_prob(self, raw: Any, y: Any) -> Any:
        xp = namespace(raw)
        rate, log_any = _events(raw[2], xp)
        shape = log_concentration(raw[1], xp)
        amount = densities.gamma(xp.where(y > 0, y, 1.0), raw[0] - log_any, shape)
        return xp.where(y > 0, log_any + amount, -rate)

    def family(self, raw: Array) -> HurdleGammaFamily:
        rate, log_any = _events(raw[2], np)
        concentration = np.exp(log_concentration(raw[1], np))
        scale = bounded_exp(raw[0] - log_any, np) / concentration
        return HurdleGammaFamily(rate, GammaFamily(concentration, scale))

    def in_support(self, y: Array) -> Array:
        return np.isfinite(y) & (y >= 0)

    def scaling(self, y: Array, exposure: Array) -> Scaling:
        positive = Gamma().scaling(y[y > 0], exposure)
        return replace(positive, centre=positive.centre + math.log(np.mean(y > 0)))

    def scaled(self, y: Array, scaling: Scaling) -> Array:
        return np.where(y > 0, np.clip(y * np.exp(-scaling.centre), 1e-20, 1e10), 0.0)

    def baseline(self, y: Array, weights: Array, scaling: Scaling) -> Array:
        zeros = (weights @ (y == 0) + 0.5) / (weights.sum() + 1)
        return np.array([0.0, scaling.overall, math.log(-math.log(zeros))])

    def exposed(self, raw: Any, log_exposure: Any) -> Any:
        return namespace(raw).stack([raw[0] + log_exposure, raw[1], raw[2] + log_exposure])

    def restrain(self, raw: Array, scaling: Scaling) -> Array:
        """A rare amount is the mean over its chance, so it needs limits of its own."""
        raw[2] = np.maximum(raw[2], raw[0] - scaling.most)
        return np.minimum(raw[2], 0)


def _events(log_rate: Any, xp: Any) -> tuple[Any, Any]:
    """The rate, and the log probability of at least one event."""
    rate = xp.exp(xp.clip(log_rate, -20, 3))
    return rate, xp.log(-xp.expm1(-rate))
