"""Find the table among a file's first rows: titles above it, its header and its columns."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from pacsquared._reading.files.origin import Origin
from pacsquared._reading.limits import check_shape
from pacsquared._reading.messages import counted, listing, quote
from pacsquared._reading.table import check_names
from pacsquared._reading.values.amounts import read_amount
from pacsquared._reading.values.dates import read_date
from pacsquared._reading.values.numbers import read_number
from pacsquared._reading.values.text import fold, is_gap, tidy
from pacsquared.errors import InputError

Record = tuple[int, list[str]]  # a row's line number and its cells

_SEARCHED_ROWS = 100
_SEARCHED_COLUMNS = 100
_UNIT = re.compile(r"[$€£¥%‰°²³µ]|^(?:[kcm]?[gml]|[a-z]{1,3}/[a-z]{1,3}\d?|USD|EUR|GBP|years)$")
_COMMENT = re.compile(r"\s*(?:#(?:[\s#]|$)|```)")


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date."""
    return len(cell) <= 80 and _is_value(cell)


@lru_cache(maxsize=16384)
def _is_value(cell: str) -> bool:
    if not (number := read_number(cell)):
        return read_date(cell) is not None
    # "2020 sales", "2020*" and "08:00" are as often names as quantities.
    return not (number.unit.isalpha() or (number.flagged and 1800 < number.values[0] < 2100))


def is_comment(cells: Sequence[str]) -> bool:
    """Whether a row is a "# remark" or a code fence. A column called "#" is neither."""
    return bool(cells and _COMMENT.match(cells[0])) and (cells[0] != "#" or len(cells) == 1)


class Layout(NamedTuple):
    """Where the table lies in the rows of a file."""

    columns: dict[str, int]  # each name's position in a row
    width: int  # the cells that a complete row has
    first_line: int  # no data stands above it
    header: list[str] | None  # None too for one column, where a label may equal the name
    top: "_Top"


def find_layout(sample: Sequence[Record], origin: Origin) -> Layout:
    """Lay out a file from its first records."""
    source, options, unit = origin.source, origin.options, origin.unit
    rows = [row for row in sample if _filled(row[1])]
    if not rows:
        below = f" from {unit} {options.header_line} on" if options.header_line else ""
        raise InputError(f"{source} is empty{below}: pass a table with a header and some rows")
    check_shape(source, 0, max(len(cells) for _, cells in rows))
    top = _Top(rows[:_SEARCHED_ROWS])
    if options.header_line:
        start, has_header = 0, options.header is not False
    else:
        start, has_header = top.find_start(origin.spaced)
        has_header = has_header if options.header is None else options.header
    if start:
        origin.note(
            f"skipped {counted(start, unit)} above the table, starting "
            f"{quote(' '.join(rows[0][1]).strip())}; if that is wrong, pass --header-line"
        )
    line, cells = rows[start]
    body = rows[start + has_header :]
    origin.description["header"] = f"{unit} {line}" if has_header else "none"
    guessed = options.header is None and not options.header_line
    if guessed and has_header and top.is_data(cells):
        origin.note(f"{unit} {line} is read as column names; if it is data, pass --no-header")
    if guessed and not has_header:
        origin.note(
            f"{unit} {line} looks like data, so the columns are called x0, x1, ...; "
            "if it holds their names, pass --header"
        )
    used = {i for _, row in body for i, cell in enumerate(row) if cell.strip()}
    if not has_header:
        width = len(cells) if unit == "line" else max(used) + 1
        width -= width - 1 not in used  # a trailing separator
        return Layout({f"x{i}": i for i in range(width)}, width, line, None, top)

    if body and top.is_units(body[0][1]):
        origin.note(f"skipped {unit} {body[0][0]}, which looks like units, not data")
        line, body = body[0][0], body[1:]
    if extra := top.count_descriptions([row for _, row in body]):
        lines = listing([str(number) for number, _ in body[:extra]])
        origin.note(f"skipped {unit} {lines}, which seems to describe the columns, not to be data")
        line, body = body[extra - 1][0], body[extra:]
    names = [tidy(cell) for cell in cells]
    if is_comment(cells):  # as NumPy writes a header
        names[0] = names[0].lstrip("# ")
    if body and all(len(row) == len(names) + 1 and row[-1] for _, row in body):
        numbered = [row[0] for _, row in body] == [str(n + 1) for n in range(len(body))]
        if origin.spaced or (numbered and len(body) > 4):
            names.insert(0, "")  # as R and pandas print row names
    if unit == "row":
        names += [""] * (max(used, default=0) + 1 - len(names))
    nameless = [i for i, name in enumerate(names) if not name and i in used]
    if unexpected := [str(i + 1) for i in nameless if any(names[:i])]:
        origin.note(f"column {listing(unexpected)} has values but no name")
    for i in nameless:  # named as pandas names them, so that a file and its frame agree
        names[i] = f"Unnamed: {i}" + ".1" * (f"Unnamed: {i}" in cells)
    placed = [(name, i) for i, name in enumerate(names) if name]
    if not placed:
        raise InputError(f"{source}, {unit} {line} has no column names: pass --header-line")
    check_names([name for name, _ in placed], source)
    width = placed[-1][1] + 1
    return Layout(dict(placed), width, line + 1, cells if width > 1 else None, top)


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


class _Top:
    """The first rows of a file that are not blank, judged against the data below them."""

    def __init__(self, rows: Sequence[Record]) -> None:
        self.lines = [line for line, _ in rows]
        self.double_spaced = all(b > a + 1 for a, b in pairwise(self.lines))
        self.rows = [cells[:_SEARCHED_COLUMNS] for _, cells in rows]
        wide = [row for row in self.rows if _filled(row) > 1 and not is_comment(row)]
        body = wide if len(wide) > 1 or wide == self.rows[-1:] else self.rows
        body = body[len(body) // 2 :] if len(body) < 8 else body[len(body) // 4 :]
        self.width = sorted(map(_filled, body))[len(body) // 2]
        self.typed = []  # the columns of numbers or dates
        for i in range(max(map(len, body))):
            cells = [row[i] for row in body if i < len(row) and not is_gap(row[i])]
            if cells and 2 * sum(map(is_value, cells)) >= len(cells):
                self.typed.append(i)

    def words(self, row: Sequence[str]) -> list[str]:
        """The cells that hold a word where the data has numbers or dates."""
        return [cell for cell in self._measured(row) if not is_value(cell) and not is_gap(cell)]

    def is_data(self, row: Sequence[str]) -> bool:
        """Whether a row has values where the data has them, and no word in their place."""
        return any(map(is_value, self._measured(row))) and not self.words(row)

    def is_units(self, row: Sequence[str]) -> bool:
        """Whether a row has only short words such as "mm" or "(kg)" where the data has values."""
        words = self.words(row)
        if not words or any(map(is_value, row)) or max(map(len, words)) > 12:
            return False
        if any(amount and amount.side for amount in map(read_amount, words)):
            return False
        marked = all(word.strip()[0] in "([" or _UNIT.search(word) for word in words)
        return marked or (len(words) > 1 and (len(set(words)) > 1 or len(words[0]) < 4))

    def count_descriptions(self, body: Sequence[Sequence[str]]) -> int:
        """How many rows below the header hold a survey's questions and import codes."""
        for i, row in enumerate(body[:3]):
            if any(cell.startswith('{"ImportId":') for cell in row):
                return i + 1
        below = body[1:_SEARCHED_ROWS]
        if len(below) < 3 or any(map(is_value, row := body[0][:_SEARCHED_COLUMNS])):
            return 0
        # A question stands where answers are values or recur, and is longer than they are.
        questions = []
        for i, cell in enumerate(row):
            answers = [other[i] for other in below if i < len(other) and other[i].strip()]
            if cell.strip() and answers and (i in self.typed or 2 * len({*answers}) < len(answers)):
                if cell in answers or is_gap(cell) or read_amount(cell):
                    return 0
                questions += [cell] * (len(cell) > max(map(len, answers)) and " " in cell.strip())
        return int(len(set(questions)) > 2 or len(set(questions) & {*self.words(row)}) > 1)

    def find_start(self, spaced: bool) -> tuple[int, bool]:
        """The index of the table's first row, and whether that is a header."""
        rows = self.rows
        wide = [i for i, row in enumerate(rows) if self._is_wide(row) and not is_comment(row)]
        if not wide:
            return 0, not self.is_data(rows[0])
        start = wide[0]
        # Export details and group names stand above a fuller row of names, or apart from one.
        for i in wide[1:20]:
            above = [j for j in wide if start <= j < i]
            data = [j for j in above if self.is_data(rows[j])]
            spread = self.double_spaced or re.search("[\r\n]", "".join(rows[i - 1]))
            apart = self.lines[i] > self.lines[i - 1] + 1 and not spread
            fuller = _filled(rows[i]) > max(_filled(rows[j]) for j in above)
            named = len(self.words(rows[i])) >= max(len(self.typed) - 1, bool(self.typed))
            if not named or any(map(is_value, rows[i])) or self._recurs(i):
                continue
            # Spaces divide a title as they divide the table, so there its width says nothing.
            short = spaced or all(_filled(rows[j]) <= 2 for j in above)
            if self.typed:
                titled = spaced and not data and not self.is_units(rows[i])
                better = titled or (fuller and (short or not data))
            else:  # among labels, a number or a date marks a row as foreign to the table
                better = fuller and bool(rows[start][0])
                apart &= any(any(map(is_value, rows[j])) for j in above)
            if better or (apart and short and len(above) < 10):
                start = i
        first = rows[start]
        if not self.typed:
            return start, not self._recurs(start)
        if self.words(first) or self._is_numbered(start):
            return start, True
        if start and is_comment(rows[start - 1]):
            names = [cell for cell in rows[start - 1] if cell.strip("# ")]
            if len(names) == len(first):
                return start - 1, True
        # A sparse row above the first full one is data too, if its values or labels fit.
        while start and len(rows[start - 1]) == len(first):
            if not (self.is_data(rows[start - 1]) or self._recurs(start - 1)):
                break
            start -= 1
        before = rows[start - 1] if start else []
        if 1 < len(before) == _filled(before) and not is_comment(before):
            return start - 1, True  # too few names, which reading will report
        return start, False

    def is_prose(self, row: Sequence[str], width: int) -> bool:
        """Whether a row may be a title or a note: it has no values, and not the shape of data."""
        if any(map(is_value, self._measured(row))) or self._is_labelled(row):
            return False
        return _filled(row) == 1 < self.width or len(row) != width or self.is_header(row, 2)

    def is_header(self, row: Sequence[str], least: int) -> bool:
        """Whether a later row has a name of its own over each of `least` or more typed columns."""
        named = len(set(self.words(row))) == len(self._measured(row)) >= least and _filled(row) > 1
        return named and not any(map(is_value, row)) and not self._is_labelled(row)

    def is_new_title(self, row: Sequence[str], first_line: int) -> bool:
        """Whether a row above a repeated header starts a new table, rather than a new page."""
        titles = self.rows[: bisect_left(self.lines, first_line - 1)]
        mine, *old = (re.sub(r"[\W\d]", "", fold("".join(x))) for x in (row, *titles))
        return mine not in old and not mine.startswith("page") and not any(map(is_value, row))

    def _measured(self, row: Sequence[str]) -> list[str]:
        return [row[i] for i in self.typed if i < len(row)]

    def _is_labelled(self, row: Sequence[str]) -> bool:
        """Whether a row's first cell is a label that the data has twice."""
        alike = [other for other in self.rows if other[0] == row[0] and row[0].strip()]
        return sum(not self.typed or self.is_data(other) for other in alike) > 1

    def _is_wide(self, row: Sequence[str]) -> bool:
        # A title fills one cell, the first; a header may leave that one empty.
        count = _filled(row)
        return 2 * count > self.width or (2 * count == self.width and not row[0].strip())

    def _recurs(self, i: int) -> bool:
        """Whether half of a row's cells turn up again below it, as labels do and names do not."""
        row = self.rows[i]
        below = [other for other in self.rows[i + 1 :] if other != row or len(row) == 1]
        again = sum(
            any(fold(cell) == fold(other[j]) for other in below if j < len(other))
            for j, cell in enumerate(row)
            if cell.strip()
        )
        return 2 * again >= _filled(row)

    def _is_numbered(self, i: int) -> bool:
        """Whether a row names its columns 0, 1, 2 or by successive years, unlike the rows below."""

        def counts(row: Sequence[str]) -> bool:
            numbers = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 5]
            if len(numbers) < max(2, len(self.typed) - 1):
                return False
            first = numbers[0]
            usual = first == 0 or (first == 1 and len(numbers) > 3) or 1800 <= first <= 2100
            return usual and numbers == list(range(first, first + len(numbers)))

        below = self.rows[i + 1 :]
        return bool(below) and counts(self.rows[i]) and not any(map(counts, below))
