"""Read one column of a table as numbers or truth values, and settle its order of dates.

Where cells can be read in two ways (1.234, 01/02/2024), the first of these decides: the user's
flag, the column's other cells, the file's other columns, what was stored at training. If none
does, reading stops. No function here warns: they report, and `Column` speaks.
"""

from dataclasses import dataclass, field

import numpy as np

from pacsquared._reading.messages import quote
from pacsquared._reading.style import Style
from pacsquared._reading.table import Table
from pacsquared._reading.tallies import BadRowsError
from pacsquared._reading.values.readings import Reading, Readings, read_each
from pacsquared._reading.values.text import TRUTH_PAIRS, Cells, fold

_PAIRS = (*TRUTH_PAIRS, ("0", "1"), ("0.0", "1.0"))
_TRUTH = {word: Reading((value,)) for pair in _PAIRS for value, word in enumerate(pair)}
_MARK_NAMES = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class Parsed:
    """A column's values, NaN where a cell is empty or unreadable."""

    values: Cells
    filled: Cells
    style: Style = field(default_factory=Style)
    presumed: str = ""  # a message, if custom rather than evidence settled the style
    notes: tuple[str, ...] = ()

    @property
    def strays(self) -> Cells:
        """The rows that hold something unreadable."""
        return np.flatnonzero(self.filled & np.isnan(self.values))


def parse_truth(cells: Cells) -> Parsed:
    """Read yes and no, in any usual spelling, as 1 and 0."""
    truth = read_each(cells, lambda text: _TRUTH.get(fold(text)), ["any"])
    return Parsed(truth.values["any"], truth.filled)


def parse_numbers(table: Table, name: str, numbers: Readings, stored: Style | None) -> Parsed:
    """Settle the decimal mark. `stored` is None at training."""
    point, comma = np.isnan(numbers.values["."]), np.isnan(numbers.values[","])
    needing = {".": np.flatnonzero(comma & ~point), ",": np.flatnonzero(point & ~comma)}
    proofs = {mark: rows for mark, rows in needing.items() if len(rows)}
    mark, presumed = _settle_decimal(table, name, numbers, proofs, stored)
    # With no mark, no cell is in doubt, so each is read in the one way it can be.
    values, note = numbers.values[mark] if mark else np.fmin(*numbers.values.values()), ""
    if not mark and len(proofs) == 2:
        rare = min(proofs, key=lambda mark: len(proofs[mark]))
        odd = table.show(name, proofs[rare][0])
        note = f"{odd} is read with a decimal {_MARK_NAMES[rare]}, unlike other cells there"
    decimal = mark if numbers.marks else ""
    thousands = numbers.marks.replace(decimal, "") if decimal else ""
    style = Style(decimal, thousands, numbers.unit, notation=numbers.notation)
    return Parsed(values, numbers.filled, style, presumed, (note, numbers.note))


def _settle_decimal(
    table: Table, name: str, numbers: Readings, proofs: dict[str, Cells], stored: Style | None
) -> tuple[str, str]:
    """The decimal mark ("" if none is needed), and a message if the grounds for it are thin."""
    if table.conventions.decimal:
        return table.conventions.decimal, ""
    doubtful = numbers.disputed(".,")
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
        point, comma = (numbers.values[mark][row] for mark in ".,")
        remedy = "pass --decimal . or --decimal , or write the column without thousands marks"
        message = f"{table.show(name, row)} could be {point:g} or {comma:g}: {remedy}"
        raise _ambiguous(message, name, doubtful, f"could have either decimal mark: {remedy}")
    known = stored is not None and stored.decimal == mark and stored.thousands
    if not thin or known or mark in table.cells(name)[row]:
        return mark, ""
    other = "," if mark == "." else "."
    read = f"{table.show(name, row)} is read as {numbers.values[mark][row]:g}"
    return mark, f"{read}; if its {_MARK_NAMES[other]} is decimal, pass --decimal {other}"


def _ambiguous(message: str, name: str, rows: Cells, fault: str) -> BadRowsError:
    reasons = dict.fromkeys(rows.tolist(), f"column {quote(name)} {fault}")
    return BadRowsError(message).because(reasons)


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


def settle_date_order(table: Table, name: str, dates: Readings, stored: Style | None) -> Parsed:
    """Settle the order of day, month and year. `stored` is None at training."""
    fitting, order, presumed = dates.best_fitting(), table.conventions.date_order, ""
    if order is None and len(doubtful := dates.disputed(fitting)):
        known = (table.conventions.shown_date_order, stored.date_order if stored else None)
        order = next((order for order in known if order in fitting), None)
        year_last = [order for order in fitting if order != "ymd"]
        if order is None and len(clashes := dates.disputed(year_last)):
            fault = (
                "could have the day or the month first: "
                "pass --date-order dmy or --date-order mdy, or write dates as 2024-12-31"
            )
            raise _ambiguous(f"{table.show(name, int(clashes[0]))} {fault}", name, clashes, fault)
        if order is None:
            order, cell = year_last[0], table.show(name, int(doubtful[0]))
            presumed = f"{cell} is read with the year last; if not so, pass --date-order ymd"
    seen = order or (fitting[0] if len(fitting) == 1 else "")
    return Parsed(dates.values[order or fitting[0]], dates.filled, Style(date_order=seen), presumed)
