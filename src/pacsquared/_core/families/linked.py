"""Outcomes as a rising function of a latent normal value: exponentiated, clipped, piled or rounded.

A pile at a bound is all that the latent value puts beyond it, a pile elsewhere is a stretch over
which the function is flat, and a whole number is a cell between two thresholds. So any such outcome
is an interval of the latent value.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.families.base import Family
from pacsquared._core.families.normal import NormalFamily
from pacsquared._kernels import normal_moment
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
        starts = self.latent(np.array(self.piles), within=0) if self.piles else ()
        y = z - sum(np.clip(z - start, 0, self.stretch) for start in starts)
        if self.offset is not None:
            bend = math.log(self.knee)
            y = np.exp(np.minimum(y, bend)) * (1 + np.maximum(y - bend, 0)) - self.offset
        if self.step:
            y = self.low + self.step * np.ceil((y - self.low) / self.step - 0.5)
        for pile, start in zip(self.piles, starts, strict=True):  # Exactly, despite rounding.
            y = np.where((start <= z) & (z <= start + self.stretch), pile, y)
        return np.minimum(np.maximum(y, self.low), self.high)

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

    @cached_property
    def pieces(self) -> Array:
        """``outcome`` in pieces: each one's end, whether it curves, its level, slope and shift."""
        if self.step:
            points = np.arange(self.low, self.high + self.step / 2, self.step)
            ends = np.append(self.above(points[:-1]), np.inf)
            return np.array([(end, 0, y, 0, 0) for end, y in zip(ends, points, strict=True)])
        flats = np.array([self.low, *self.piles, self.high])
        ends, bend = self.smooth(flats), math.log(self.knee)
        pieces = [(ends[0], 0.0, self.low, 0.0, 0.0)] if ends[0] > -np.inf else []
        for passed, (end, flat) in enumerate(zip(ends[1:], flats[1:], strict=True)):
            shift = passed * self.stretch
            if self.offset is None:
                pieces.append((end + shift, 0, 0, 1, shift))
            else:
                if ends[passed] < bend:
                    pieces.append((min(end, bend) + shift, 1, -self.offset, 0, shift))
                if end > bend:
                    level = self.knee - self.offset
                    pieces.append((end + shift, 0, level, self.knee, bend + shift))
            if flat < np.inf:
                last = passed == len(self.piles)
                pieces.append((np.inf if last else end + shift + self.stretch, 0, flat, 0, 0))
        return np.array(pieces, float)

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

    def _pooled(self, shares: Array, points: Array, cumulative: bool) -> Array:
        if not cumulative:
            return super()._pooled(shares, points, cumulative)
        return self.normal._pooled(shares, self.link.above(points), cumulative)

    def sf(self, y: Array) -> Array:
        return self.normal.sf(self.link.above(y))

    def mass(self, y: Array) -> Array:
        return np.exp(self.log_between(y, y))

    def mean(self) -> Array:
        return np.minimum(np.maximum(self._moment(variance=False), self.link.low), self.link.high)

    def variance(self) -> Array:
        return self._moment(variance=True)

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

    def _moment(self, variance: bool) -> Array:
        link, normal = self.link, self.normal
        origins = (link.low, link.high) if link.offset is None else (-link.offset,) * 2
        return normal_moment(normal.loc, normal.scale, link.pieces, origins, variance)
