"""Positive outcomes whose logarithm is normal."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pacsquared._arrays import Array, namespace
from pacsquared._core.families.amounts import LogNormalFamily
from pacsquared._core.likelihoods.base import Positive
from pacsquared._core.likelihoods.normal import Normal
from pacsquared._core.likelihoods.scaling import Scaling, least_scale, standardisation


@dataclass(frozen=True)
class LogNormal(Positive, kind="lognormal", public=True):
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
