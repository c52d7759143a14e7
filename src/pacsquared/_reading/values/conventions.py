"""Which decimal mark and which order of day and month a table is written in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pacsquared._reading.values.dates import Dates, read_dates
from pacsquared._reading.values.numbers import Numbers, read_numbers
from pacsquared._reading.values.text import Cells

Readings = Mapping[str, NDArray[np.float64]]


def readable(readings: Readings) -> NDArray[np.bool_]:
    """The rows that have a value under some convention."""
    return np.asarray(np.any([~np.isnan(values) for values in readings.values()], axis=0))


def best_fitting(readings: Readings) -> list[str]:
    """The conventions under which most cells have a value."""
    counts = {name: np.count_nonzero(~np.isnan(values)) for name, values in readings.items()}
    return [name for name, count in counts.items() if count == max(counts.values())]


def disputed(readings: Readings, among: Sequence[str]) -> NDArray[np.intp]:
    """The rows to which these conventions give different values."""
    values = [readings[name] for name in among]
    return np.flatnonzero(np.fmin.reduce(values) < np.fmax.reduce(values))


@dataclass(frozen=True, eq=False)
class Conventions:
    """What the user said about a file, and what its first rows show.

    Every chunk of a streamed file shares one of these, so that all are read alike.
    """

    decimal: str | None = None
    date_order: str | None = None
    separator: str | None = None
    sample: Sequence[Cells] = ()

    @cached_property
    def shown_decimal(self) -> str | None:
        """The decimal mark that the file's numeric columns agree on."""
        return self._agreed(read_numbers)

    @cached_property
    def shown_date_order(self) -> str | None:
        """The order that the file's date columns agree on."""
        return self._agreed(read_dates)

    def _agreed(self, read: Callable[[Cells], Numbers | Dates]) -> str | None:
        shown = set()
        for column in map(read, self.sample):
            best = best_fitting(column.readings)
            if len(best) == 1 and readable(column.readings).sum() > 0.8 * column.filled.sum():
                shown.add(best[0])
        return shown.pop() if len(shown) == 1 else None
