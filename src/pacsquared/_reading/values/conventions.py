"""Which decimal mark, order of day and month, and missing codes a table is written with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pacsquared._reading.values.dates import read_dates
from pacsquared._reading.values.numbers import read_numbers
from pacsquared._reading.values.readings import Readings
from pacsquared._reading.values.text import Cells


@dataclass(frozen=True, eq=False)
class Conventions:
    """What the user said about a file, and what its first rows show. All its chunks share one."""

    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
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

    def _agreed(self, read: Callable[[Cells], Readings]) -> str | None:
        typed = (x for x in map(read, self.sample) if x.readable.sum() > 0.8 * x.filled.sum())
        shown = {best[0] for column in typed if len(best := column.best_fitting()) == 1}
        return shown.pop() if len(shown) == 1 else None
