"""The groups within which coverage is guaranteed: each combination of some columns' values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.privacy import blurred
from pacsquared._reading.messages import quote
from pacsquared._reading.schema import Column
from pacsquared._storage.codec import Stored
from pacsquared.errors import InputError

_MOST_VALUES, _BANDS = 12, 5  # A number with more values is cut into bands of equal size.
_MOST_GROUPS = 10**12


@dataclass(frozen=True, eq=False)
class Grouping(Stored, kind="grouping"):
    """In each column, missing values are one group, and so are all rare and new labels together.

    Attributes:
        places: The columns' numbers among the features.
        edges: For each, the values at which a further group starts.
    """

    places: list[int]
    edges: list[Array]

    @classmethod
    def fit(cls, names: Sequence[str], columns: Sequence[Column], values: Sequence[Array]) -> Self:
        known = [None if column.is_wide else column.name for column in columns]
        if absent := [name for name in names if name not in known]:
            raise InputError(
                f"coverage is guaranteed within groups of a feature, and {quote(absent[0])} is "
                "not one; name another column, or keep that one as a category"
            )
        places = [known.index(name) for name in names]
        grouping = cls(places, [_edges(columns[j], values[j]) for j in places])
        if math.prod(grouping._sizes) > _MOST_GROUPS:
            raise InputError("these columns make far too many groups to cover; name fewer")
        return grouping

    def numbers(self, values: Sequence[Array]) -> Array:
        """Return the number of each parsed row's group."""
        parts = [
            np.where(
                np.isnan(values[j]), len(edges) + 1, np.searchsorted(edges, values[j], "right")
            )
            for j, edges in zip(self.places, self.edges, strict=True)
        ]
        return np.asarray(np.ravel_multi_index(parts, self._sizes))

    def name(self, number: int, columns: Sequence[Column]) -> str:
        parts = zip(self.places, self.edges, np.unravel_index(number, self._sizes), strict=True)
        return " and ".join(
            f"{quote(columns[j].name)} {_band(columns[j], edges, int(k))}" for j, edges, k in parts
        )

    @property
    def _sizes(self) -> list[int]:
        return [len(edges) + 2 for edges in self.edges]


def _edges(column: Column, values: Array) -> Array:
    if column.kind == "category":
        return np.arange(-1.0, len(column.levels))
    known = blurred(values[~np.isnan(values)])
    if len(points := np.unique(known)) > _MOST_VALUES:
        return np.unique(known[np.arange(1, _BANDS) * len(known) // _BANDS])
    return np.asarray(points[:-1] / 2 + points[1:] / 2)


def _band(column: Column, edges: Array, k: int) -> str:
    if column.kind == "category":
        return f"= {quote(column.levels[k - 2])}" if k > 1 else ("rare or new", "missing")[k]
    if k > len(edges):
        return "missing"
    if column.kind == "boolean" and len(edges):
        return ("= no", "= yes")[k]
    shown = [np.datetime64(int(x), "D") if column.kind == "date" else f"{x:.6g}" for x in edges]
    ends = [f"from {x}" for x in shown[k - 1 : k]] + [f"below {x}" for x in shown[k : k + 1]]
    return " to ".join(ends) or "present"
