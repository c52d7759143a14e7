"""Counts and amounts, learned by the logarithm of their mean."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.members import log_average
from pacsquared._core.likelihoods.base import Counts
from pacsquared._core.likelihoods.hurdle_gamma import HurdleGamma
from pacsquared._core.targets.base import Deviance, Target
from pacsquared._core.targets.heads import Heads
from pacsquared._core.targets.sample import Sample
from pacsquared.errors import InputError

_MOSTLY_ZERO = 0.7
_MOST_LOG_RATE = 2.0  # Of a steady hurdle's events.
_LARGE_COUNT, _HUGE_COUNT = 30, 1e4  # From a median of the first, whole numbers may be amounts.


@dataclass(frozen=True, eq=False)
class Amount(Target, kind="amount"):
    """The scale is a share of the mean, which an exposure multiplies.

    Attributes:
        steady: Whether only such limits apply as let no quantile fall while the mean rises.
    """

    steady: bool = False

    @classmethod
    def suggest(cls, sample: Sample) -> dict[str, float]:
        y = sample.outcomes.y
        if sample.exposed and y.min() < 0:
            raise InputError(
                "an exposure needs counts or amounts, but the target has values below 0"
            )
        unbounded = sample.outcomes.ends is None and sample.high == math.inf and sample.low <= 0
        unbounded &= not sample.piles
        if not (sample.exposed or (sample.skewed and unbounded)):
            return {}
        names = ["negative-binomial"] * sample.whole
        if not sample.whole or np.median(y[y > 0]) > _LARGE_COUNT:
            names = [
                *names[: int(y.max() < _HUGE_COUNT)],
                "gamma" if y.min() > 0 else "hurdle-gamma",
            ]
        # For small counts, or where few rows make up the total, a model of the mean is safer.
        sparse = (
            y.min() == 0 if sample.step == 1 else not sample.step and np.mean(y == 0) > _MOSTLY_ZERO
        )
        return dict.fromkeys(names, 0 if sparse else 3)

    @property
    def deviance(self) -> Deviance:
        return "counts" if isinstance(self.likelihood, Counts) else "amounts"

    @property
    def logarithmic(self) -> bool:
        return True

    def link(self, y: Array, offsets: Array) -> Array:
        return np.asarray(np.log(y / np.exp(offsets) + 0.5 * np.mean(y == 0, axis=0) ** 0.5))

    def centre(self, heads: Heads) -> Array:
        return log_average(heads.shares, heads.raw[0])[None]

    def steadied(self) -> Self:
        most = self.scaling.most + _MOST_LOG_RATE * isinstance(self.likelihood, HurdleGamma)
        limits = replace(self.scaling, most=most, ceiling=np.full(self.width, np.inf))
        return replace(self, scaling=limits, steady=True)

    def settled(self, predicted: Array | Heads) -> Heads:
        raw, shares = Heads.of(predicted)
        if self.steady and isinstance(self.likelihood, HurdleGamma):
            # Were the mean to stop while the rate rose, each amount would fall.
            raw = raw.astype(float)
            raw[2] = np.minimum(raw[2], _MOST_LOG_RATE)
            raw[0] = np.minimum(raw[0], self.scaling.most + raw[2] - _MOST_LOG_RATE)
        return super().settled(Heads(raw, shares))

    def _limited(self, y: Array, log_exposure: Array) -> Self:
        high = np.max(np.log(np.maximum(y, 1e-30)) - self.offsets(log_exposure), axis=0)
        high = np.ceil(4 * high) / 4
        limits = {"most": high + math.log(2), "ceiling": high + math.log(1.5)}
        return replace(self, scaling=replace(self.scaling, **limits))

    @property
    def _narrowest(self) -> Any:
        return 0.0

    def _widest(self, first: Array) -> Any:
        return self.scaling.ceiling - first
