"""Outcomes of 0 or 1."""

from dataclasses import dataclass
from typing import Any

from pacsquared._arrays import Array
from pacsquared._core.families.counts import BernoulliFamily
from pacsquared._core.likelihoods.base import Numeric


@dataclass(frozen=True)
class Bernoulli(Numeric, kind="bernoulli", public=True):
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
