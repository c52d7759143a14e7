"""What a family must do. It holds arrays of parameters, all of one shape, and works elementwise."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from pacsquared._arrays import Array, average


@dataclass(frozen=True)
class Family(ABC):
    """An array of distributions of one kind."""

    discrete: ClassVar[bool] = False
    positive: ClassVar[bool] = False

    @abstractmethod
    def log_prob(self, y: Array) -> Array:
        """Return the log density of ``y``, or of a count its log probability."""

    @abstractmethod
    def cdf(self, y: Array) -> Array:
        """Return the probability of at most ``y``."""

    @abstractmethod
    def mean(self) -> Array:
        """Return each distribution's mean."""

    @abstractmethod
    def variance(self) -> Array:
        """Return each distribution's variance."""

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> Array:
        """Return one draw from each distribution, made with ``rng``."""

    @abstractmethod
    def bracket(self, level: float) -> tuple[Array, Array]:
        """Return two values between which the quantile at ``level`` lies."""

    def sf(self, y: Array) -> Array:
        """Return the probability of more than ``y``."""
        return 1 - self.cdf(y)

    def _tail_and_density(self, y: Array, upper: Array) -> tuple[Array, Array]:
        """Return ``sf`` or ``cdf``, and the density: what the search for a quantile asks for."""
        if upper.all() or not upper.any():
            return self.sf(y) if upper.all() else self.cdf(y), np.exp(self.log_prob(y))
        return np.where(upper, self.sf(y), self.cdf(y)), np.exp(self.log_prob(y))

    def _pooled(self, shares: Array, points: Array, cumulative: bool) -> Array:
        """Return mixtures' cdfs or densities, for ``[members, cells]`` at ``[points, cells]``."""
        each = (self.cdf(y) if cumulative else np.exp(self.log_prob(y)) for y in points)
        return np.array([average(shares, own) for own in each])

    def _quantiles(self, shares: Array, levels: Array) -> Array | None:
        """Return such mixtures' quantiles at rising ``[levels, cells or 1]``, if a kernel can."""
        return None

    def mass(self, y: Array) -> Array:
        """Return the probability of exactly ``y``."""
        return np.zeros(np.broadcast_shapes(self.shape, y.shape))

    def log_between(self, low: Array, high: Array) -> Array:
        """Return the log probability of an outcome from ``low`` to ``high``, both included."""
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(self.sf(low) - self.sf(high), 0) + self.mass(low))

    def latent(self) -> tuple["Family", Callable[[Array], Array]]:
        """Return a simpler family, and the rising function of it that this one is."""
        return self, lambda z: z

    @property
    def lattice(self) -> Array | None:
        """All the outcomes that can occur, if they are few."""
        return None

    def rescaled(self, centre: Array, spread: Array) -> Self:
        """Undo a table's scaling of its target. This serves a family of ``loc`` and ``scale``."""
        own = vars(self)
        moved = {"loc": centre + spread * own["loc"], "scale": spread * own["scale"]}
        return replace(self, **moved)

    def shifted(self, by: Array) -> Self:
        """Move the distributions on their link's scale: for amounts and counts, the logarithm's."""
        return self.rescaled(by, np.ones(()))

    def widened(self, log_factor: Array) -> Self:
        """Multiply the spread, and keep the centre. A family that cannot returns itself."""
        own = vars(self)
        wider = {"scale": own["scale"] * np.exp(log_factor)} if {"loc", "scale"} <= {*own} else {}
        return replace(self, **wider) if wider else self

    def unit(self) -> Array:
        """Return the size of a shift that moves each distribution by about its own spread."""
        own = vars(self)
        return own["scale"] if {"loc", "scale"} <= {*own} else np.ones(self.shape)

    def distance(self, other: Self | Array) -> Array:
        """Return E|X - X'| for numbers or another such family. With it, the CRPS is exact."""
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that the parameters share."""
        first = getattr(self, _names(type(self))[0])
        return tuple((first[0] if isinstance(first, tuple) else first).shape)

    def output(self, number: int) -> "Family":
        """Of several targets on the last axis, return the family of that of this ``number``."""
        return self.map(lambda parameter: parameter[..., number])

    def map(self, change: Callable[[Array], Array]) -> Self:
        """Index or reshape every parameter alike."""
        return combined([self], lambda arrays: change(arrays[0]))


@functools.cache
def _names(kind: Any) -> list[str]:
    return [field.name for field in fields(kind)]


def combined(parts: Sequence[Any], combine: Callable[[Sequence[Array]], Array]) -> Any:
    """Make one family of several of the same kind, by combining each parameter's arrays."""
    first = parts[0]
    if isinstance(first, Family):
        each = ([getattr(part, name) for part in parts] for name in _names(type(first)))
        return type(first)(*(combined(values, combine) for values in each))
    if isinstance(first, tuple):
        return tuple(combined(values, combine) for values in zip(*parts, strict=True))
    return combine(parts) if hasattr(first, "shape") else first


@dataclass(frozen=True)
class Continuous(Family):
    """Distributions with a density. Subclass it as a frozen dataclass of parameter arrays."""

    @abstractmethod
    def quantile(self, level: float) -> Array:
        """Return the value at which each ``cdf`` reaches ``level``."""

    def bracket(self, level: float) -> tuple[Array, Array]:
        quantile = self.quantile(level)
        return quantile, quantile


@dataclass(frozen=True)
class Count(Family):
    """Distributions on 0, 1, 2, ... Subclass it as a frozen dataclass of parameter arrays."""

    discrete: ClassVar[bool] = True

    @abstractmethod
    def log_mass(self, count: Array) -> Array:
        """Return the log probability of ``count``, which is whole and not negative."""

    @abstractmethod
    def cumulative(self, count: Array) -> Array:
        """Return the probability of at most ``count``, which is whole and not negative."""

    def log_prob(self, y: Array) -> Array:
        outside = (y < 0) | (y > np.floor(y))
        return np.where(outside, -np.inf, self.log_mass(np.where(outside, 0.0, y)))

    def cdf(self, y: Array) -> Array:
        return np.where(y < 0, 0.0, self.cumulative(np.floor(np.clip(y, 0, 1e100))))

    def mass(self, y: Array) -> Array:
        return np.exp(self.log_prob(np.minimum(y, 1e100)))

    def _recursion(self) -> tuple[Array, Array] | None:
        """Return a and b, if the mass of k + 1 is that of k times (a k + b) / (k + 1)."""
        return None

    def rescaled(self, centre: Array, spread: Array) -> Self:
        return self

    def shifted(self, by: Array) -> Self:
        """Multiply the field named ``rate`` by ``exp(by)``. Without one, override this."""
        own = {name: value * np.exp(by) for name, value in vars(self).items() if name == "rate"}
        return replace(self, **own) if own else self

    def bracket(self, level: float) -> tuple[Array, Array]:
        # Cantelli's inequality, on either side.
        mean, sd, odds = self.mean(), np.sqrt(self.variance()), np.sqrt(level / (1 - level))
        return np.maximum(np.floor(mean - sd / odds), 0), np.ceil(mean + sd * odds)
