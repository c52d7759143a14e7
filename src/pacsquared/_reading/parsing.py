"""Read one column of a table as numbers, dates or truth values.

Where cells can be read in two ways (1.234, 01/02/2024), the first of these decides: the user's
flag, the column's other cells, the file's other columns, what was stored at training. If none
does, reading stops. No function here warns: they report, and `Column` speaks.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pacsquared._reading.messages import quote
from pacsquared._reading.table import Table
from pacsquared._reading.values.conventions import best_fitting, disputed
from pacsquared._reading.values.dates import Dates
from pacsquared._reading.values.numbers import Numbers
from pacsquared._reading.values.text import TRUTH, Cells, distinct, fold, is_missing
from pacsquared.errors import InputError

_MARK_NAMES = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class Style:
    """How a column of text was written. An empty field was not seen."""

    decimal: str = ""
    thousands: str = ""
    unit: str = ""
    date_order: str = ""
    strays: tuple[str, ...] = ()  # words such as "unknown" that stood among the values


@dataclass(frozen=True)
class Parsed:
    """A column's values, NaN where a cell is empty or unreadable."""

    values: NDArray[np.float64]
    filled: NDArray[np.bool_]
    style: Style = field(default_factory=Style)
    presumed: str = ""  # a message, if custom rather than evidence settled the style
    notes: tuple[str, ...] = ()

    @property
    def strays(self) -> NDArray[np.intp]:
        """The rows that hold something unreadable."""
        return np.flatnonzero(self.filled & np.isnan(self.values))


def parse_truth(cells: Cells) -> Parsed:
    """Read yes and no, in any usual spelling, as 1 and 0."""
    texts, codes = distinct(cells)
    words = TRUTH | {"0": 0.0, "1": 1.0, "0.0": 0.0, "1.0": 1.0}
    values = np.array([words.get(fold(text), np.nan) for text in texts], dtype=np.float64)
    filled = np.array([not is_missing(text) for text in texts], dtype=bool)
    return Parsed(values[codes], filled[codes])


def parse_numbers(table: Table, name: str, numbers: Numbers, stored: Style | None) -> Parsed:
    """Settle the decimal mark and the unit. `stored` is None at training."""
    mark, presumed = _settle_decimal(table, name, numbers, stored)
    point, comma = numbers.readings["."], numbers.readings[","]
    notes = []
    if mark:
        values = numbers.readings[mark]
    else:  # no cell is in doubt, so each is read in the one way it can be
        values = np.where(np.isnan(point), comma, point)
        proofs = _proofs(numbers)
        if len(proofs) == 2:
            rare = min(proofs, key=lambda mark: len(proofs[mark]))
            notes.append(
                f"{_cell(table, name, proofs[rare][0])} is read with a decimal "
                f"{_MARK_NAMES[rare]}, unlike other cells there"
            )

    unit = common_unit(numbers)
    if stored is not None:
        if stored.unit == "%" and not unit and not np.isnan(values).all():
            notes.append(percent_note(table, name))
        elif unit and not stored.unit:
            notes.append(
                f"{table.source}: column {quote(name)} had no unit at training, "
                f"so its {quote(unit)} is ignored and the numbers are read as they stand"
            )
        unit = stored.unit or unit
    if numbers.units is not None:
        values = np.where((numbers.units == unit) | (numbers.units == ""), values, np.nan)
    decimal = mark if numbers.marks else ""
    thousands = numbers.marks.replace(decimal, "") if decimal else ""
    return Parsed(values, numbers.filled, Style(decimal, thousands, unit), presumed, tuple(notes))


def _proofs(numbers: Numbers) -> dict[str, NDArray[np.intp]]:
    """For each decimal mark that some cells need, those rows."""
    point, comma = np.isnan(numbers.readings["."]), np.isnan(numbers.readings[","])
    rows = {".": np.flatnonzero(comma & ~point), ",": np.flatnonzero(point & ~comma)}
    return {mark: rows[mark] for mark in rows if len(rows[mark])}


def _settle_decimal(
    table: Table, name: str, numbers: Numbers, stored: Style | None
) -> tuple[str, str]:
    """The decimal mark ("" if none is needed), and a message if the grounds for it are thin."""
    if table.conventions.decimal:
        return table.conventions.decimal, ""
    proofs = _proofs(numbers)
    doubtful = disputed(numbers.readings, ".,")
    mark = next(iter(proofs)) if len(proofs) == 1 else None
    if not len(doubtful):
        return mark or "", ""
    row = doubtful[0]
    if proofs:
        # One mistyped "1,5" must not quietly multiply a column of "1.234" by a thousand.
        thin = mark == "," and 10 * len(proofs[","]) < len(doubtful)
    else:
        thin = table.conventions.shown_decimal is None
        mark = table.conventions.shown_decimal or _presumed_mark(table, name, row, stored)
    if mark is None:
        point, comma = (numbers.readings[mark][row] for mark in ".,")
        raise InputError(
            f"{_cell(table, name, row)} could be {point:g} or {comma:g}: "
            "pass --decimal . or --decimal , or write the column without thousands marks"
        )
    known = stored is not None and stored.decimal == mark and stored.thousands
    if not thin or known or mark in table.cells(name)[row]:
        return mark, ""
    other = "," if mark == "." else "."
    return mark, (
        f"{_cell(table, name, row)} is read as {numbers.readings[mark][row]:g}; "
        f"if its {_MARK_NAMES[other]} is decimal, pass --decimal {other}"
    )


def percent_note(table: Table, name: str) -> str:
    """What to say when a column that had percent signs at training comes without them."""
    return (
        f"{table.source}: column {quote(name)} had percent signs at training, "
        "so 12 is read as 12%, and 0.12 as 0.12%"
    )


def common_unit(numbers: Numbers) -> str:
    """The unit that most numbers in a column carry: "" for none.

    A sign such as $ or % counts even if few cells have it; a word after a few is a stray.
    """
    if numbers.units is None:
        return ""
    read = ~(np.isnan(numbers.readings["."]) & np.isnan(numbers.readings[","]))
    counts = Counter(numbers.units[read].tolist())
    signs = [unit for unit in counts if unit and unit != "%" and not unit[-1].isalnum()]
    return str(max(sorted(signs or counts, reverse=True), key=counts.__getitem__))


def _presumed_mark(table: Table, name: str, row: int, stored: Style | None) -> str | None:
    """The decimal mark when the file itself proves nothing, if custom and training agree on one."""
    written = "," if "," in table.cells(name)[row] else "."
    separator = table.conventions.separator
    customary = "." if separator == "," or (written == "." and separator != ";") else None
    if stored is None or not stored.decimal:
        return customary
    if customary:
        return customary if customary == stored.decimal else None
    return stored.decimal if written in (stored.decimal, stored.thousands) else None


def parse_dates(table: Table, name: str, dates: Dates, stored: Style | None) -> Parsed:
    """Settle the order of day, month and year. `stored` is None at training."""
    fitting = best_fitting(dates.readings)
    order = table.conventions.date_order
    presumed = ""
    if order is None and len(doubtful := disputed(dates.readings, fitting)):
        known = (table.conventions.shown_date_order, stored.date_order if stored else None)
        order = next((order for order in known if order in fitting), None)
        year_last = [order for order in fitting if order != "ymd"]
        if order is None and len(clashes := disputed(dates.readings, year_last)):
            raise InputError(
                f"{_cell(table, name, int(clashes[0]))} could have the day or the month first: "
                "pass --date-order dmy or --date-order mdy, or write dates as 2024-12-31"
            )
        if order is None:
            order = year_last[0]
            presumed = (
                f"{_cell(table, name, int(doubtful[0]))} is read with the year last; "
                "if it comes first, pass --date-order ymd"
            )
    seen = order or (fitting[0] if len(fitting) == 1 else "")
    values = dates.readings[order or fitting[0]]
    return Parsed(values, dates.filled, Style(date_order=seen), presumed)


def _cell(table: Table, name: str, row: int) -> str:
    return f"{table.where(row)}: {quote(table.cells(name)[row])} in column {quote(name)}"
