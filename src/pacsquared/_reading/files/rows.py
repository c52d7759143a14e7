"""Gather a file's records into tables, setting aside rows that are not data."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from pacsquared._reading.files.layout import Layout, Record, find_layout, is_comment, is_value
from pacsquared._reading.files.options import ReadOptions
from pacsquared._reading.messages import counted, listing
from pacsquared._reading.table import Table
from pacsquared._reading.values.conventions import Conventions
from pacsquared._reading.values.text import TEXT, fold, is_missing
from pacsquared.errors import InputError

_SAMPLE_ROWS = 1000
_BATCH_CELLS = 200_000  # held as Python strings at any one time
_FOOTER_ROWS = 10
_FREE_PADDING = 5_000_000  # cells; beyond it, short rows must not be nearly all padding
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|summe|gesamt|totale|totaal):?")

_SHORT = "too few cells, so the last columns are read as missing"
_EMPTY = "no values, skipped"
_COMMENT = "a comment, skipped"
_HEADER = "the header again, skipped"
_FOOTER = "a total or a note below the table, skipped"


@dataclass(frozen=True)
class Origin:
    """What kind of file the records come from."""

    source: str
    unit: str  # what its rows are numbered in: "line" for text, "row" for a sheet
    separator: str | None = None
    spaced: bool = False


def gather(records: Iterator[Record], origin: Origin, options: ReadOptions) -> Iterator[Table]:
    """Tables of a bounded size that together hold the data, and at least one."""
    first_line = options.header_line or 1
    sample: list[Record] = []
    cells = 0
    for record in records:
        if record[0] >= first_line and "".join(record[1]).strip():
            cells += len(record[1])
        elif not sample:
            continue
        sample.append(record)
        if len(sample) >= _SAMPLE_ROWS or (cells > _BATCH_CELLS and len(sample) > 10):
            break
    layout = find_layout(sample, options, origin.source, origin.unit, origin.spaced)
    screen = _Screen(layout, origin)
    rows = screen.rows(chain((row for row in sample if row[0] >= layout.first_line), records))
    size = max(2 * _FOOTER_ROWS, _BATCH_CELLS // layout.width)
    header = f"{origin.unit} {layout.header[0]}" if layout.header else "none"
    notices, conventions = layout.notices, None
    batch = list(islice(rows, size))
    while True:
        ahead = list(islice(rows, size))
        if last := len(ahead) < size:
            batch = screen.without_footer(batch + ahead)
            notices += screen.notices()
        grid = np.array([cells for _, cells in batch], dtype=TEXT).reshape(-1, layout.width)
        columns = {name: grid[:, i] for name, i in layout.columns.items()}
        if conventions is None:
            # A sheet's numbers are typed, so they say nothing about how its text is written.
            shown = islice(columns.values(), 200 if origin.unit == "line" else 0)
            evidence = [cells[:_SAMPLE_ROWS].copy() for cells in shown]
            conventions = Conventions(
                options.decimal, options.date_order, origin.separator, evidence
            )
        lines = np.array([line for line, _ in batch], dtype=np.int64)
        yield Table(
            columns, origin.source, lines, origin.unit, notices, {"header": header}, conventions
        )
        if last:
            return
        batch, notices = ahead, ()


class _Screen:
    """Brings rows to the table's width, and keeps count of those that were odd."""

    def __init__(self, layout: Layout, origin: Origin) -> None:
        self._layout = layout
        self._origin = origin
        self._unnamed = sorted(set(range(layout.width)) - set(layout.columns.values()))
        self._padding = 0
        self._examples: dict[str, list[int]] = defaultdict(list)
        self._counts: dict[str, int] = defaultdict(int)

    def rows(self, records: Iterator[Record]) -> Iterator[Record]:
        """The records that are data, each with exactly the table's width."""
        width = self._layout.width
        header = self._layout.header[1] if self._layout.header and width > 1 else None
        gaps, gap_line = 0, 0  # rows of bare separators matter only if data follows them
        for record in records:
            line, cells = record
            plain = len(cells) == width and cells[0][:1] not in "#`" and not self._unnamed
            if not plain:
                if not "".join(cells).strip() and not (width == 1 and cells == [""]):
                    if len(cells) > 1 and self._origin.unit == "line":
                        gaps, gap_line = gaps + 1, gap_line if gaps else line
                    continue
                if is_comment(cells) and (len(cells) != width or not any(cells[1:])):
                    self._note(_COMMENT, line)
                    continue
            if cells == header:
                self._note(_HEADER, line)
                continue
            if gaps:
                self._note(_EMPTY, gap_line, gaps)
                gaps = 0
            yield record if plain else (line, self._fit(line, cells))

    def _fit(self, line: int, cells: list[str]) -> list[str]:
        width, origin = self._layout.width, self._origin
        beyond = cells[width:] + [cells[i] for i in self._unnamed if i < len(cells)]
        if "".join(beyond).strip() or (origin.spaced and len(cells) < width):
            if len(cells) == width or origin.unit == "row":
                problem = "a value in a column without a name: name the column"
            else:
                problem = (
                    f"{counted(len(cells), 'cell')} where {width} are expected: put quotes round "
                    "text that holds the separator, write NA in gaps, "
                    "or pass --separator or --header-line"
                )
            raise InputError(f"{origin.source}, {origin.unit} {line} has {problem}")
        if len(cells) < width and origin.unit == "line":
            self._note(_SHORT, line)
            self._padding += width - len(cells)
            if self._padding > max(_FREE_PADDING, 0.9 * width * line):
                raise InputError(
                    f"{origin.source} has far fewer cells in its rows than its {width:,} columns: "
                    "pass --separator or --header-line"
                )
        return cells[:width] + [""] * (width - len(cells))

    def without_footer(self, batch: list[Record]) -> list[Record]:
        """The last batch, less any totals and notes at its end."""
        end = len(batch)
        while end > max(2, len(batch) - _FOOTER_ROWS) and _is_footer(batch[:end]):
            end -= 1
        for line, _ in batch[end:]:
            self._note(_FOOTER, line)
            if line in self._examples[_SHORT]:
                self._examples[_SHORT].remove(line)
                self._counts[_SHORT] -= 1
        return batch[:end]

    def _note(self, what: str, line: int, count: int = 1) -> None:
        self._counts[what] += count
        if len(self._examples[what]) < 3:
            self._examples[what].append(line)

    def notices(self) -> tuple[str, ...]:
        """One message for each kind of odd row."""
        source, unit = self._origin.source, self._origin.unit
        return tuple(
            f"{source}, {unit} {listing(list(map(str, lines)), self._counts[what])}: {what}"
            for what, lines in self._examples.items()
            if lines
        )


def _is_footer(batch: Sequence[Record]) -> bool:
    """Whether the last row is a total or a note, rather than data."""
    row = batch[-1][1]
    filled = [i for i, cell in enumerate(row) if cell.strip()]
    if not filled or len(row) == 1:
        return False
    label = row[filled[0]]
    above = [cells[filled[0]] for _, cells in batch[-200:-1]]
    if is_value(label) or is_missing(label) or fold(label) in map(fold, above):
        return False
    if _TOTAL.fullmatch(fold(label)):
        return len(filled) > 1 and all(is_value(row[i]) or is_missing(row[i]) for i in filled[1:])
    # A note is a phrase alone in its row, unlike anything above it.
    lone = filled == [0] and " " in label.strip()
    among_values = 2 * sum(map(is_value, above)) > len(above)
    return lone and (among_values or ": " in label)
