"""Over-dispersed counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pacsquared._arrays import Array, namespace
from pacsquared._core.families.counts import NegativeBinomialFamily
from pacsquared._core.likelihoods import densities
from pacsquared._core.likelihoods.base import Counts, bounded_exp, log_concentration


@dataclass(frozen=True)
class NegativeBinomial(Counts, kind="negative-binomial", public=True):
    """Over-dispersed counts: Poisson, with a rate that is distributed as in ``Gamma``."""

    size = 2

    def log_prob(self, raw: Any, y: Any) -> Any:
        xp = namespace(raw)
        return densities.negative_binomial(y, raw[0], log_concentration(raw[1], xp))

    def family(self, raw: Array) -> NegativeBinomialFamily:
        return NegativeBinomialFamily(
            bounded_exp(raw[0], np), np.exp(log_concentration(raw[1], np))
        )
