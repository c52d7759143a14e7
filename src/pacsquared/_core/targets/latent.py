"""Outcomes that are a rising function of a normal value: bounded, piled, rounded or censored."""

import math
from dataclasses import astuple, dataclass, field, replace
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.families.base import Family
from pacsquared._core.families.linked import Link, LinkedFamily
from pacsquared._core.families.normal import OPEN, expected_between
from pacsquared._core.likelihoods.normal import Normal
from pacsquared._core.likelihoods.scaling import Scaling, least_scale, skewness
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.targets.base import Deviance, Target
from pacsquared._core.targets.sample import Sample
from pacsquared.errors import InputError

_BEYOND = 0.1  # Where a pile stands for learners that need a point, beyond its bound.
_KNEE = 1.5  # Times the largest outcome.
_LEAST_ROOM = 0.3
_FEW_ROWS = 200  # Held-out rows cannot then tell a lognormal from a normal.


@dataclass(frozen=True, eq=False)
class Latent(Target, kind="latent"):
    """The likelihood is that of the latent value.

    Attributes:
        outcome: From the latent value to the outcome.
        exponential: Whether the outcome grows so fast with the scale that it needs more limits.
        censored: Whether some outcomes were only known to lie in an interval.
    """

    outcome: Link = field(default_factory=Link)
    exponential: bool = False
    censored: bool = False

    attributes = {"link": "outcome"}  # noqa: RUF012

    @classmethod
    def suggest(cls, sample: Sample) -> dict[str, float]:
        y, rounded = sample.outcomes.y, "rounded " * bool(sample.step)
        if sample.exposed:
            return {}
        if not sample.skewed:
            return {f"{rounded}normal": 1}
        plain = len(y) < _FEW_ROWS and y.min() > 0 and not rounded and sample.outcomes.ends is None
        even_in_logs = plain and abs(skewness(np.log(y))) < skewness(y) / 2
        return {f"{rounded}normal": 1, f"{rounded}lognormal": 0.5 if even_in_logs else 2}

    @classmethod
    def fit(cls, sample: Sample, likelihood: Any) -> Self:
        """It is scaled by its plain mean and sd, since every part of it counts in a mean."""
        link, outcomes = _link(sample, likelihood.endswith("lognormal")), sample.outcomes
        y, log_exposure, censored = outcomes.y, sample.log_exposure, outcomes.ends is not None
        if sample.exposed and link.offset is None:
            raise InputError(
                "an exposure needs a count likelihood, such as poisson, or gamma for amounts"
            )
        z = link.latent(y)
        usable = np.isfinite(z).all(axis=1)
        centre = np.average(z[usable], axis=0, weights=outcomes.weights[usable])
        spread = np.maximum(z[usable].std(axis=0), 1e-12 * np.abs(centre))
        least = np.array([0.1 * link.step or least_scale(column) for column in y.T])
        if link.offset is not None:
            least /= np.quantile(y[y > 0], 0.9) + link.offset
        inside = z[usable & ((y > link.low) & (y < link.high)).all(axis=1)]
        widest = np.maximum(inside.std(axis=0) / spread, 1) if len(inside) else np.ones(len(spread))
        # A pile needs a member that is narrow enough to lie beyond its bound.
        coarsest = 0.3 if ((y <= link.low) | (y >= link.high)).any() else np.inf
        offset, floor = (
            -log_exposure.mean(dtype=float) / spread,
            np.clip(least / spread, 1e-6, coarsest),
        )
        scaling = Scaling(centre, spread, offset, np.log(floor), np.log(widest))
        target = cls(
            Normal(),
            Scaling(*np.broadcast_arrays(*astuple(scaling))),
            np.zeros((2, len(spread))),
            outcome=link,
            exponential=link.offset is not None and not censored,
            censored=censored,
        )
        return target._limited((z[usable] - centre) / spread, log_exposure[usable])

    def encoded(self, outcomes: Outcomes) -> tuple[Array, Array | None]:
        link, scaling, y = self.outcome, self.scaling, outcomes.y
        least, most = (y, y) if outcomes.ends is None else outcomes.ends.T[..., None]
        latent = link.latent(y), link.below(least), link.above(most)
        z, low, high = (
            np.clip((each - scaling.centre) / scaling.spread, -OPEN, OPEN) for each in latent
        )
        if not link.step:
            margin = np.maximum(_BEYOND, 3 * np.exp(scaling.floor))
            z = np.where(y >= link.high, low + margin, z)
            z = np.where(y <= link.low, np.maximum(high - margin, -8), z)
        if outcomes.ends is not None:
            z = np.where(least < most, expected_between(low, high), z)
        ends = np.stack([low, high], axis=-1).astype(np.float32)
        return z.astype(np.float32), ends if (ends[..., 0] < ends[..., 1]).any() else None

    @property
    def deviance(self) -> Deviance:
        return "intervals" if self.censored else "squared"

    @property
    def logarithmic(self) -> bool:
        return self.outcome.offset is not None

    def family(self, raw: Array) -> Family:
        normal: Any = super().family(raw)
        return normal if self.outcome == Link() else LinkedFamily(normal, self.outcome)

    def _limited(self, y: Array, log_exposure: Array) -> Self:
        if not self.exponential:
            return super()._limited(y, log_exposure)
        levels, margin = y - self.offsets(log_exposure), math.log(3) / self.scaling.spread
        limits = {"least": levels.min(axis=0) - 2 * margin, "most": levels.max(axis=0) + margin}
        return replace(
            self, scaling=replace(self.scaling, ceiling=self.scaling.overall + 0.2, **limits)
        )

    def _widest(self, first: Array) -> Any:
        limits = self.scaling
        if not self.exponential:
            return limits.ceiling
        # Two sds above its centre, a head stays within three times the largest training target.
        room = np.maximum(limits.most - first, _LEAST_ROOM / limits.spread)
        return np.minimum(limits.ceiling, np.log(room / 2))


def _link(sample: Sample, logarithmic: bool) -> Link:
    y, link = sample.outcomes.y, Link(sample.low, sample.high)
    if step := sample.step:  # Beyond an open end there is room for half as many values again.
        room = step * max(3, math.ceil(np.ptp(y) / step / 2))
        below = min(room, (y.min() - link.low) // step * step if link.low > -math.inf else room)
        above = min(room, (link.high - y.max()) // step * step if link.high < math.inf else room)
        link = Link(float(y.min() - below), float(y.max() + above), step)
    if not logarithmic:
        return link
    zeros = (y[sample.outcomes.exact] == 0).any()
    offset = step or (float(np.quantile(y[y > 0], 0.1)) if zeros else 0.0)
    return replace(
        link, low=max(link.low, 0.0), offset=offset, knee=_KNEE * (float(y.max()) + offset)
    )
