"""Output with one row for each row of a table of any length, as CSV or as Parquet."""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, nullcontext
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from pacsquared._arrays import Array
from pacsquared._reading.messages import counted
from pacsquared._reading.table import Table
from pacsquared._reading.tallies import Tally, withheld
from pacsquared._storage import atomic_write
from pacsquared.cli.lists import column_names
from pacsquared.cli.output import is_parquet, unique_names
from pacsquared.cli.spreadsheet import text_cell, write_rows
from pacsquared.cli.terminal import tell

# Networks compute in float32, so further digits would be noise.
_DIGITS = 7
_FLOAT64_DIGITS = 17


class Numbers(NamedTuple):
    """A column of numbers, and the sizes beside which they are to be read."""

    values: Array
    beside: Array | float = np.inf


Output = Numbers | list[str]


def write_table(
    out: str,
    chunks: Iterable[Table],
    carry: Sequence[str],
    header: list[str],
    columns: Callable[[Table], Sequence[Output]],
) -> None:
    """Write the carried columns of each chunk, and then what ``columns`` makes of it."""
    written, notices = 0, dict[str, Tally]()
    with ExitStack() as stack:
        file = stack.enter_context(
            nullcontext(sys.stdout.buffer) if out == "-" else atomic_write(out)
        )
        write = _Parquet(file, stack) if is_parquet(out) else _Csv(file)
        for chunk in chunks:
            carried = column_names(chunk, carry)
            with withheld(notices):
                write(unique_names(carried, header), chunk, carried, columns(chunk))
            written += len(chunk)
    for tally in notices.values():
        tally.announce()
    if out != "-":
        tell(f"Wrote {counted(written, 'row')} to {out}")


class _Csv:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._started = file, False

    def __call__(
        self, names: list[str], chunk: Table, carried: Sequence[str], own: Sequence[Output]
    ) -> None:
        if not self._started:
            write_rows(self._file, [map(text_cell, names)])
        self._started = True
        each = [*map(chunk.text, carried), *own]
        fields = [format_numbers(*x) if isinstance(x, Numbers) else map(text_cell, x) for x in each]
        write_rows(self._file, zip(*fields, strict=True))


class _Parquet:
    """Columns that are carried from Parquet keep their types. From text they stay text."""

    def __init__(self, file: BinaryIO, stack: ExitStack) -> None:
        self._file, self._stack = file, stack
        self._writer: Any = None

    def __call__(
        self, names: list[str], chunk: Table, carried: Sequence[str], own: Sequence[Output]
    ) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        def array(x: Output) -> Any:
            return pa.array(x.values) if isinstance(x, Numbers) else pa.array(x, pa.string())

        kept = (
            array(chunk.text(name)) if chunk.stored is None else chunk.stored(name, chunk.positions)
            for name in carried
        )
        table = pa.table([*kept, *map(array, own)], names)
        if self._writer is None:
            self._writer = self._stack.enter_context(pq.ParquetWriter(self._file, table.schema))
        self._writer.write_table(table)


def format_numbers(values: Array, sd: Array | float) -> list[str]:
    """Seven significant digits, and more for a value that is large, or large beside its sd."""
    with np.errstate(all="ignore"):
        magnitude = np.floor(np.log10(np.abs(values)))
        wanted = np.fmax(_DIGITS + np.fmax(0, magnitude - np.floor(np.log10(sd))), magnitude + 1)
    digits = np.minimum(wanted, _FLOAT64_DIGITS).astype(int)
    return [f"{x:.{n}g}" for x, n in zip(values.tolist(), digits.tolist(), strict=True)]
