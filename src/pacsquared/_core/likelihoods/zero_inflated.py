"""Counts with extra zeros."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from pacsquared._arrays import Array, namespace
from pacsquared._core.distributions.family import Count, Family
from pacsquared._core.likelihoods import densities
from pacsquared._core.likelihoods.base import Counts
from pacsquared.errors import InputError


@dataclass(frozen=True)
class ZeroInflatedFamily(Count):
    """Zero with the probability that ``logit`` gives, and otherwise a draw from ``counts``."""

    counts: Family
    logit: Array

    def log_mass(self, count: Array) -> Array:
        drawn = special.log_expit(-self.logit) + self.counts.log_prob(count)
        return np.where(count == 0, np.logaddexp(drawn, special.log_expit(self.logit)), drawn)

    def cumulative(self, count: Array) -> Array:
        return special.expit(self.logit) + special.expit(-self.logit) * self.counts.cdf(count)

    def mean(self) -> Array:
        return special.expit(-self.logit) * self.counts.mean()

    def variance(self) -> Array:
        extra = special.expit(self.logit) * self.counts.mean() ** 2
        return special.expit(-self.logit) * (self.counts.variance() + extra)

    def sample(self, rng: np.random.Generator) -> Array:
        zero = rng.random(self.shape) < special.expit(self.logit)
        return np.where(zero, 0.0, self.counts.sample(rng))


@dataclass(frozen=True)
class ZeroInflated(Counts):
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
