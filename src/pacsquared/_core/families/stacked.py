"""Several targets, each of a family of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.families.base import Family


@dataclass(frozen=True)
class Stacked(Family):
    """Families of one shape, side by side on a last axis."""

    parts: tuple[Family, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.parts[0].shape, len(self.parts))

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return all(part.discrete for part in self.parts)

    def output(self, number: int) -> Family:
        return self.parts[number]

    def log_prob(self, y: Array) -> Array:
        return np.stack(self._each(lambda part: part.log_prob, y), axis=-1)

    def log_between(self, low: Array, high: Array) -> Array:
        return np.stack(self._each(lambda part: part.log_between, low, high), axis=-1)

    def cdf(self, y: Array) -> Array:
        return np.stack(self._each(lambda part: part.cdf, y), axis=-1)

    def sf(self, y: Array) -> Array:
        return np.stack(self._each(lambda part: part.sf, y), axis=-1)

    def mass(self, y: Array) -> Array:
        return np.stack(self._each(lambda part: part.mass, y), axis=-1)

    def mean(self) -> Array:
        return np.stack([part.mean() for part in self.parts], axis=-1)

    def variance(self) -> Array:
        return np.stack([part.variance() for part in self.parts], axis=-1)

    def unit(self) -> Array:
        return np.stack([part.unit() for part in self.parts], axis=-1)

    def sample(self, rng: np.random.Generator) -> Array:
        return np.stack([part.sample(rng) for part in self.parts], axis=-1)

    def bracket(self, level: Any) -> tuple[Array, Array]:
        lows, highs = zip(*(part.bracket(level) for part in self.parts), strict=True)
        return np.stack(lows, axis=-1), np.stack(highs, axis=-1)

    def shifted(self, by: Array) -> Self:
        return type(self)(tuple(self._each(lambda part: part.shifted, by)))

    def widened(self, log_factor: Array) -> Self:
        return type(self)(tuple(self._each(lambda part: part.widened, log_factor)))

    def latent(self) -> tuple[Family, Callable[[Array], Array]]:
        families, outcomes = zip(*(part.latent() for part in self.parts), strict=True)
        return Stacked(families), lambda z: np.stack(
            [f(z[..., j]) for j, f in enumerate(outcomes)], -1
        )

    def _each(self, method: Callable[[Family], Callable[..., Any]], *given: Array) -> list[Any]:
        wide = [np.broadcast_to(each, (*np.shape(each)[:-1], len(self.parts))) for each in given]
        return [method(part)(*(each[..., j] for each in wide)) for j, part in enumerate(self.parts)]
