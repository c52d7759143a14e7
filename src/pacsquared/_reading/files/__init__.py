"""Read a table from a file as people really save it. The content decides the format."""

import bz2
import gzip
import lzma
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from pacsquared._reading.files.delimited import read_delimited
from pacsquared._reading.files.options import ReadOptions
from pacsquared._reading.files.origin import Origin
from pacsquared._reading.files.parquet import read_parquet
from pacsquared._reading.files.streams import BLOCK, text_lines
from pacsquared._reading.frames import as_cells
from pacsquared._reading.limits import CHUNK_CELLS, check_expansion, check_shape
from pacsquared._reading.messages import printable
from pacsquared._reading.table import Table
from pacsquared._reading.values.text import Cells
from pacsquared._storage import starts_model
from pacsquared.errors import InputError

__all__ = ["ReadOptions", "join_tables", "read_chunks", "read_table"]

_DETECT = ReadOptions()
_COMPRESSIONS: dict[str, Any] = {"gzip": gzip, "bzip2": bz2, "xz": lzma}
_SIGNATURES = re.compile(
    rb"(?P<Parquet>PAR1\x15)|(?P<xlsx>PK\x03\x04)|(?P<xls>\xd0\xcf\x11\xe0)"
    rb"|(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh\d1AY&SY)|(?P<xz>\xfd7zXZ)"
)


def read_table(path: str | Path, options: ReadOptions = _DETECT) -> Table:
    """Read a whole file, or standard input for "-". A header alone gives a table of no rows."""
    return join_tables(_read_parts(path, options, None))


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
        if held and (len(part) > max(room, 0) or part.description["format"] == "Parquet"):
            yield from _split(_join(held), rows)
            held = []
        held.append(part)
    yield from _split(_join(held), rows)


def _read_parts(path: str | Path, options: ReadOptions, rows: int | None) -> Iterator[Table]:
    piped = str(path) == "-"
    source = "standard input" if piped else printable(path)
    origin = Origin(source, options)
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if piped else stack.enter_context(Path(path).open("rb"))
            for table in _read_file(file, origin, rows, stack):
                notices, origin.notices = tuple(origin.notices), []
                yield replace(table, notices=notices, description=dict(origin.description))
    except FileNotFoundError:
        raise InputError(f"{source} does not exist: check the path") from None
    except IsADirectoryError:
        raise InputError(f"{source} is a folder: pass a file in it") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"{source} cannot be read ({reason}): check the file") from None
        raise InputError(f"{source} is damaged or cut short: copy or compress it again") from None


def _read_file(
    file: IO[bytes], origin: Origin, rows: int | None, stack: ExitStack
) -> Iterator[Table]:
    head, source = file.read(BLOCK), origin.source
    if starts_model(head):
        raise InputError(f"{source} is a model file: pass a table in CSV, Parquet or xlsx")
    if signature := _SIGNATURES.match(head):
        kind = origin.description["format"] = str(signature.lastgroup)
        if kind == "xls":
            raise InputError(f"{source} is an old or encrypted Excel file: save it as xlsx or CSV")
        if not file.seekable():  # These formats need to seek, so a pipe is copied to disk.
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            file.write(head)
            shutil.copyfileobj(pipe, file)
        size = file.seek(0, 2)
        file.seek(0)
        if kind == "Parquet":
            return read_parquet(file, origin, rows)
        if kind == "xlsx":
            from pacsquared._reading.files.workbook import read_workbook  # slow to import

            return read_workbook(file, origin)
        # Unpacking is far quicker than parsing, so the whole size is checked first.
        file = stack.enter_context(_COMPRESSIONS[kind].open(file))
        check_expansion(source, size, file.seek)
        file.seek(0)
        head, origin.description["format"] = file.read(BLOCK), f"text, {kind}"
    return read_delimited(text_lines(head, file, origin), origin)


def join_tables(tables: Iterable[Table]) -> Table:
    """Lay tables of the same columns end to end. If they are of several files, rows say which."""
    parts, length = [], 0
    for part in tables:
        check_shape(part.source, length := length + len(part), len(part.columns))
        parts.append(part)
    return _join([part for part in parts if len(part) or part.notices] or parts[:1])


def _join(parts: Sequence[Table]) -> Table:
    if len(parts) == 1:
        return parts[0]
    if len(sources := {part.source for part in parts}) > 1:
        source = f"the {len(sources):,} files"
        places = (np.array([f"{i} of {x.source}" for i in x.positions], object) for x in parts)
        parts = [
            replace(x, source=source, positions=own) for x, own in zip(parts, places, strict=True)
        ]
    columns = {name: _joined_cells(parts, name) for name in parts[0].names}
    positions = np.concatenate([part.positions for part in parts])
    notices = tuple(notice for part in parts for notice in part.notices)
    return replace(parts[-1], columns=columns, positions=positions, notices=notices)


def _joined_cells(parts: Sequence[Table], name: str) -> Cells:
    """A column's type may differ between parts, as where one has only empty cells."""
    each = [part.columns[name] for part in parts]
    if len(kinds := {cells.dtype.kind for cells in each}) == 1 or kinds <= set("fiu"):
        joined = np.concatenate(each)
        return (
            joined.view(each[0].dtype)
            if kinds == {"M"} and joined.dtype == each[0].dtype
            else joined
        )
    typed = [
        pd.Series(x.astype(object)).replace("", None) if x.dtype.kind == "T" else pd.Series(x)
        for x in each
    ]
    return as_cells(pd.concat([x.astype(object) for x in typed]), parts[0].source, name)


def _split(table: Table, rows: int) -> Iterator[Table]:
    yield table.take(slice(rows))
    for start in range(rows, len(table), rows):
        yield replace(table.take(slice(start, start + rows)), notices=())
