"""A family with a rare part beyond one side, such as total losses above claims or refunds below."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.families.amounts import LogNormalFamily
from pacsquared._core.families.base import Family
from pacsquared._core.families.normal import NormalFamily
from pacsquared._storage.codec import Stored


@dataclass(frozen=True)
class Tail(Stored, kind="tail"):
    """Outcomes at a lognormal distance from an edge, which the ordinary ones hardly ever pass.

    Attributes:
        side: 1 if they lie above it, and -1 if below.
        distance, log_sd: The distance's mean, and the sd of its logarithm.
        chance: A row's chance of one; if ``proportional``, for each unit of its ordinary mean.
    """

    edge: float
    side: int
    distance: float
    log_sd: float
    chance: float
    proportional: bool = False

    @property
    def distances(self) -> LogNormalFamily:
        centre = math.log(self.distance) - self.log_sd**2 / 2
        return LogNormalFamily(NormalFamily(np.array(centre), np.array(self.log_sd)))

    def cdf(self, y: Array) -> Array:
        nearer = self.distances.cdf(self.side * (y - self.edge))
        return nearer if self.side > 0 else 1 - nearer

    def quantile(self, level: Array) -> Array:
        logarithm = self.distances.logarithm
        return self.edge + self.side * np.exp(
            logarithm.loc + self.side * logarithm.scale * special.ndtri(level)
        )


@dataclass(frozen=True)
class Spliced(Family):
    """The ``tail`` with its ``chance``, which a row's members share, and else the ``body``."""

    body: Family
    chance: Array
    tail: Tail

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.body.discrete

    def log_prob(self, y: Array) -> Array:
        rare = self.tail.distances.log_prob(self.tail.side * (y - self.tail.edge))
        return np.logaddexp(
            np.log1p(-self.chance) + self.body.log_prob(y), np.log(self.chance) + rare
        )

    def cdf(self, y: Array) -> Array:
        return self._mixed(self.body.cdf(y), self.tail.cdf(y))

    def _pooled(self, shares: Array, points: Array, cumulative: bool) -> Array:
        if not cumulative:
            return super()._pooled(shares, points, cumulative)
        ordinary = self.body._pooled(shares, points, cumulative)
        return ordinary + self.chance[0] * (self.tail.cdf(points) - ordinary)

    def sf(self, y: Array) -> Array:
        return self._mixed(self.body.sf(y), 1 - self.tail.cdf(y))

    def mass(self, y: Array) -> Array:
        return self._mixed(self.body.mass(y), 0.0)

    def mean(self) -> Array:
        return self._mixed(self.body.mean(), self._far)

    def variance(self) -> Array:
        within = self._mixed(self.body.variance(), self.tail.distances.variance())
        return within + self.chance * (1 - self.chance) * (self.body.mean() - self._far) ** 2

    def sample(self, rng: np.random.Generator) -> Array:
        rare, level = rng.random((2, *self.shape))
        return np.where(rare < self.chance, self._rare(level), self.body.sample(rng))

    def bracket(self, level: Any) -> tuple[Array, Array]:
        raise NotImplementedError  # Its quantiles are its parts'.

    def quantiles(self, levels: Array, of_body: Callable[[Family, Array], Array]) -> Array:
        """Return a mixture's, for ``levels [levels, cells]``, given a way to find the body's."""
        chance, above = self.chance[0], self.tail.side > 0
        inner = (levels - chance * (not above)) / (1 - chance)
        outer = (levels - (1 - chance) * above) / chance
        ordinary = of_body(self.body, np.clip(inner, 1e-9, 1 - 1e-9))
        rare = self._rare(np.clip(outer, 1e-9, 1 - 1e-9))
        return np.where(inner > 1, np.maximum(rare, ordinary), np.where(inner <= 0, rare, ordinary))

    def shifted(self, by: Array) -> Self:
        return replace(self, body=self.body.shifted(by))

    def widened(self, log_factor: Array) -> Self:
        return replace(self, body=self.body.widened(log_factor))

    def unit(self) -> Array:
        return self.body.unit()

    def _rare(self, level: Array) -> Array:
        found = self.tail.quantile(level)
        return np.round(found) if self.discrete else found

    @property
    def _far(self) -> float:
        return self.tail.edge + self.tail.side * self.tail.distance

    def _mixed(self, ordinary: Array, rare: Array | float) -> Array:
        return ordinary + self.chance * (rare - ordinary)
