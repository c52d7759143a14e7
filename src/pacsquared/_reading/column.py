"""A column's type: inferred once from training data, stored, then applied to any table."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np

from pacsquared._reading import parsing
from pacsquared._reading.codes import warn_of_codes, without_codes
from pacsquared._reading.messages import counted, listing, quote, warn
from pacsquared._reading.parsing import Parsed, Style, parse_dates, parse_numbers, parse_truth
from pacsquared._reading.table import Table
from pacsquared._reading.values.dates import ORDERS, read_date, read_dates
from pacsquared._reading.values.kinds import is_truth, mostly_values
from pacsquared._reading.values.labels import UNSEEN, find_levels, match_levels
from pacsquared._reading.values.numbers import read_number
from pacsquared._reading.values.text import Cells, as_text, distinct, is_gap
from pacsquared.errors import InputError

Kind = Literal["number", "boolean", "date", "category"]
_KIND_OF_DTYPE: dict[str, Kind] = {"b": "boolean", "M": "date"}  # any other is a number
_STORED_STRAYS = 20
_EXPECTED = {"number": "a number", "boolean": "yes or no", "date": "a date"}


@dataclass(frozen=True)
class Column:
    """What one column holds, and how it was written at training."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    style: Style = field(default_factory=Style)

    def parse(self, table: Table) -> Cells:
        """This column of `table` as an array, which may share the table's memory.

        Numbers, booleans (0 and 1) and dates (days since 1970) are floats, with NaN for missing.
        Categories are int32 indices into `levels`, with -1 for missing and -2 for unseen.
        """
        return parse_columns(table, [self])[0]

    def _read(self, table: Table, name: str) -> tuple[Cells, dict[str, Cells]]:
        """The values, and the rows to report under each description."""
        table = without_codes(table, name, self.style.missing)
        cells, odd = table.cells(name), dict[str, Cells]()
        if self.kind == "category":
            codes = match_levels(cells, self.levels)
            return codes, {"with a label not seen in training": np.flatnonzero(codes == UNSEEN)}
        if cells.dtype.kind == "T" or (self.kind == "boolean" and cells.dtype.kind != "M"):
            values = self._read_text(table, name, odd)
        else:
            values = self._read_typed(table, name)
        odd["of infinite size, read as missing"] = infinite = np.flatnonzero(np.isinf(values))
        return np.where(np.isinf(values), np.nan, values) if len(infinite) else values, odd

    def _read_typed(self, table: Table, name: str) -> Cells:
        values = cells = table.cells(name)
        if cells.dtype.kind == "M":
            values = (cells.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
        found = _KIND_OF_DTYPE.get(cells.dtype.kind, "number")
        if (found == "date") != (self.kind == "date") and not np.isnan(values).all():
            raise InputError(
                f"{table.source}: column {quote(name)} holds {found}s where {self.kind}s are "
                "expected: convert it"
            )
        if self.style.unit == "%":
            warn(parsing.percent_note(table, name))
        return values if values.dtype.kind == "f" and self.kind != "date" else values.astype(float)

    def _read_text(self, table: Table, name: str, odd: dict[str, Cells]) -> Cells:
        cells, style = table.cells(name), self.style
        if self.kind == "date":
            parsed = parse_dates(table, name, read_dates(cells), style)
        elif self.kind == "number":
            numbers = parsing.read_quantities(table, name, style)
            parsed = parse_numbers(table, name, numbers, style)
            odd["with a footnote mark, read without it"] = np.flatnonzero(numbers.flagged)
            parsed = parse_truth(cells) if len(parsed.strays) and is_truth(cells) else parsed
        else:
            parsed = parse_truth(cells)
        expected = f"where {_EXPECTED[self.kind]}{f' in {quote(style.unit)}' * bool(style.unit)}"
        strays = parsed.strays
        if _is_another_kind(cells, parsed) and set(cells[strays].tolist()) - {*style.strays}:
            problem = _report(table, {name: strays}, f"{expected} is expected")
            raise InputError(f"{problem}: correct or empty them, or name them in --missing")
        for message in filter(None, (parsed.presumed, *parsed.notes)):
            warn(message)
        odd[f"read as missing, {expected} is expected"] = strays
        return parsed.values

    def to_json(self) -> dict[str, Any]:
        """Plain JSON values from which `from_json` rebuilds this column."""
        style = {k: list(x) if isinstance(x, tuple) else x for k, x in asdict(self.style).items()}
        return {"name": self.name, "kind": self.kind, "levels": list(self.levels), "style": style}

    @classmethod
    def from_json(cls, data: Any) -> "Column":
        """Rebuild a column, refusing anything that `to_json` could not have written."""
        match data:
            case {
                "name": str(name),
                "kind": kind,
                "levels": list(levels),
                "style": {
                    "decimal": "" | "." | "," as decimal,
                    "thousands": "" | "." | "," as thousands,
                    "unit": str(unit),
                    "date_order": order,
                    "strays": list(strays),
                    **later,
                },
            } if (
                kind in get_args(Kind)
                and order in ("", *ORDERS)
                and (kind == "category" or not levels)
                and isinstance(codes := later.get("missing", []), list)
                and (rules := later.get("rules", 1)) in (1, 2)
                and all(isinstance(text, str) for text in levels + strays + codes)
                and len(set(levels)) == len(levels)
            ):
                style = Style(decimal, thousands, unit, order, tuple(strays), tuple(codes), rules)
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
        warn(_report(table, places, what))
    return arrays


def infer_column(table: Table, name: str, kind: Kind | None = None) -> Column:
    """Work out a column's type from its cells, or, given `kind`, only how it is written."""
    name = table.find(name)
    if kind == "number":
        warn_of_codes(table, [name])
    kind = kind or ("category" if name in table.categorical else None)
    column = _infer(without_codes(table, name), name, kind)
    return replace(column, style=replace(column.style, missing=table.conventions.missing))


def _infer(table: Table, name: str, kind: Kind | None) -> Column:
    cells = table.cells(name)
    if cells.dtype.kind != "T":
        kind = kind or _KIND_OF_DTYPE.get(cells.dtype.kind, "number")
    elif kind != "category":
        # A look at a spread of cells spares columns of words a full reading.
        glance = [x for x in cells[:: max(1, len(cells) // 500)].tolist() if not is_gap(x)]
        if kind == "number" or (kind is None and (not glance or any(map(read_number, glance)))):
            numbers = parsing.read_quantities(table, name, None)
            plain = (numbers.readable & ~numbers.flagged).any()
            if kind or (plain and mostly_values(cells, numbers.readable, numbers.filled)):
                return _written(name, "number", cells, parse_numbers(table, name, numbers, None))
        if kind == "date" or (kind is None and (not glance or any(map(read_date, glance)))):
            good = (dates := read_dates(cells)).readable
            if kind or (good.any() and mostly_values(cells, good, dates.filled)):
                return _written(name, "date", cells, parse_dates(table, name, dates, None))
        kind = kind or ("boolean" if is_truth(cells) else None)
    if kind not in (None, "category"):
        return Column(name, kind)
    levels = find_levels(cells, declared=name in table.categorical)
    if merged := [" = ".join(map(quote, (x, *others))) for x, others in levels.items() if others]:
        warn(
            f"{table.source}: in column {quote(name)}, {listing(merged)}, as case and spacing are "
            "ignored; to keep them apart, rename them or give the column a categorical type"
        )
    return Column(name, kind or ("category" if levels else "number"), tuple(levels))


def _written(name: str, kind: Kind, cells: Cells, parsed: Parsed) -> Column:
    if parsed.presumed:  # announced here, once: from now on it is stored
        warn(parsed.presumed)
    words = [] if _is_another_kind(cells, parsed) else distinct(cells[parsed.strays])[0]
    return Column(name, kind, (), replace(parsed.style, strays=tuple(words[:_STORED_STRAYS])))


def _is_another_kind(cells: Cells, parsed: Parsed) -> bool:
    """Whether so little is readable that this must be a different column from the one expected."""
    good = ~np.isnan(parsed.values)
    return len(parsed.strays) > good.sum() and not mostly_values(cells, good, parsed.filled)


def _report(table: Table, places: dict[str, Cells], what: str) -> str:
    """Name the columns, and show the first cells of one or the first cell of each."""
    first = [(x, row) for x in list(places)[:3] for row in places[x][: 1 if len(places) > 1 else 3]]
    shown = [f"{quote(as_text(table.cells(x)[[i]])[0])} ({table.position(i)})" for x, i in first]
    names, total = listing(list(map(quote, places)), most=8), sum(map(len, places.values()))
    columns = f"columns {names} have" if len(places) > 1 else f"column {names} has"
    return f"{table.source}: {columns} {counted(total, 'cell')} {what}: {listing(shown, total)}"
