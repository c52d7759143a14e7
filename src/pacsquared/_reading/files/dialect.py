"""Find how lines of text divide into cells, and divide them."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice
from typing import Literal

from pacsquared._reading.files.layout import Record, is_comment, is_value
from pacsquared._reading.files.options import SetAside
from pacsquared._reading.tallies import BadRowsError
from pacsquared._reading.values.dates import read_date
from pacsquared._reading.values.text import is_missing
from pacsquared.errors import InputError

# In order of preference: a comma turns up inside cells far more often than a tab does.
_CANDIDATES = ("\t", ";", "|", ",", "  ", " ")
_UNCLOSED = 'a quoted cell is not closed properly: close it, and write " inside it as ""'
_GAPS = {" ": r"[ \t]+", "  ": r"[ \t]{2,}|\t"}
_SUSPECT = re.compile(r'[\t;|"]|\S {2,}\S')


@dataclass(frozen=True)
class Dialect:
    """A separator (None for a single column), and how quotes inside a cell are written."""

    separator: str | None
    quotes: Literal["doubled", "backslash", "literal"] = "doubled"

    @property
    def spaced(self) -> bool:
        """Whether cells are set apart by spaces, so that an empty cell leaves no trace."""
        return self.separator in _GAPS

    def records(
        self,
        lines: Iterable[str],
        source: str,
        first_line: int = 1,
        set_aside: SetAside | None = None,
    ) -> Iterator[Record]:
        """Each row's cells, with the line on which it starts."""
        delimiter = self.separator or "\x1f"
        if self.spaced:
            gap, delimiter = re.compile(r'("[^"]*"|^# +)|' + _GAPS[delimiter]), "\t"
            lines = (gap.sub(lambda m: m[1] or "\t", line.strip()) + "\n" for line in lines)
        rest, again, taken = iter(lines), deque[str](), list[str]()

        def feed() -> Iterator[str]:
            while (text := again.popleft() if again else next(rest, None)) is not None:
                taken.append(text)
                yield text

        line = first_line
        while True:
            reader = csv.reader(
                feed(),
                delimiter=delimiter,
                quoting=csv.QUOTE_NONE if self.quotes == "literal" else csv.QUOTE_MINIMAL,
                escapechar="\\" if self.quotes == "backslash" else None,
                skipinitialspace=True,
                strict=True,
            )
            try:
                for cells in reader:
                    yield line, cells
                    line += len(taken)
                    taken.clear()
                return
            except csv.Error as error:
                problem = (
                    f"a cell has over {csv.field_size_limit():,} characters: shorten it, "
                    "or close the quote that opens there"
                    if "limit" in str(error)
                    else _UNCLOSED
                )
                if set_aside is None or line == first_line:
                    raise BadRowsError(f"{source}, line {line}: {problem}") from None
                set_aside((line, problem, [taken[0].rstrip("\r\n")]))
                again.extendleft(reversed(taken[1:]))  # The lines that the quote swallowed.
                line += 1
                taken.clear()


def detect_dialect(lines: Sequence[str], separator: str | None = None) -> Dialect:
    """The dialect that divides a file's first lines into the most regular and plausible table."""
    text = "".join(lines)
    scores, tabbed = {}, False
    for mark in [separator] if separator else [mark for mark in _CANDIDATES if mark in text]:
        dialects = [Dialect(mark)]
        if '\\"' in text and mark != "\\":
            dialects.append(Dialect(mark, "backslash"))
        if '"' in text and mark == "\t":
            dialects.append(Dialect(mark, "literal"))
        # Other ways of quoting are tried only where the standard one breaks.
        trials = [(dialect, *_try(dialect, lines)) for dialect in dialects]
        dialect, rows, sound = next((trial for trial in trials if trial[2]), trials[0])
        if not rows:  # nothing but separators
            return dialect
        widths = [len(row) for row in dropwhile(lambda row: len(row) == 1, rows)]
        if mark == "\t":
            tabbed = len(widths) > 1 and len(set(widths)) == 1
        if dialect.spaced and tabbed:  # spaces would only divide a title or a label as well
            continue
        scores[dialect] = _score(dialect, rows) * (1 if sound else 0.5)
    best = max(scores, key=scores.__getitem__, default=Dialect(None))
    if separator or (scores and scores[best] > 0 and not _is_one_column(best, lines)):
        return best
    return Dialect(None)


def _try(dialect: Dialect, lines: Sequence[str]) -> tuple[list[list[str]], bool]:
    """The rows that a dialect finds, and whether the quotes made sense under it."""
    rows, line, sound = [], 0, True
    try:
        for line, cells in dialect.records(lines, ""):  # noqa: B007
            rows.append(cells)
    except InputError:
        # The sample may end inside a quoted cell; if a quote closes it, all is well.
        try:
            list(dialect.records([*lines[max(line - 1, 0) :], '"'], ""))
        except InputError:
            sound = False
        if not sound or len(rows) < 2:
            loose, rest = Dialect(dialect.separator, "literal"), lines[line:]
            rows += [row for x in rest if len(x) < 100_000 for _, row in loose.records([x], "")]
    rows = [row for row in rows if "".join(row).strip()]
    return [row for row in rows if not is_comment(row)] or rows, sound


def _score(dialect: Dialect, rows: Sequence[Sequence[str]]) -> float:
    """The share of rows of the usual width, times the share of cells that look whole."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0.0
    width = max(widths, key=lambda width: (widths[width], width))
    start = next(i for i, row in enumerate(rows) if len(row) > 1)
    if (start > 0 or dialect.spaced) and 2 * widths.total() <= len(rows) - start:
        return 0.0  # a single column, with the mark in a few cells
    usual = [row for row in rows if len(row) == width]
    cells = list(islice((cell for row in usual for cell in row[:50]), 2000))
    regular = len(usual) / len(rows)
    tabular = regular == 1 and (width > 2 or any(" " in cell for cell in cells))
    if dialect.separator == " " and not tabular and not any(map(is_value, cells)):
        return 0.0  # a single column of phrases
    whole = sum(map(_wholeness, cells)) / len(cells)
    return regular * (0.05 + whole) * (0.9 if dialect.spaced and regular < 1 else 1)


def _wholeness(cell: str) -> float:
    if _SUSPECT.search(cell) or cell.endswith(","):
        return 0.0
    return 0.5 if "," in cell and not is_value(cell) else 1.0


def _is_one_column(best: Dialect, lines: Sequence[str]) -> bool:
    """Whether a lone name stands above values that only seem to divide, like 1,5 or 3 May 2024."""
    rows = _try(best, lines)[0]
    if best.separator not in (",", " "):
        return False
    body = [row[0] for row in _try(Dialect(None), lines)[0][1:]]
    if len(rows[0]) > 1:  # a name of several words, or several names
        test = read_date if len(rows[0]) == len(rows[-1]) else is_value
        return best.spaced and bool(body) and all(map(test, body))
    if body and (is_value(body[0]) or is_missing(body[0])):
        return sum(is_value(cell) or is_missing(cell) for cell in body) >= 0.8 * len(body)
    # Below a title, names would come first; "Room 12" below a name is a label.
    return best.spaced and any(map(is_value, next(row for row in rows if len(row) > 1)))
