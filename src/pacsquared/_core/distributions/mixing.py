"""The weights of a mixture whose members may be mixtures themselves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pacsquared._arrays import Array

EVERY_MEMBER = -1


@dataclass(frozen=True, eq=False)
class Mixing:
    """A member is a weighted set of components; most often, just one.

    Attributes:
        weights: The members', as ``[members]``, or ``[members, rows]`` if rows have their own.
        shares: The components' weights in the whole: ``[components, rows or 1]``.
        owners: Each component's member, or ``EVERY_MEMBER``.
    """

    weights: Array
    shares: Array
    owners: Array

    @classmethod
    def of(cls, weights: Array) -> Self:
        """Each member is one component."""
        return cls(weights, weights.reshape(len(weights), -1), np.arange(len(weights)))

    @property
    def plain(self) -> bool:
        return len(self.owners) == len(self.weights)

    def within(self) -> Iterator[tuple[Array, Array]]:
        """Yield each member's components, and their weights within it."""
        for member in range(len(self.weights)):
            own = np.flatnonzero(np.isin(self.owners, (member, EVERY_MEMBER)))
            yield own, self.shares[own] / self.shares[own].sum(axis=0)

    def take(self, rows: Array) -> Self:
        weights = self.weights if self.weights.ndim == 1 else self.weights[:, rows]
        shares = self.shares if self.shares.shape[1] == 1 else self.shares[:, rows]
        return type(self)(weights, shares, self.owners)

    @classmethod
    def joined(cls, parts: Sequence[Self], sizes: Sequence[int]) -> Self:
        def by_row(arrays: Sequence[Array]) -> Array:
            columns = (each.reshape(len(each), -1) for each in arrays)
            return np.hstack(
                [np.broadcast_to(a, (len(a), n)) for a, n in zip(columns, sizes, strict=True)]
            )

        first = parts[0]
        shared = first.weights.ndim == 1 and all(
            np.array_equal(p.weights, first.weights) for p in parts
        )
        if shared and first.plain and all(part.shares.shape[1] == 1 for part in parts):
            return first
        weights = first.weights if shared else by_row([part.weights for part in parts])
        return cls(weights, by_row([part.shares for part in parts]), first.owners)
