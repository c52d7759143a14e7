"""Outcomes that are a rising function of a normal value: bounded, piled, rounded or censored."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.families.base import Family
from pacsquared._core.families.linked import Link, LinkedFamily
from pacsquared._core.families.normal import OPEN, expected_between
from pacsquared._core.families.stacked import Stacked
from pacsquared._core.likelihoods.normal import Normal
from pacsquared._core.likelihoods.scaling import Scaling, least_scale, skewness
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.privacy import blurred, rough, rough_range
from pacsquared._core.targets.base import Deviance, Target
from pacsquared._core.targets.sample import Sample
from pacsquared.errors import InputError

_BEYOND = 0.1  # Where a pile stands for learners that need a point, beyond its bound.
_KNEE = 1.5  # Times the largest outcome.
_LEAST_ROOM = 0.3
_IDENTITY = Link()
_FEW_ROWS = 200  # Held-out rows cannot then tell a lognormal from a normal.


@dataclass(frozen=True, eq=False)
class Latent(Target, kind="latent"):
    """The likelihood is that of the latent value.

    Attributes:
        links: For each target, from the latent value to the outcome.
        exponential: Marks those that grow so fast with the scale that they need more limits.
        censored: Whether some outcomes were only known to lie in an interval.
    """

    links: tuple[Link, ...] = (Link(),)
    exponential: tuple[bool, ...] = (False,)
    censored: bool = False

    @classmethod
    def suggest(cls, sample: Sample) -> dict[str, float]:
        y, rounded = sample.outcomes.y[:, 0], "rounded " * bool(sample.step)
        if sample.exposed:
            return {}
        if not sample.skewed:
            return {f"{rounded}normal": 1}
        few = len(y) < _FEW_ROWS and y.min() > 0 and not rounded
        # Times to an event are as a rule more even in their logarithms, as are some amounts.
        even = sample.outcomes.ends is not None or (
            few and abs(skewness(np.log(y))) < skewness(y) / 2
        )
        return {f"{rounded}normal": 1, f"{rounded}lognormal": 0.5 if even else 2}

    @classmethod
    def fit(cls, sample: Sample, likelihood: Any) -> Self:
        """It is scaled by its plain mean and sd, since every part of it counts in a mean."""
        link, outcomes = _link(sample, likelihood.endswith("lognormal")), sample.outcomes
        y, log_exposure, censored = outcomes.y[:, 0], sample.log_exposure, outcomes.ends is not None
        if sample.exposed and link.offset is None:
            raise InputError(
                "an exposure needs a count likelihood, such as poisson, or gamma for amounts"
            )
        z = link.latent(y)
        usable, smooth = np.isfinite(z), link.has_density(y)
        centre = np.average(z[usable], weights=outcomes.weights[usable])
        spread = max(z[usable].std(), 1e-12 * abs(centre))
        least = 0.1 * link.step or least_scale(y)
        if link.offset is not None:
            least /= rough(np.quantile(y[y > 0], 0.9) + link.offset)
        widest = max(z[usable & smooth].std() / spread, 1) if (usable & smooth).any() else 1.0
        # A pile needs a member narrow enough to lie within its stretch, or beyond its bound.
        coarsest = np.inf if smooth.all() else min(0.3, 0.1 * link.stretch / spread or 0.3)
        offset, floor = (
            -log_exposure.mean(dtype=float) / spread,
            np.clip(least / spread, 1e-6, coarsest),
        )
        scaling = Scaling(centre, spread, offset, np.log(floor), np.log(widest))
        target = cls(
            Normal(),
            Scaling(*np.array(astuple(scaling), float)[:, None]),
            np.zeros((2, 1)),
            links=(link,),
            exponential=(link.offset is not None and not censored,),
            censored=censored,
        )
        return target._limited((z[usable, None] - centre) / spread, log_exposure[usable])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        links, exponential = zip(*((*each.links, *each.exponential) for each in parts), strict=True)
        return replace(super().joined(parts), links=links, exponential=exponential)

    def output(self, number: int) -> Self:
        one = slice(number, number + 1)
        return replace(
            super().output(number), links=self.links[one], exponential=self.exponential[one]
        )

    def encoded(self, outcomes: Outcomes) -> tuple[Array, Array | None]:
        each = [self._encoded(number, outcomes) for number in range(self.width)]
        z, low, high = np.transpose(each, (1, 2, 0)).astype(np.float32)
        return np.ascontiguousarray(z), np.stack([low, high], axis=-1) if (
            low < high
        ).any() else None

    def _encoded(self, number: int, outcomes: Outcomes) -> tuple[Array, Array, Array]:
        link, scaling, y = self.links[number], self.output(number).scaling, outcomes.y[:, number]
        least, most = (y, y) if outcomes.ends is None else outcomes.ends.T
        latent = link.latent(y), link.below(least), link.above(most)
        z, low, high = (
            np.clip((each - scaling.centre) / scaling.spread, -OPEN, OPEN) for each in latent
        )
        if not link.step:
            margin = np.maximum(_BEYOND, 3 * np.exp(scaling.floor))
            z = np.where(y >= link.high, low + margin, z)
            z = np.where(y <= link.low, np.maximum(high - margin, -8), z)
        return (
            np.where(least < most, expected_between(low, high), z) if self.censored else z,
            low,
            high,
        )

    @property
    def deviance(self) -> Deviance:
        return "intervals" if self.censored else "squared"

    @property
    def has_crps(self) -> bool:
        """Distances across a pile's stretch are none between outcomes."""
        return not self.censored and not any(link.piles for link in self.links)

    @property
    def logarithmic(self) -> bool:
        return all(link.offset is not None for link in self.links)

    @property
    def ends(self) -> tuple[float, float]:
        return self.links[0].low, self.links[0].high

    def family(self, raw: Array) -> Family:
        normal: Any = super().family(raw)
        if all(link == _IDENTITY for link in self.links):
            return normal  # type: ignore[no-any-return]
        if self.width == 1:
            return LinkedFamily(normal, self.links[0])
        return Stacked(
            tuple(LinkedFamily(normal.output(j), link) for j, link in enumerate(self.links))
        )

    def _limited(self, y: Array, log_exposure: Array) -> Self:
        if not any(self.exponential):
            return super()._limited(y, log_exposure)
        levels, margin = y - self.offsets(log_exposure), math.log(3) / self.scaling.spread
        least, most = np.floor(4 * levels.min(axis=0)) / 4, np.ceil(8 * levels.max(axis=0)) / 8
        limits = {
            "least": least - 2 * margin,
            "most": most + margin,
            "ceiling": self.scaling.overall + 0.2,
        }
        return replace(self, scaling=replace(self.scaling, **limits))

    def _widest(self, first: Array) -> Any:
        limits = self.scaling
        if not any(self.exponential):
            return limits.ceiling
        # Two sds above its centre, a head stays within three times the largest training target.
        room = np.maximum(limits.most - first, _LEAST_ROOM / limits.spread)
        return np.minimum(limits.ceiling, np.where(self.exponential, np.log(room / 2), np.inf))


def _link(sample: Sample, logarithmic: bool) -> Link:
    y, link = sample.outcomes.y[:, 0], Link(sample.low, sample.high, piles=sample.piles)
    if step := sample.step:  # Beyond an open end there is room for half as many values again.
        origin, (least, most) = y[sample.outcomes.exact][0], rough_range(y)
        room = step * max(3, math.ceil((most - least) / step / 2))
        low = origin + step * np.ceil((max(least - room, link.low) - origin) / step)
        high = origin + step * np.floor((min(most + room, link.high) - origin) / step)
        link = Link(float(low), float(high), step)
    if logarithmic:
        zeros = (y[sample.outcomes.exact] == 0).any()
        offset = step or (rough(np.quantile(blurred(y[y > 0]), 0.1)) if zeros else 0.0)
        knee = rough(_KNEE * (y.max() + offset))
        link = replace(link, low=max(link.low, 0.0), offset=offset, knee=knee)
    if link.piles:  # Each gets about the room that its share would take of a normal's middle.
        z, share = link.smooth(y), np.isin(y, link.piles).mean()
        reach = np.clip(2.5 * share / len(link.piles) / (1.2 - share), 0.3, 3)
        link = replace(link, stretch=float(reach * z[np.isfinite(z)].std()))
    return link
