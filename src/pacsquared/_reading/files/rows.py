"""Gather a file's records into tables, setting aside rows that are not data."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice

import numpy as np

from pacsquared._reading.files.layout import Layout, Record, find_layout, is_comment, is_value
from pacsquared._reading.files.origin import Origin
from pacsquared._reading.messages import counted, listing
from pacsquared._reading.table import Table
from pacsquared._reading.tallies import BadRowsError
from pacsquared._reading.values.text import TEXT, fold, is_missing
from pacsquared.errors import InputError

_SAMPLE_ROWS = 1000
_BATCH_CELLS = 200_000  # held as Python strings at any one time
_FOOTER_ROWS = 20
_FREE_PADDING = 5_000_000  # cells; beyond it, short rows must not be nearly all padding
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|summe|gesamt|totale|totaal):?")
_NOTE = re.compile(r"©|\(c\) |copyright\b|\(?\d+ rows?\b")
_RULE = re.compile(r"(?=[-_=*~─═+:|\s]++$).*?([-_=*~─═])\1\1")


def gather(records: Iterator[Record], origin: Origin) -> Iterator[Table]:
    """Tables of a bounded size that together hold the data, and at least one."""
    options, sample, cells = origin.options, list[Record](), 0
    for record in records:
        if record[0] >= (options.header_line or 1) and "".join(record[1]).strip():
            cells += len(record[1])
        elif not sample:
            continue
        sample.append(record)
        if len(sample) >= _SAMPLE_ROWS or (cells > _BATCH_CELLS and len(sample) > 10):
            break
    layout = find_layout([row for row in sample if not _RULE.match(" ".join(row[1]))], origin)
    rows = _Screen(layout, origin).rows(chain(sample, records))
    size, conventions, more = max(20, _BATCH_CELLS // layout.width), None, True
    while more:
        more = len(batch := list(islice(rows, size))) == size
        grid = np.array([cells for _, cells in batch], dtype=TEXT).reshape(-1, layout.width)
        columns = {name: grid[:, i] for name, i in layout.columns.items()}
        if conventions is None:
            # A sheet's numbers are typed, so they say nothing about how its text is written.
            shown = islice(columns.values(), 200 if origin.unit == "line" else 0)
            evidence = [cells[:_SAMPLE_ROWS].copy() for cells in shown]
            conventions = options.conventions(origin.separator, evidence)
        lines = np.array([line for line, _ in batch], dtype=np.int64)
        yield Table(columns, origin.source, lines, origin.unit, conventions=conventions)


class _Screen:
    """Brings rows to the table's width, finds its end, and keeps count of those that were odd."""

    def __init__(self, layout: Layout, origin: Origin) -> None:
        self._layout, self._origin = layout, origin
        self._unnamed = sorted(set(range(layout.width)) - set(layout.columns.values()))
        self._padding = 0
        self._odd: dict[str, tuple[int, ...]] = {}  # how many rows, then the first lines
        # A total, a note or a title shows itself only by what follows, so the last rows wait here.
        self._held: deque[Record] = deque()
        self._apart: deque[int] = deque(maxlen=_FOOTER_ROWS)  # lines that follow a blank or a rule

    def rows(self, records: Iterator[Record]) -> Iterator[Record]:
        """The records that are data, each with exactly the table's width."""
        layout, origin, held = self._layout, self._origin, self._held
        width, header, top = layout.width, layout.header, layout.top
        most = min(200, max(_FOOTER_ROWS, _BATCH_CELLS // width))
        empty: list[int] = []  # rows of bare separators matter only if data follows them
        since = most  # rows since the last blank or rule
        for line, cells in dropwhile(lambda record: record[0] < layout.first_line, records):
            if len(cells) != width or not cells[0][-1:].isalnum() or cells[0][0] in "#`":
                if not "".join(cells).strip() and not (width == 1 and cells == [""]):
                    empty += [line] * (len(cells) > 1 and origin.unit == "line")
                    since = most if top.double_spaced else 0
                    continue
                rule = _RULE.match(" ".join(cells)) and (width > 1 or not is_missing(cells[0]))
                if rule or (is_comment(cells) and (len(cells) != width or not any(cells[1:]))):
                    self._note("a rule, skipped" if rule else "a comment, skipped", line)
                    since = 0 if rule else since
                    continue
            if not since:
                self._apart.append(line)
            since += 1
            new = 1 < since < 7 and self._has_new_header(since > 2) and any(map(is_value, cells))
            if new or cells == header:
                line, notes = held.pop()[0] if new else line, self._drop_footer()
                if new or (notes and top.is_new_title(notes[-1][1], layout.first_line)):
                    rest = counted(1 + new + sum(1 for _ in records), origin.unit)
                    origin.note(
                        f"skipped {rest} below the table, from {origin.unit} {line} on; "
                        f"if another table starts there, --header-line {line} reads that one"
                    )
                    break
                self._note("the header again, skipped", line)
                continue
            while empty:
                self._note("no values, skipped", empty.pop(0))
            held.append((line, cells))
            if len(held) > most:
                yield from self._fit(*held.popleft())
        self._drop_footer()
        yield from chain.from_iterable(self._fit(*record) for record in held)
        for what, (count, *lines) in self._odd.items():
            where = listing(list(map(str, lines)), count)
            origin.notices.append(f"{origin.source}, {origin.unit} {where}: {what}")

    def _has_new_header(self, titled: bool) -> bool:
        """Whether the last row holds names. With one typed column, only a title makes that sure."""
        top, held = self._layout.top, self._held
        named = len(held) > 2 and top.is_header(held[-1][1], 2 - titled)
        return named and (not titled or top.is_prose(held[-2][1], self._layout.width))

    def _fit(self, line: int, cells: list[str]) -> list[Record]:
        """The row at the table's width, unless it is set aside."""
        width, origin = self._layout.width, self._origin
        if len(cells) == width and not self._unnamed:
            return [(line, cells)]
        beyond = cells[width:] + [cells[i] for i in self._unnamed if i < len(cells)]
        if "".join(beyond).strip() or (origin.spaced and len(cells) < width):
            fault, remedy = "has a value in a column without a name", "name the column"
            if len(cells) != width and origin.unit != "row":
                fault = f"has {counted(len(cells), 'cell')} where {width} are expected"
                remedy = (
                    "put quotes round text that holds the separator, write NA in gaps, or pass "
                    "--separator or --header-line"
                )
            if origin.options.set_aside is None:
                raise BadRowsError(f"{origin.source}, {origin.unit} {line} {fault}: {remedy}")
            last = len(self._layout.columns) - 1  # What is left over stays in the last cell.
            own = [*(cells + [""] * last)[:last], (origin.separator or ",").join(cells[last:])]
            origin.options.set_aside((line, f"it {fault}", own))
            return []
        if len(cells) < width and origin.unit == "line":
            self._note("too few cells, so the last columns are read as missing", line)
            self._padding += width - len(cells)
            if self._padding > max(_FREE_PADDING, 0.9 * width * line):
                raise InputError(
                    f"{origin.source} has far fewer cells in its rows than its {width:,} columns: "
                    "pass --separator or --header-line"
                )
        return [(line, cells[:width] + [""] * (width - len(cells)))]

    def _drop_footer(self) -> list[Record]:
        """Take off the totals, notes and titles that end the rows so far, and return them."""
        end = len(rows := list(self._held))
        for i in range(end - 1, max(1, end - _FOOTER_ROWS) if self._layout.width > 1 else end, -1):
            line, cells = rows[i]
            footer = _is_footer(cells, rows[:i])
            if not footer and not self._layout.top.is_prose(cells, self._layout.width):
                break
            if line in self._apart or (footer and end == i + 1):
                end = i
        for line, _ in rows[end:]:
            self._note("a total or a note below the table, skipped", line)
            self._held.pop()
        return rows[end:]

    def _note(self, what: str, line: int) -> None:
        count, *lines = self._odd.get(what, [0])
        self._odd[what] = (count + 1, *lines, line)[:4]


def _is_footer(row: Sequence[str], rows: Sequence[Record]) -> bool:
    """Whether a row below these is a total or a note, even with nothing to set it apart."""
    first, *others = [i for i, cell in enumerate(row) if cell.strip()]
    label, above = row[first], [cells[first] for _, cells in rows if first < len(cells)]
    if is_value(label) or is_missing(label) or fold(label) in map(fold, above):
        return False
    if _TOTAL.fullmatch(fold(label)):
        return bool(others) and all(is_value(row[i]) or is_missing(row[i]) for i in others)
    if _NOTE.match(fold(label)):
        return len(row) > len(rows[0][1]) or not any(is_value(row[i]) for i in others)
    # A note is a phrase alone in its row, unlike anything above it.
    lone = not first and not others and " " in label.strip()
    return lone and (2 * sum(map(is_value, above)) > len(above) or ": " in label)
