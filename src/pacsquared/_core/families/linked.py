"""Outcomes as a rising function of a latent normal value: exponentiated, clipped, piled or rounded.

A pile at a bound is all that the latent value puts beyond it, a pile elsewhere is a stretch over
which the function is flat, and a whole number is a cell between two thresholds. So any such outcome
is an interval of the latent value.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.families.base import Family
from pacsquared._core.families.normal import NormalFamily
from pacsquared._storage.codec import Stored


@dataclass(frozen=True)
class Link(Stored, kind="link"):
    """From latent values to outcomes.

    Attributes:
        low, high: The bounds.
        step: The gap between outcomes, from ``low`` to a finite ``high``; 0 if they are continuous.
        offset: If given, the latent value is the logarithm of the outcome plus this.
        knee: Where that logarithm goes on as a straight line, so that a wide member's mean is not
            ruled by outcomes far beyond any that were seen.
        piles, stretch: The rising values between the bounds that have a mass, and how much of the
            latent line each takes.
    """

    low: float = -math.inf
    high: float = math.inf
    step: float = 0.0
    offset: float | None = None
    knee: float = 1e300
    piles: tuple[float, ...] = ()
    stretch: float = 0.0

    def smooth(self, y: Array) -> Array:
        """The latent value of an outcome, were there no piles."""
        if self.offset is None:
            return y
        shifted = np.maximum(y + self.offset, 0)
        with np.errstate(divide="ignore"):
            return np.log(np.minimum(shifted, self.knee)) + np.maximum(shifted / self.knee - 1, 0)

    def latent(self, y: Array, within: float = 0.5) -> Array:
        """A pile's is that share of the way ``within`` its stretch."""
        passed = sum((y > pile) + within * (y == pile) for pile in self.piles)
        return self.smooth(y) + self.stretch * passed if self.piles else self.smooth(y)

    def outcome(self, z: Array) -> Array:
        starts = self.latent(np.array(self.piles), within=0)
        y = z - sum(np.clip(z - start, 0, self.stretch) for start in starts)
        if self.offset is not None:
            bend = math.log(self.knee)
            y = np.exp(np.minimum(y, bend)) * (1 + np.maximum(y - bend, 0)) - self.offset
        if self.step:
            y = self.low + self.step * np.ceil((y - self.low) / self.step - 0.5)
        for pile, start in zip(self.piles, starts, strict=True):  # Exactly, despite rounding.
            y = np.where((start <= z) & (z <= start + self.stretch), pile, y)
        return np.clip(y, self.low, self.high)

    def above(self, y: Array) -> Array:
        """The latent value beyond which the outcome is more than ``y``."""
        edge = self.low + self.step * (np.floor(self._steps(y)) + 0.5) if self.step else y
        return np.where(
            y >= self.high, np.inf, np.where(y < self.low, -np.inf, self.latent(edge, 1))
        )

    def below(self, y: Array) -> Array:
        """The latent value short of which the outcome is less than ``y``."""
        edge = self.low + self.step * (np.ceil(self._steps(y)) - 0.5) if self.step else y
        return np.where(
            y > self.high, np.inf, np.where(y <= self.low, -np.inf, self.latent(edge, 0))
        )

    def has_density(self, y: Array) -> Array:
        return ~((y <= self.low) | (y >= self.high) | np.isin(y, self.piles))

    def _steps(self, y: Array) -> Array:
        return (y - self.low) / self.step


@dataclass(frozen=True)
class LinkedFamily(Family):
    normal: NormalFamily
    link: Link

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.link.step > 0

    @property
    def lattice(self) -> Array | None:
        low, high, step = self.link.low, self.link.high, self.link.step
        return np.arange(low, high + step / 2, step) if step else None

    def log_prob(self, y: Array) -> Array:
        link = self.link
        if link.step:
            return self.log_between(y, y)
        inside = link.has_density(y)
        density = self.normal.log_prob(np.where(inside, link.latent(y), 0))
        if link.offset is not None:
            density -= np.log(np.where(inside, np.minimum(y + link.offset, link.knee), 1))
        return density if inside.all() else np.where(inside, density, self.log_between(y, y))

    def log_between(self, low: Array, high: Array) -> Array:
        return self.normal.log_between(self.link.below(low), self.link.above(high))

    def cdf(self, y: Array) -> Array:
        return self.normal.cdf(self.link.above(y))

    def sf(self, y: Array) -> Array:
        return self.normal.sf(self.link.above(y))

    def mass(self, y: Array) -> Array:
        return np.exp(self.log_between(y, y))

    def mean(self) -> Array:
        return np.clip(self._origin + self._moment(1), self.link.low, self.link.high)

    def variance(self) -> Array:
        return np.maximum(self._moment(2) - self._moment(1) ** 2, 0)

    def sample(self, rng: np.random.Generator) -> Array:
        return self.link.outcome(self.normal.sample(rng))

    def bracket(self, level: float) -> tuple[Array, Array]:
        quantile = self.link.outcome(self.normal.quantile(level))
        return quantile, quantile

    def latent(self) -> tuple[Family, Callable[[Array], Array]]:
        return self.normal, self.link.outcome

    def shifted(self, by: Array) -> Self:
        return replace(self, normal=self.normal.shifted(by))

    def widened(self, log_factor: Array) -> Self:
        return replace(self, normal=self.normal.widened(log_factor))

    def unit(self) -> Array:
        return self.normal.unit()

    @property
    def _origin(self) -> Array | float:
        """What moments are taken about, so that large values lose no digits."""
        link = self.link
        if link.step or link.offset is not None:
            return link.low if link.step else -float(link.offset or 0)
        return link.outcome(self.normal.loc)

    def _moment(self, power: int) -> Array:
        link, normal, origin = self.link, self.normal, self._origin
        total = np.zeros(self.shape)
        if (points := self.lattice) is not None:
            for point, rise in zip(points, np.diff((points - origin) ** power), strict=False):
                total += rise * self.sf(point)
            return total
        ends = np.array([link.low, *link.piles, link.high])
        if link.smooth(ends[0]) > -np.inf:
            total += (link.low - origin) ** power * normal.cdf(link.latent(ends[0]))
        if link.high < np.inf:
            total += (link.high - origin) ** power * normal.sf(link.latent(ends[-1]))
        for pile in ends[1:-1]:
            total += (pile - origin) ** power * (self.cdf(pile) - normal.cdf(link.below(pile)))
        for passed, (start, end) in enumerate(pairwise(link.smooth(ends).tolist())):
            total += self._between(
                normal.shifted(np.array(-passed * link.stretch)), start, end, power
            )
        return total

    def _between(self, normal: NormalFamily, start: float, end: float, power: int) -> Array:
        """The moment of the part whose smooth latent value lies between two ends."""
        link = self.link
        if link.offset is None:
            return _partial_moment(normal, self._origin, start, end, power)
        bend = math.log(link.knee)
        tilted = NormalFamily(normal.loc + power * normal.scale**2, normal.scale)
        inside = tilted.log_between(np.array(start), np.array(min(end, bend)))
        total = np.exp(power * normal.loc + (power * normal.scale) ** 2 / 2 + inside)
        if end > bend:
            total += link.knee**power * _partial_moment(normal, bend - 1, bend, end, power)
        return total


def _partial_moment(
    normal: NormalFamily, origin: Array | float, start: float, end: float, power: int
) -> Array:
    """The first or second moment about ``origin`` of the part between two ends."""
    centre, scale = normal.loc - origin, normal.scale
    total = centre if power == 1 else centre**2 + scale**2
    whole = total
    for edge, side in ((start, -1), (end, 1)):
        if math.isfinite(edge):
            z = (edge - normal.loc) / scale
            height = side * scale * np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
            tilt = 1 if power == 1 else centre + edge - origin
            total = total - whole * special.ndtr(-side * z) - tilt * height
    return total
