"""The target's side of the model: its likelihood, its scaling and its resolution."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._engine import likelihoods
from pacsquared._predictive import families
from pacsquared._predictive.classes import ClassDistribution
from pacsquared._predictive.distribution import Distribution
from pacsquared._tabular.recipe.encoding import robust_scale

LIKELIHOODS: dict[str, likelihoods.Numeric] = {
    "normal": likelihoods.Normal(),
    "student-t": likelihoods.StudentT(),
    "lognormal": likelihoods.LogNormal(),
    "gamma": likelihoods.Gamma(),
    "poisson": likelihoods.Poisson(),
    "negative-binomial": likelihoods.NegativeBinomial(),
    "zero-inflated-poisson": likelihoods.ZeroInflated(likelihoods.Poisson()),
    "zero-inflated-negative-binomial": likelihoods.ZeroInflated(likelihoods.NegativeBinomial()),
}

_WILD = 50.0
"""Targets further out than this many scales are pulled in to it, for training only."""

_WIDENINGS = (0.0, -0.1, 0.1, -0.2, 0.2, -0.35, 0.35, 0.55, 0.8, 1.2)


@dataclass(frozen=True)
class NumericHead:
    """Numeric targets. Arrays have one entry a target.

    Attributes:
        centre, spread: The affine map from the network's units to the target's; to its
            logarithm's for a log-normal. Gamma and count likelihoods use ``centre`` alone, as
            the logarithm of a typical mean.
        floor: The least value of the log-scale parameter. It keeps a member's density below
            1 / resolution, so that members gain nothing by spiking on rounded values.
        background: The raw parameters of a member that ignores the features.
    """

    name: str
    centre: Array
    spread: Array
    floor: Array
    background: Array

    @classmethod
    def fit(cls, name: str, y: Array, exposure: Array | None) -> "NumericHead":
        parts = np.array([_describe(name, column, exposure) for column in y.T]).T
        background = np.zeros((LIKELIHOODS[name].size, y.shape[1]))
        background[1:2] = parts[3]
        return cls(name, parts[0], parts[1], parts[2], background)

    @property
    def outputs(self) -> int:
        return len(self.centre)

    @property
    def likelihood(self) -> likelihoods.Numeric:
        """The likelihood of the scaled target."""
        return LIKELIHOODS["normal" if self.name == "lognormal" else self.name]

    @property
    def widenings(self) -> tuple[float, ...]:
        """The logarithms of the factors to try on the scale, where there is one."""
        return (0.0,) if self.name.endswith("poisson") else _WIDENINGS

    @property
    def _counts(self) -> bool:
        return isinstance(self.likelihood, likelihoods.Counts)

    def inputs(self, rows: int, exposure: Array | None) -> dict[str, Array]:
        """Return the network's ``anchor`` and ``floor``."""
        anchor = np.zeros((rows, self.outputs))
        if self._counts:
            anchor += self.centre if exposure is None else self.centre + np.log(exposure)[:, None]
        floor = np.tile(self.floor[: 0 if self._counts else None], (rows, 1))
        return {"anchor": anchor.astype(np.float32), "floor": floor.astype(np.float32)}

    def scaled(self, y: Array) -> Array:
        """Return the targets that the network trains on."""
        if self.name == "gamma":
            y = np.exp(np.clip(np.log(y) - self.centre, -_WILD, math.log(_WILD**2)))
        elif not self._counts:
            y = np.log(y) if self.name == "lognormal" else y
            y = np.clip((y - self.centre) / self.spread, -_WILD, _WILD)
        return y.astype(np.float32)

    def predictive(self, raw: Array, widening: Array, weights: Array | None) -> Distribution:
        """Turn raw parameters ``[size, members, rows, targets]`` into the target's units."""
        raw = raw.astype(float)
        if len(self.widenings) > 1:
            raw[1] = np.maximum(raw[1] + widening[:, None, None], self.floor)
        if self.name == "gamma":
            gamma: Any = self.likelihood.family(raw)
            family = replace(gamma, scale=gamma.scale * np.exp(self.centre))
        elif self._counts:
            family = self.likelihood.family(raw)
        else:
            unit: Any = self.likelihood.family(raw)
            loc, scale = self.centre + self.spread * unit.loc, self.spread * unit.scale
            family = replace(unit, loc=loc, scale=scale)
        if self.name == "lognormal":
            # Far from the data a network's scale is a guess, and here it is exponentiated twice.
            family = families.LogNormal(replace(family, scale=np.minimum(family.scale, 10)))
        return Distribution(
            family.map(lambda p: p[..., 0]) if self.outputs == 1 else family, weights
        )


@dataclass(frozen=True)
class ClassHead:
    """A class label, by its number. Widening is a temperature.

    Attributes:
        background: The logarithms of the classes' shares, as ``[classes, 1]``.
    """

    background: Array
    outputs = 1
    widenings = _WIDENINGS

    @classmethod
    def fit(cls, y: Array, classes: int, weights: Array | None) -> "ClassHead":
        counts = np.bincount(y[:, 0], weights, minlength=classes) + 0.5
        return cls(np.log(counts / counts.sum())[:, None])

    @property
    def likelihood(self) -> likelihoods.Categorical:
        return likelihoods.Categorical(len(self.background))

    def inputs(self, rows: int, exposure: Array | None) -> dict[str, Array]:
        return dict.fromkeys(("anchor", "floor"), np.zeros((rows, 0), np.float32))

    def scaled(self, y: Array) -> Array:
        return y.astype(np.int32)

    def predictive(self, raw: Array, widening: Array, weights: Array | None) -> ClassDistribution:
        logits = np.moveaxis(raw[..., 0], 0, -1).astype(float)
        return ClassDistribution(logits * np.exp(-widening)[:, None, None], weights)


Head = NumericHead | ClassHead


def resolution(y: Array) -> float:
    """The step to which values were rounded: a small gap between neighbouring ones."""
    gaps = np.diff(np.unique(y))
    gaps = gaps[gaps > 1e-12 * np.abs(np.median(y))]  # Not the rounding error of floats.
    return float(np.quantile(gaps, 0.1, method="lower")) if len(gaps) else 0.0


def _describe(name: str, y: Array, exposure: Array | None) -> tuple[float, float, float, float]:
    """One target's centre, spread and floor, and the log scale of its background member."""
    if isinstance(LIKELIHOODS[name], likelihoods.Counts):
        return (
            math.log((y.sum() + 0.5) / (len(y) if exposure is None else exposure.sum())),
            1,
            -9,
            0,
        )
    least = resolution(y) / math.sqrt(2 * math.pi)
    if name in ("lognormal", "gamma"):
        least /= float(np.quantile(y, 0.9))
    if name == "gamma":
        typical = np.minimum(y, _WILD * np.median(y)).mean()
        return math.log(typical), 1, math.log(max(least, 1e-4)), math.log(np.std(y / typical))
    y = np.log(y) if name == "lognormal" else y
    centre, spread = robust_scale(y)
    centre += spread * float(np.clip((y - centre) / spread, -5, 5).mean())
    overall = np.sqrt(np.mean(np.minimum(np.abs(y - centre) / spread, 1e15) ** 2))
    return centre, spread, math.log(max(least / spread, 1e-6)), math.log(overall)
