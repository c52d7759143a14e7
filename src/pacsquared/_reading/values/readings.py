"""A column of text, read under each of the conventions that it could be written in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pacsquared._reading.values.text import Cells, distinct, is_missing


class Reading(NamedTuple):
    """One cell."""

    values: tuple[float, ...]  # under each convention; NaN where it cannot be read so
    unit: str = ""
    marks: str = ""  # which of "." and "," a number holds
    flagged: bool = False  # whether a footnote mark was taken off
    side: int = 0  # -1 for a bound such as <5, and 1 for >5
    offset: float = np.nan  # how far a time's zone is ahead of UTC, in days


@dataclass(frozen=True)
class Readings:
    """A column, row by row."""

    values: dict[str, Cells]  # by convention; NaN where unreadable
    filled: Cells
    flagged: Cells
    sides: Cells = field(default_factory=lambda: np.array(0))
    offsets: Cells = field(default_factory=lambda: np.array(np.nan))
    marks: str = ""
    units: Cells | None = None  # "" for a bare number; None if all are bare
    unit: str = ""  # the one to which all have been brought
    note: str = ""  # a message about that
    notation: str = ""

    @property
    def readable(self) -> Cells:
        """Which rows have a value under some convention."""
        return np.asarray(~np.isnan(list(self.values.values())).all(axis=0))

    def best_fitting(self) -> list[str]:
        """The conventions under which most cells have a value."""
        gaps = {name: np.count_nonzero(np.isnan(values)) for name, values in self.values.items()}
        return [name for name, count in gaps.items() if count == min(gaps.values())]

    def disputed(self, among: Sequence[str]) -> Cells:
        """The rows to which these conventions give different values."""
        values = [self.values[name] for name in among]
        return np.flatnonzero(np.fmin.reduce(values) < np.fmax.reduce(values))


def read_each(cells: Cells, read: Callable[[str], Reading | None], ways: Sequence[str]) -> Readings:
    """Read each different text once. `ways` names the conventions that `read` tries."""
    texts, codes = distinct(cells)
    nothing = Reading((np.nan,) * len(ways))
    found = [read(text) or nothing for text in texts]
    filled = [x is not nothing or not is_missing(t) for t, x in zip(texts, found, strict=True)]
    values = np.array([x.values for x in found], dtype=np.float64).reshape(-1, len(ways))[codes]
    units = np.array([x.unit for x in found], dtype=object)
    return Readings(
        dict(zip(ways, values.T, strict=True)),
        np.array(filled, dtype=bool)[codes],
        np.array([x.flagged for x in found], dtype=bool)[codes],
        np.array([x.side for x in found], dtype=np.int8)[codes],
        np.array([x.offset for x in found], dtype=float)[codes],
        "".join(mark for mark in ".," if any(mark in x.marks for x in found)),
        units[codes] if any(units) else None,
    )
