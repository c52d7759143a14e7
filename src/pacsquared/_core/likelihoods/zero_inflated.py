"""Counts with extra zeros."""

from dataclasses import dataclass
from typing import Any

from pacsquared._arrays import Array, namespace
from pacsquared._core.families.counts import ZeroInflatedFamily
from pacsquared._core.likelihoods import densities
from pacsquared._core.likelihoods.base import Counts
from pacsquared.errors import InputError


@dataclass(frozen=True)
class ZeroInflated(Counts, kind="zero-inflated", public=True):
    """Counts with extra zeros, whose logit is one more parameter.

    Args:
        counts: ``Poisson()`` or ``NegativeBinomial()``, for the other outcomes.
    """

    counts: Counts

    def __post_init__(self) -> None:
        if not isinstance(self.counts, Counts):
            raise InputError("ZeroInflated takes Poisson() or NegativeBinomial()")

    @property
    def size(self) -> int:
        return self.counts.size + 1

    @property
    def has_scale(self) -> bool:
        return self.counts.has_scale

    def log_prob(self, raw: Any, y: Any) -> Any:
        xp = namespace(raw)
        drawn = densities.log_sigmoid(-raw[-1]) + self.counts.log_prob(raw[:-1], y)
        return xp.where(y == 0, xp.logaddexp(drawn, densities.log_sigmoid(raw[-1])), drawn)

    def family(self, raw: Array) -> ZeroInflatedFamily:
        return ZeroInflatedFamily(self.counts.family(raw[:-1]), raw[-1])
