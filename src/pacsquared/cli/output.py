"""What --out and --report may name, and CSV with one row for each row of a table of any length."""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from pacsquared.cli.lists import column_names
from pacsquared.cli.spreadsheet import text_cell, write_rows
from pacsquared.cli.terminal import tell
from pacsquared.errors import InputError

if TYPE_CHECKING:
    from pacsquared._reading.table import Table

_NOT_CSV = (".xlsx", ".xls", ".parquet", ".json", ".tsv", ".gz", ".zip", ".p2")


def refuse_standard_output(out: str, example: str) -> None:
    """For commands that write a model, and print a summary."""
    if out in ("-", "/dev/stdout"):
        raise InputError(
            f"standard output is for the summary: give --out a file, such as {example}"
        )


def check_report_path(path: str | None, inputs: Iterable[str]) -> None:
    """Refuse a path for --report before any work is done."""
    from pacsquared._storage import check_writable

    if path in ("-", "/dev/stdout"):
        raise InputError("standard output is for the scores: give --report a file, like page.html")
    if path is not None:
        check_writable(path, inputs)


def check_output(out: str, inputs: Sequence[str]) -> None:
    from pacsquared._storage import check_not_input, check_writable

    if out == "-":
        check_not_input("/dev/stdout", inputs)
        return
    check_writable(out, inputs)
    if Path(out).suffix.lower() in _NOT_CSV:
        raise InputError(
            f"--out {out} names another format than this command writes: end it in .csv"
        )


def write_csv(
    out: str,
    chunks: Iterable["Table"],
    carry: Sequence[str],
    header: list[str],
    columns: Callable[["Table"], list[list[str]]],
) -> None:
    """Write the carried columns of each chunk, and then the fields that ``columns`` makes of it."""
    from pacsquared._reading.messages import counted
    from pacsquared._storage import atomic_write

    written = 0
    with nullcontext(sys.stdout.buffer) if out == "-" else atomic_write(out) as file:
        for index, chunk in enumerate(chunks):
            carried = column_names(chunk, carry)
            fields = [list(map(text_cell, chunk.text(name))) for name in carried] + columns(chunk)
            if index == 0:
                write_rows(file, [list(map(text_cell, unique_names(carried, header)))])
            write_rows(file, zip(*fields, strict=True))
            written += len(chunk)
    if out != "-":
        tell(f"Wrote {counted(written, 'row')} to {out}")


def unique_names(inputs: Sequence[str], own: list[str]) -> list[str]:
    """All the output's names. An input's column gives way to one of ours of the same name."""
    names: list[str] = []
    for name in inputs:
        while name in own or name in names:
            name = f"input_{name}"
        names.append(name)
    return names + own
