"""Split-conformal thresholds.

A calibration row's score says how unsurprising its outcome was. A new row's region holds every
outcome that scores at least the k-th lowest of n such scores, k = floor((1 - level)(n + 1)).
If the rows are exchangeable it then holds the truth with probability at least ``level``,
averaged over rows, however wrong the model is. If a row is compared only with the calibration rows
of its own cell, which is a group, a class or both, that holds within each cell.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared.errors import DataWarning, InputError

_SLACK = 1 - 1e-6  # So that rounding keeps the outcomes that tie with the threshold.


@dataclass(frozen=True, eq=False)
class Conformity:
    """The scores that some rows' regions are calibrated by.

    Attributes:
        scores: ``[calibration rows, outputs]``, rising within each cell.
        cells: Theirs, in rising order.
        own: The cells of the rows in question, as ``[rows, classes or 1]``; None if all share one.
    """

    scores: Array
    cells: Array
    own: Array | None = None

    @classmethod
    def of(cls, scores: Array, cells: Array | None = None) -> Self:
        cells = np.zeros(len(scores), np.int64) if cells is None else cells
        columns = np.transpose(scores) if np.ndim(scores) > 1 else [np.asarray(scores)]
        return cls(np.transpose([x[np.lexsort((x, cells))] for x in columns]), np.sort(cells))

    def __len__(self) -> int:
        return len(self.scores)

    def agrees_with(self, other: "Conformity") -> bool:
        return np.array_equal(self.scores, other.scores) and np.array_equal(self.cells, other.cells)

    def take(self, rows: Array) -> Self:
        return self if self.own is None else replace(self, own=self.own[rows])

    def within(self, groups: Array) -> Self:
        """Give each row its group. A cell's number counts through one group's classes first."""
        own = np.zeros((1, 1), np.int64) if self.own is None else self.own
        return replace(self, own=groups[:, None] * own.shape[1] + own)

    def thresholds(self, level: float) -> Array:
        """Return the least score of an outcome in the region: 0 if the rows are too few to tell.

        The result broadcasts to ``[rows, outputs or classes]``.
        """
        own = np.zeros((1, 1), np.int64) if self.own is None else self.own
        start, stop = (np.searchsorted(self.cells, own, side) for side in ("left", "right"))
        count = stop - start
        rank = np.minimum(np.floor((1 - level) * (count + 1) + 1e-9).astype(np.int64), count)
        if self.own is not None and (lacking := int((rank == 0).any(axis=1).sum())):
            warnings.warn(
                f"for {lacking:,} of {len(own):,} rows, a group or class has under "
                f"{rows_needed(level)} calibration rows, so at level {level:g} its interval is "
                "unbounded, or its class is in every set; merge small groups, or add rows",
                DataWarning,
                stacklevel=4,
            )
        if not rank.any():
            return np.zeros(own.shape)
        outputs = np.arange(self.scores.shape[1])
        return np.where(rank > 0, self.scores[start + rank - 1, outputs] * _SLACK, 0.0)


def joined(parts: Sequence[Conformity | None]) -> Conformity | None:
    """Return the conformity of several distributions' rows, laid end to end."""
    first, given = parts[0], [part for part in parts if part is not None]
    if first is None and not given:
        return None
    if first is None or len(given) < len(parts) or not all(map(first.agrees_with, given)):
        raise InputError("these distributions differ in their conformal scores; keep them apart")
    own = [part.own for part in given if part.own is not None]
    return replace(first, own=np.concatenate(own) if own else None)


def rows_needed(level: float) -> int:
    """The fewest calibration rows that rule anything out."""
    return math.ceil(1 / (1 - level) - 1e-9) - 1
