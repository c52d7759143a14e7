"""Poisson counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.families.counts import PoissonFamily
from pacsquared._core.likelihoods import densities
from pacsquared._core.likelihoods.base import Counts, bounded_exp


@dataclass(frozen=True)
class Poisson(Counts, kind="poisson", public=True):
    """Counts, by the logarithm of their mean."""

    size = 1

    def log_prob(self, raw: Any, y: Any) -> Any:
        return densities.poisson(y, raw[0])

    def family(self, raw: Array) -> PoissonFamily:
        return PoissonFamily(bounded_exp(raw[0], np))
