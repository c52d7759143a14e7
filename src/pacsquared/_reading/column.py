"""A column's type: stored at training, then applied to any table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd

from pacsquared._reading.codes import as_numbers, without_codes
from pacsquared._reading.messages import counted, listing, quote, warn
from pacsquared._reading.parsing import Parsed, parse_numbers, parse_truth
from pacsquared._reading.quantities import as_at_training, read_quantities
from pacsquared._reading.style import Style
from pacsquared._reading.table import Table, as_table
from pacsquared._reading.tallies import BadRowsError, Tally
from pacsquared._reading.times import parse_dates
from pacsquared._reading.values.amounts import conversion
from pacsquared._reading.values.kinds import is_truth, mostly_values
from pacsquared._reading.values.labels import UNSEEN, match_levels, shared_levels
from pacsquared._reading.values.text import FEWEST_ROWS, SPAN_UNIT, Cells, as_text
from pacsquared._reading.wide.summary import magnitudes
from pacsquared.errors import InputError

Kind = Literal["number", "boolean", "date", "category", "text", "vector"]
_EXPECTED = {"number": "a number", "boolean": "yes or no", "date": "a date"}


@dataclass(frozen=True)
class Column:
    """What one column holds, and how it was written at training."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    style: Style = field(default_factory=Style)

    @property
    def is_wide(self) -> bool:
        """Whether a model reads it through a `Summary`."""
        return self.kind in ("text", "vector")

    def parse(self, table: Table) -> Cells:
        """This column of `table` as an array, which may share the table's memory.

        Numbers, booleans (0 and 1) and dates (days since 1970) are floats, with NaN for missing.
        Categories are int32 indices into `levels`, with -1 for missing and -2 for any other.
        A bound such as <5 is its number. A text or a vector is its length.
        """
        return parse_columns(table, [self])[0]

    def parse_ends(self, table: Table) -> tuple[Cells, Cells]:
        """The least and the most that each number can be. They differ for <0.6, >25 and 20+."""
        values, name = self.parse(table), table.find(self.name)
        if self.kind != "number" or table.cells(name).dtype.kind != "T":
            return values, values
        sides = np.where(np.isnan(values), 0, read_quantities(table, name, self.style).sides)
        if len(rows := np.flatnonzero(sides)):
            _tally(table, {name: rows}, "read as censored at that value").announce()
        return np.where(sides < 0, -np.inf, values), np.where(sides > 0, np.inf, values)

    def pooled(self, table: Table) -> Self:
        """This column without the levels that few of these rows have, and so fit to be stored."""
        if self.kind != "category":
            return self
        cells = without_codes(table, self.name).cells(self.name)
        levels = shared_levels(cells, self.levels)
        rare = np.count_nonzero(match_levels(cells, levels) == UNSEEN) / max(1, len(cells))
        style = replace(self.style, rare=float(self.style.rare + rare))
        return replace(self, levels=levels, style=style)

    def _is_unexpected(self, unknown: int, rows: int) -> bool:
        """Whether so many unknown texts are well beyond the share that training left unstored."""
        return unknown >= (FEWEST_ROWS + 2 * self.style.rare * rows if self.style.rare else 1)

    def _read(self, table: Table, name: str) -> tuple[Cells, dict[str, Cells]]:
        """The values, and the rows to report under each description."""
        if self.is_wide:
            return magnitudes(table, name, self.kind == "text"), {}
        refuse_vectors(table, name)
        if self.style.rules < 3 and (cells := table.cells(name)).dtype.kind == "T":
            table = replace(table, columns={name: np.strings.replace(cells, SPAN_UNIT, "")})
        table = without_codes(table, name, self.style.missing)
        cells, odd = table.cells(name), dict[str, Cells]()
        if self.kind == "category":
            unknown = np.flatnonzero((codes := match_levels(cells, self.levels)) == UNSEEN)
            what = "that was rare or absent" if self.style.rare else "not seen"
            unexpected = self._is_unexpected(len(unknown), len(cells))
            return codes, {f"with a label {what} in training": unknown} if unexpected else {}
        if cells.dtype.kind == "M" and self.kind != "date":
            if not pd.isna(cells).all():
                raise InputError(
                    f"{table.source}: column {quote(name)} holds dates where {self.kind}s are "
                    "expected: convert it"
                )
            values = np.full(len(cells), np.nan)
        elif cells.dtype.kind != "T" and self.kind == "number":
            values = self._read_typed(table, name)
        else:
            values = self._read_text(table, name, odd)
        odd["of infinite size, read as missing"] = infinite = np.isinf(values).nonzero()[0]
        return np.where(np.isinf(values), np.nan, values) if len(infinite) else values, odd

    def _read_typed(self, table: Table, name: str) -> Cells:
        values, unit = as_numbers(cells := table.cells(name)), self.style.unit
        if cells.dtype.kind == "m" and unit and self.style.rules > 2:
            if np.isnan(factor := conversion("days", unit)):
                raise InputError(
                    f"{table.source}: column {quote(name)} holds durations where numbers in "
                    f"{quote(unit)} are expected: convert it"
                )
            return values * factor
        if unit == "%":
            factor, note = as_at_training(table, name, values, self.style)
            warn(note)
            return values * float(factor)
        return values if values.dtype.kind == "f" else values.astype(float)

    def _read_text(self, table: Table, name: str, odd: dict[str, Cells]) -> Cells:
        cells, style = table.cells(name), self.style
        if self.kind == "date":
            parsed = parse_dates(table, name, style)
        elif self.kind == "number":
            numbers = read_quantities(table, name, style)
            parsed = parse_numbers(table, name, numbers, style)
            odd["with a footnote mark, read without it"] = np.flatnonzero(numbers.flagged)
            parsed = parse_truth(cells) if len(parsed.strays) and is_truth(cells) else parsed
        else:
            parsed = parse_truth(cells)
        expected = f"where {_EXPECTED[self.kind]}{f' in {quote(style.unit)}' * bool(style.unit)}"
        strays = parsed.strays
        texts = zip(strays.tolist(), cells[strays].tolist(), strict=True)
        unknown = [row for row, text in texts if text not in style.strays]
        if unknown and table.strict:
            raise bad_rows(table, name, unknown, f"{expected} is expected", "correct or empty")
        if is_another_kind(cells, parsed) and self._is_unexpected(len(unknown), len(cells)):
            problem = _report(_tally(table, {name: strays}, f"{expected} is expected"))
            raise BadRowsError(f"{problem}: correct or empty them, or name them in --missing")
        for message in filter(None, (parsed.presumed, *parsed.notes)):
            warn(message)
        odd[f"read as missing, {expected} is expected"] = strays
        return parsed.values

    def to_json(self) -> dict[str, Any]:
        """Plain JSON values from which `from_json` rebuilds this column."""
        style = self.style.to_json()
        return {"name": self.name, "kind": self.kind, "levels": list(self.levels), "style": style}

    @classmethod
    def from_json(cls, data: Any) -> "Column":
        """Rebuild a column, refusing anything that `to_json` could not have written."""
        match data:
            case {
                "name": str(name),
                "kind": kind,
                "levels": list(levels),
                "style": dict(stored),
            } if (
                kind in get_args(Kind)
                and (kind == "category" or not levels)
                and all(isinstance(text, str) for text in levels)
                and len(set(levels)) == len(levels)
                and (style := Style.from_json(stored))
            ):
                return cls(name, kind, tuple(levels), style)
        raise InputError("a stored column type is damaged: fit the model again")


def parse_columns(table: Table, columns: Iterable[Column]) -> list[Cells]:
    """Parse each column, with one notice for each kind of odd cell in any of them."""
    arrays, found = [], defaultdict[str, dict[str, Cells]](dict)
    for column in columns:
        values, odd = column._read(table, name := table.find(column.name))
        arrays.append(values)
        for what in (what for what, rows in odd.items() if len(rows)):
            found[what][name] = odd[what]
    for what, places in found.items():
        _tally(table, places, what).announce()
    return arrays


def refuse_vectors(table: Table, name: str) -> None:
    if table.cells(name).dtype.kind == "O":
        raise InputError(
            f"{table.source}: column {quote(name)} holds lists of numbers: give each cell one "
            "number, date or text"
        )


def match_labels(labels: Any, classes: Sequence[str]) -> Cells:
    """Each label's index into `classes`, matched as in a file: -1 if missing, -2 if unknown."""
    (cells,) = as_table({"y": labels}, "y").columns.values()
    return match_levels(cells, classes)


def is_another_kind(cells: Cells, parsed: Parsed) -> bool:
    """Whether so little is readable that this must be a different column from the one expected."""
    good = ~np.isnan(parsed.values)
    return len(parsed.strays) > good.sum() and not mostly_values(cells, good, parsed.filled)


def bad_rows(table: Table, name: str, rows: Sequence[int], where: str, remedy: str) -> BadRowsError:
    """The error that points at the first of these rows' cells, and has a reason for each."""
    cells = zip(rows, as_text(table.cells(name)[rows]), strict=True)
    reasons = {row: f"column {quote(name)} has {quote(cell)} {where}" for row, cell in cells}
    others = f" and {len(rows) - 1:,} more like it" * (len(rows) > 1)
    message = f"{table.where(rows[0])}: {reasons[rows[0]]}; {remedy} this row{others}"
    return BadRowsError(message).because(reasons)


def _tally(table: Table, places: dict[str, Cells], what: str) -> Tally:
    """Name the columns, and show the first cells of one or the first cell of each."""
    first = [(x, row) for x in list(places)[:3] for row in places[x][: 1 if len(places) > 1 else 3]]
    shown = [f"{quote(as_text(table.cells(x)[[i]])[0])} ({table.position(i)})" for x, i in first]
    rows, lists = np.concatenate(list(places.values())), {"source": [table.source], "shown": shown}
    return Tally(what, _report, len(np.unique(rows)), len(rows), lists | {"names": list(places)})


def _report(tally: Tally) -> str:
    (source,), names = tally.lists["source"], list(map(quote, tally.lists["names"]))
    found, shown = counted(tally.cells, "cell"), listing(tally.lists["shown"], tally.cells)
    if len(names) == 1:
        return f"{source}: column {names[0]} has {found} {tally.topic}: {shown}"
    where = f"{source}: in {counted(tally.rows, 'row')}, columns {listing(names, most=8)}"
    return f"{where} have {found} {tally.topic}: {shown}"
