"""The flags for reading a table, which every command takes, and the reading itself."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from pacsquared.cli.terminal import note
from pacsquared.errors import InputError

if TYPE_CHECKING:
    from pacsquared._reading.table import Table


@Parameter(name="*", group=Group("Reading (detected unless given)", sort_key=9))
@dataclass(frozen=True, kw_only=True)
class Reading:
    """The fields of `ReadOptions`, repeated here because importing that class loads pandas.

    Parameters
    ----------
    separator
        One character, or comma, semicolon, tab, pipe, space or aligned.
    encoding
        The text encoding, such as utf-8, cp1251 or shift-jis.
    header
        Whether the table has a row of column names.
    header_line
        The line on which the table starts, counted from 1.
    decimal
        The decimal mark: a point or a comma.
    date_order
        The order in dates such as 01/02/2024.
    sheet
        A workbook's sheet: its name, or its number counted from 1.
    missing
        A code that means no value, such as -999. Repeat it for more. A fitted model remembers it.
    """

    separator: str | None = None
    encoding: str | None = None
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    header_line: int | None = None
    decimal: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    sheet: str | None = None
    missing: Annotated[
        tuple[str, ...], Parameter(allow_leading_hyphen=True, negative=(), show_default=False)
    ] = ()

    def table(self, path: str) -> "Table":
        """Read a whole table, and print its notices."""
        from pacsquared._reading.files import ReadOptions, read_table

        return _announced(read_table(path, ReadOptions(**asdict(self))))

    def chunks(self, path: str, rows: int, set_aside: Any = None) -> Iterator["Table"]:
        """Read a table at most `rows` rows at a time, and print its notices."""
        from pacsquared._reading.files import ReadOptions, read_chunks

        options = ReadOptions(**asdict(self), set_aside=set_aside)
        return map(_announced, read_chunks(path, options, rows))

    def parts(self, files: Sequence[str]) -> Iterator["Table"]:
        """Read files of the same columns in turn, some rows at a time."""
        from pacsquared._reading.messages import listing, quote
        from pacsquared._reading.spool import PART_ROWS

        first = None
        for part in (part for file in files for part in self.chunks(file, PART_ROWS)):
            first = part.take(slice(0)) if first is None else first
            if odd := sorted(set(part.names) ^ set(first.names)):
                raise InputError(
                    f"only one of {first.source} and {part.source} has "
                    f"{listing(list(map(quote, odd)))}: give all files the same columns"
                )
            yield replace(part, notices=())


def files_of(paths: Sequence[str]) -> list[str]:
    """A folder stands for its files, but for hidden ones and markers such as _SUCCESS."""
    found = []
    for path in paths:
        if not Path(path).is_dir():
            found.append(path)
        elif inside := sorted(str(x) for x in Path(path).iterdir() if x.name[0] not in "._"):
            found += inside
        else:
            raise InputError(f"the folder {path!r} has no files: pass a table")
    return found


DETECT = Reading()


def _announced(table: "Table") -> "Table":
    for notice in table.notices:
        note(notice)
    return table
