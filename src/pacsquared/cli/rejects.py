"""What `predict --rejects` does: write the rows that cannot be predicted to a file of their own."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from pacsquared._reading.messages import counted
from pacsquared._reading.table import Table
from pacsquared._reading.tallies import BadRowsError, withheld
from pacsquared.cli.output import unique_names
from pacsquared.cli.reading import Reading
from pacsquared.cli.spreadsheet import text_cell, write_rows
from pacsquared.errors import DataWarning, InputError

Rejected = tuple[int, str, list[str]]  # A row's place, the reason, and its cells.


class Rejects:
    """Writes to ``file`` the rows that do not fit their header, or that ``check`` refuses."""

    def __init__(self, file: BinaryIO, check: Callable[[Table], object]) -> None:
        self._file, self._check = file, check
        self._waiting: list[Rejected] = []
        self._first, self.count = "", 0

    def others(self, reading: Reading, path: str, rows: int) -> Iterator[Table]:
        """Yield the rows that remain, in chunks."""
        kept = 0
        for index, chunk in enumerate(reading.chunks(path, rows, self._waiting.append)):
            if not index:
                own = [chunk.counted_in, "reason"]
                write_rows(self._file, [map(text_cell, own + unique_names(chunk.names, own)[:-2])])
            sound = self._sound(replace(chunk, strict=True))
            self._write(chunk, chunk.positions.max(initial=0))  # Reading runs ahead of the chunks.
            kept += len(sound)
            yield sound
        self._write(chunk, np.inf)
        if self.count and not kept:
            raise InputError(
                f"none of {counted(self.count, 'row')} can be predicted; {self._first}"
            )

    def _sound(self, table: Table) -> Table:
        while len(table):
            try:
                with withheld({}), warnings.catch_warnings(action="ignore", category=DataWarning):
                    self._check(table)
                break
            except BadRowsError as error:
                bad = table.take(rows := list(error.reasons))
                cells = map(list, zip(*map(bad.text, bad.names), strict=True))
                self._waiting += zip(
                    bad.positions.tolist(), error.reasons.values(), cells, strict=True
                )
                table = table.take(np.delete(np.arange(len(table)), rows))
        return table

    def _write(self, chunk: Table, last: float) -> None:
        ready = sorted(row for row in self._waiting if row[0] <= last)
        self._waiting[:] = (row for row in self._waiting if row[0] > last)
        if ready and not self.count:
            self._first = f"{chunk.source}, {chunk.counted_in} {ready[0][0]}: {ready[0][1]}"
        self.count += len(ready)
        width = len(chunk.names)
        rows = ([str(at), why, *cells, *[""] * (width - len(cells))] for at, why, cells in ready)
        write_rows(self._file, (map(text_cell, row) for row in rows))
