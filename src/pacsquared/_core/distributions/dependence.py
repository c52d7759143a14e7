"""How rows move together. None of it changes a row's own distribution."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array

_MOST_SHARED = 0.7  # Of a row's variance.
_LEAST_COUPLED_DRAWS = 256


class Marginals(Protocol):
    """The rows' own distributions, as a dependence sees them."""

    def __len__(self) -> int: ...

    def drawn(self, picks: Array, rng: np.random.Generator) -> Array:
        """Draw from the components that uniform numbers ``[draws, rows]`` pick."""


class Dependence(ABC):
    """A way to draw all rows at once."""

    @abstractmethod
    def sample(self, rows: Marginals, draws: int, rng: np.random.Generator) -> Array:
        """Return ``[draws, rows, ...]``."""

    def take(self, rows: Array) -> Self:
        return self

    def joined(self, others: Sequence[Self]) -> Self:
        """Return that of these rows, followed by the others'."""
        return self


@dataclass(frozen=True)
class Independent(Dependence):
    def sample(self, rows: Marginals, draws: int, rng: np.random.Generator) -> Array:
        return rows.drawn(rng.random((draws, len(rows))), rng)


@dataclass(frozen=True)
class SharedMember(Dependence):
    """Each draw takes one member for all rows, as a posterior's or a sampler's draws ask."""

    def sample(self, rows: Marginals, draws: int, rng: np.random.Generator) -> Array:
        return rows.drawn(np.broadcast_to(rng.random((draws, 1)), (draws, len(rows))), rng)


@dataclass(frozen=True, eq=False)
class Following(Dependence):
    """Rows rise and fall together as those of another distribution do.

    A second-order spread stands in for noise, which rows do not share. What they do share, the
    doubt about the fit and a new group's effect, is in the first-order posterior.

    Attributes:
        leader: A distribution of the same rows.
    """

    leader: Any

    def take(self, rows: Array) -> Self:
        return replace(self, leader=self.leader[rows])

    def joined(self, others: Sequence[Self]) -> Self:
        return replace(self, leader=self.leader.concatenate([x.leader for x in (self, *others)]))

    def sample(self, rows: Marginals, draws: int, rng: np.random.Generator) -> Array:
        count = max(draws, _LEAST_COUPLED_DRAWS)
        own, led = (
            Independent().sample(rows, count, rng),
            self.leader.sample(count, rng, joint=True),
        )
        sums = (each.reshape(count, len(rows), -1).sum(axis=2) for each in (own, led))
        return np.asarray(own[in_step(next(sums), next(sums), rng)[:draws], np.arange(len(rows))])


def in_step(own: Array, led: Array, rng: np.random.Generator) -> Array:
    """Index each row's draws ``[draws, rows]`` so that they take the ranks of the ``led`` ones."""
    order, leading = (np.lexsort((rng.random(x.shape), x), axis=0) for x in (own, led))
    return np.take_along_axis(order, leading.argsort(axis=0), axis=0)


@dataclass(frozen=True, eq=False)
class Doubt(Dependence):
    """Rows share the doubt about a fit, and not their noise.

    Attributes:
        moves: ``[directions, rows, outputs]``: independent moves of the rows' means, of one
            standard deviation each, if the model were fitted to other data.
        relative: Whether they are shares of the mean, rather than in the target's units.
        trained_on: How many rows the model learned from. Its overall level is known no better
            than the mean of that many, whatever ``moves`` says.
    """

    moves: Array
    relative: bool
    trained_on: float

    def take(self, rows: Array) -> Self:
        return replace(self, moves=self.moves[:, rows])

    def joined(self, others: Sequence[Self]) -> Self:
        return replace(self, moves=np.concatenate([each.moves for each in (self, *others)], axis=1))

    def sample(self, rows: Marginals, draws: int, rng: np.random.Generator) -> Array:
        """Reorder independent draws by a Gaussian copula; several outputs by their sum."""
        count = max(draws, _LEAST_COUPLED_DRAWS)
        own = Independent().sample(rows, count, rng)
        cells = own.reshape(count, len(rows), -1)
        sd = np.maximum(cells.std(axis=0), 1e-300)
        size = (cells / sd).sum(axis=2)
        order = np.argsort(size, axis=0)
        scores = special.ndtri((np.arange(count) + 0.5) / count)
        # What a row's outcome gains for each unit of its normal score.
        slope = np.maximum(scores @ np.take_along_axis(size, order, axis=0) / count, 1e-3)
        moves = (self.moves * (cells.mean(axis=0) if self.relative else 1) / sd).sum(axis=2)
        level = np.sqrt(max(1 / self.trained_on - np.sum(moves.mean(axis=1) ** 2), 0))
        loadings = np.vstack([moves, level * size.std(axis=0)]) / slope
        loadings /= np.sqrt(np.maximum((loadings**2).sum(axis=0) / _MOST_SHARED, 1))
        noise = np.sqrt(1 - (loadings**2).sum(axis=0)) * rng.normal(size=size.shape)
        ranks = (rng.normal(size=(count, len(loadings))) @ loadings + noise).argsort(0).argsort(0)
        coupled = np.take_along_axis(cells, np.take_along_axis(order, ranks, 0)[..., None], axis=0)
        return coupled.reshape(own.shape)[:draws]
