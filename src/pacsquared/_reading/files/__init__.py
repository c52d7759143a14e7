"""Read a table from a file as people really save it. The content decides the format."""

import io
import lzma
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from pacsquared._reading.files.delimited import read_delimited
from pacsquared._reading.files.options import ReadOptions
from pacsquared._reading.files.parquet import read_parquet
from pacsquared._reading.files.streams import BLOCK, Peeked
from pacsquared._reading.files.workbook import read_workbook
from pacsquared._reading.limits import CHUNK_CELLS, check_shape
from pacsquared._reading.messages import printable
from pacsquared._reading.table import Table
from pacsquared._storage import starts_model
from pacsquared.errors import InputError

__all__ = ["ReadOptions", "read_chunks", "read_table"]

_DETECT = ReadOptions()


def read_table(path: str | Path, options: ReadOptions = _DETECT) -> Table:
    """Read a whole file, or standard input for "-". A header alone gives a table of no rows."""
    parts, length = [], 0
    for part in _read_parts(path, options, None):
        length += len(part)
        check_shape(part.source, length, len(part.columns))
        parts.append(part)
    return _join(parts)


def read_chunks(
    path: str | Path, options: ReadOptions = _DETECT, rows: int = 50_000
) -> Iterator[Table]:
    """Read a file of any length in bounded memory, as tables of at most `rows` rows.

    There is always at least one table. Each notice comes with one of them only.
    """
    if rows < 1:
        raise InputError("a chunk needs at least one row: pass rows=1 or more")
    held: list[Table] = []
    for part in _read_parts(path, options, rows):
        room = min(rows, CHUNK_CELLS // len(part.columns)) - sum(map(len, held))
        # Parquet comes in chunks already, and a column's array type can differ between them.
        if held and (len(part) > room or part.description["format"] == "Parquet"):
            yield from _split(_join(held), rows)
            held = []
        held.append(part)
    yield from _split(_join(held), rows)


def _read_parts(path: str | Path, options: ReadOptions, rows: int | None) -> Iterator[Table]:
    piped = str(path) == "-"
    source = "standard input" if piped else printable(path)
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if piped else stack.enter_context(Path(path).open("rb"))
            raw = Peeked(file)
            if raw.head.startswith(b"PAR1\x15"):
                yield from read_parquet(_rewound(file, raw, stack), source, options, rows)
            elif raw.head.startswith(b"PK\x03\x04"):
                yield from read_workbook(_rewound(file, raw, stack), source, options)
            elif raw.head.startswith(b"\xd0\xcf\x11\xe0"):
                raise InputError(
                    f"{source} is an old or password-protected Excel file: save it as xlsx or CSV"
                )
            elif starts_model(raw.head):
                raise InputError(f"{source} is a model file: pass a table in CSV, Parquet or xlsx")
            else:
                yield from read_delimited(raw, source, options)
    except FileNotFoundError:
        raise InputError(f"{source} does not exist: check the path") from None
    except IsADirectoryError:
        raise InputError(f"{source} is a folder: pass a file in it") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"{source} cannot be read ({reason}): check the file") from None
        raise InputError(f"{source} is damaged or cut short: copy or compress it again") from None


def _rewound(file: IO[bytes], raw: Peeked, stack: ExitStack) -> IO[bytes]:
    """The file from its start, for formats that need to seek; a pipe is copied to disk."""
    if not file.seekable():
        file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        while block := raw.read(BLOCK):
            file.write(block)
    file.seek(0, io.SEEK_SET)
    return file


def _join(parts: Sequence[Table]) -> Table:
    last = parts[-1]
    if len(parts) == 1:
        return last
    return replace(
        last,
        columns={
            name: np.concatenate([part.columns[name] for part in parts]) for name in last.names
        },
        positions=np.concatenate([part.positions for part in parts]),
        notices=tuple(notice for part in parts for notice in part.notices),
    )


def _split(table: Table, rows: int) -> Iterator[Table]:
    yield table.take(slice(rows))
    for start in range(rows, len(table), rows):
        yield replace(table.take(slice(start, start + rows)), notices=())
