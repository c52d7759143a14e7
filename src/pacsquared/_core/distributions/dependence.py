"""How rows move together. None of it changes a row's own distribution."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array

LEAST_COUPLED_DRAWS = 256
"""Draws that are put in another order must be this many for the order to mean much."""


@dataclass(frozen=True)
class Drawing:
    """The random numbers of some joint draws, which may be made a block of rows at a time.

    Attributes:
        rng: Gives what is each row's own.
        seed: Fixes what rows share, so that it is the same in every block.
        repeats: How many draws may repeat one value of a row, to save time in a large total.
    """

    count: int
    rng: np.random.Generator
    seed: int
    repeats: int = 1

    @classmethod
    def of(cls, count: int, rng: np.random.Generator) -> Self:
        return cls(count, rng, int(rng.spawn(1)[0].integers(2**63)))

    def shared(self, *key: int) -> np.random.Generator:
        """Ask it for draws on the first axis, so that fewer draws are the first of more."""
        return np.random.default_rng([self.seed, *key])

    @property
    def enough(self) -> Self:
        return replace(self, count=max(self.count, LEAST_COUPLED_DRAWS))


class Marginals(Protocol):
    """The rows' own distributions, as a dependence sees them."""

    def __len__(self) -> int: ...

    def drawn(self, picks: Array, rng: np.random.Generator) -> Array:
        """Draw from the components that uniform numbers ``[draws, rows]`` pick."""


class Dependence(ABC):
    """A way to draw all rows at once."""

    @abstractmethod
    def sample(self, rows: Marginals, drawing: Drawing) -> Array:
        """Return ``[draws, rows, ...]``. Classes are drawn as their numbers."""

    def apart(self) -> "Dependence":
        """Return what is left when rows share nothing."""
        return Independent()

    def order(self, rows: int) -> Array:
        """Return the order in which blocks of rows are drawn fastest."""
        return np.arange(rows)

    def take(self, rows: Array) -> Self:
        return self

    def joined(self, others: Sequence[Self]) -> Self:
        """Return that of these rows, followed by the others'."""
        return self


@dataclass(frozen=True)
class Independent(Dependence):
    def sample(self, rows: Marginals, drawing: Drawing) -> Array:
        return rows.drawn(drawing.rng.random((drawing.count, len(rows))), drawing.rng)


@dataclass(frozen=True)
class SharedMember(Dependence):
    """Each draw takes one member for all rows, as a posterior's or a sampler's draws ask."""

    def sample(self, rows: Marginals, drawing: Drawing) -> Array:
        picks = drawing.shared().random((drawing.count, 1))
        return rows.drawn(np.broadcast_to(picks, (drawing.count, len(rows))), drawing.rng)


@dataclass(frozen=True, eq=False)
class Following(Dependence):
    """Rows rise and fall together as those of another distribution do.

    A second-order spread stands in for noise, which rows do not share. What they do share, the
    doubt about the fit and a new group's effect, is in the first-order posterior.

    Attributes:
        leader: A distribution of the same rows.
        new: Whether each row is in a new group.
    """

    leader: Any
    new: Array | bool = False

    def take(self, rows: Array) -> Self:
        return replace(self, leader=self.leader[rows], new=self._new[rows])

    def joined(self, others: Sequence[Self]) -> Self:
        every = self, *others
        leader = self.leader.concatenate([each.leader for each in every])
        return replace(self, leader=leader, new=np.concatenate([each._new for each in every]))

    @property
    def _new(self) -> Array:
        return np.broadcast_to(self.new, len(self.leader))

    def sample(self, rows: Marginals, drawing: Drawing) -> Array:
        many = drawing.enough
        own, led = (
            Independent().sample(rows, many),
            self.leader.dependence.sample(self.leader, many),
        )
        sums = (each.reshape(many.count, len(rows), -1).sum(axis=2) for each in (own, led))
        picked = in_step(next(sums), next(sums), self._new, drawing.rng)[: drawing.count]
        return np.asarray(own[picked, np.arange(len(rows))])


def in_step(own: Array, led: Array, new: Array, rng: np.random.Generator) -> Array:
    """Index each row's draws ``[draws, rows]`` so that they take the ranks of the ``led`` ones.

    The doubt about a fit grows with the rows' noise, so equal ranks carry it over. A group's effect
    does not: so rows of ``new`` groups keep to themselves the spread that they have beyond the led.
    """
    own, led = (np.array(each.T, float, order="C") for each in (own, led))
    for each in (own, led):  # Ties are broken at random.
        each += rng.random(each.shape) * (1e-12 * np.abs(each) + 1e-300)
    leading, picked = led.argsort(), np.empty(own.shape, np.intp)
    if new.any():
        scores = special.ndtri((np.arange(own.shape[1]) + 0.5) / own.shape[1])
        wide, narrow = (np.sort(each[new]) @ scores for each in (own, led))
        kept = np.clip(narrow / np.maximum(wide, 1e-300), 0, 1)[:, None]
        noise = np.sqrt(1 - kept**2) * rng.normal(size=(len(kept), len(scores)))
        leading[new] = (kept * scores[leading[new].argsort()] + noise).argsort()
    np.put_along_axis(picked, leading, own.argsort(), axis=1)
    return picked.T
