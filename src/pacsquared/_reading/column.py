"""A column's type: inferred once from training data, stored, then applied to any table."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from pacsquared._reading.messages import counted, listing, quote, warn
from pacsquared._reading.parsing import (
    Parsed,
    Style,
    common_unit,
    parse_dates,
    parse_numbers,
    parse_truth,
    percent_note,
)
from pacsquared._reading.table import Table
from pacsquared._reading.values.conventions import readable
from pacsquared._reading.values.dates import ORDERS, read_date, read_dates
from pacsquared._reading.values.labels import UNSEEN, find_levels, label_key, match_levels
from pacsquared._reading.values.numbers import read_number, read_numbers
from pacsquared._reading.values.text import (
    TRUTH_PAIRS,
    Cells,
    as_text,
    distinct,
    fold,
    is_missing,
)
from pacsquared.errors import InputError

Kind = Literal["number", "boolean", "date", "category"]
_KIND_OF_DTYPE: dict[str, Kind] = {
    "f": "number",
    "i": "number",
    "u": "number",
    "b": "boolean",
    "M": "date",
}
_STORED_STRAYS = 20
_EXPECTED = {"number": "a number", "boolean": "yes or no", "date": "a date"}


@dataclass(frozen=True)
class Column:
    """What one column holds, and how it was written at training."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    style: Style = field(default_factory=Style)

    def parse(self, table: Table) -> NDArray[Any]:
        """This column of `table` as an array, which may share the table's memory.

        Numbers, booleans (0 and 1) and dates (days since 1970) are floats, with NaN for missing.
        Categories are int32 indices into `levels`, with -1 for missing and -2 for unseen.
        """
        name = table.find(self.name)
        cells = table.cells(name)
        if self.kind == "category":
            codes = match_levels(cells, self.levels)
            if len(unseen := np.flatnonzero(codes == UNSEEN)):
                warn(_report(table, name, unseen, "with a label not seen in training"))
            return codes
        if cells.dtype.kind == "T" or (self.kind == "boolean" and cells.dtype.kind != "M"):
            values = self._parse_text(table, name)
        else:
            values = self._parse_typed(table, name)
        if (infinite := np.isinf(values)).any():
            warn(
                _report(table, name, np.flatnonzero(infinite), "of infinite size, read as missing")
            )
            values = np.where(infinite, np.nan, values)
        return values

    def _parse_typed(self, table: Table, name: str) -> NDArray[Any]:
        cells = table.cells(name)
        values = cells
        if cells.dtype.kind == "M":
            values = (cells.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
        elif cells.dtype.kind != "f":
            values = cells.astype(np.float64)
        found = _KIND_OF_DTYPE[cells.dtype.kind]
        if (found == "date") != (self.kind == "date") and not np.isnan(values).all():
            raise InputError(
                f"{table.source}: column {quote(name)} holds {found}s where {self.kind}s are "
                "expected: convert it"
            )
        if self.style.unit == "%":
            warn(percent_note(table, name))
        return values.astype(np.float64) if self.kind == "date" else values

    def _parse_text(self, table: Table, name: str) -> NDArray[np.float64]:
        cells = table.cells(name)
        if self.kind == "boolean":
            parsed = parse_truth(cells)
        elif self.kind == "date":
            parsed = parse_dates(table, name, read_dates(cells), self.style)
        else:
            parsed = parse_numbers(table, name, read_numbers(cells), self.style)
            if len(parsed.strays) and _is_truth(cells):
                parsed = parse_truth(cells)
        strays = parsed.strays
        expected = _EXPECTED[self.kind] + (f" in {quote(self.style.unit)}" * bool(self.style.unit))
        if _is_another_kind(cells, parsed) and set(cells[strays].tolist()) - {*self.style.strays}:
            problem = _report(table, name, strays, f"where {expected} is expected")
            raise InputError(f"{problem}: correct or empty them")
        for note in filter(None, (parsed.presumed, *parsed.notes)):
            warn(note)
        if len(strays):
            warn(_report(table, name, strays, f"read as missing, where {expected} is expected"))
        return parsed.values

    def to_json(self) -> dict[str, Any]:
        """Plain JSON values from which `from_json` rebuilds this column."""
        style = asdict(self.style) | {"strays": list(self.style.strays)}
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
                },
            } if (
                kind in get_args(Kind)
                and order in ("", *ORDERS)
                and (kind == "category" or not levels)
                and all(isinstance(text, str) for text in levels + strays)
                and len(set(map(label_key, levels))) == len(levels)
            ):
                style = Style(decimal, thousands, unit, order, tuple(strays))
                return cls(name, kind, tuple(levels), style)
        raise InputError("a stored column type is damaged: fit the model again")


def infer_column(table: Table, name: str, kind: Kind | None = None) -> Column:
    """Work out a column's type from its cells, or, given `kind`, only how it is written."""
    name = table.find(name)
    cells = table.cells(name)
    if kind is None and name in table.categorical:
        kind = "category"
    if cells.dtype.kind != "T":
        kind = kind or _KIND_OF_DTYPE[cells.dtype.kind]
    elif kind != "category":
        # A look at a spread of cells spares columns of words a full reading.
        glance = cells[:: max(1, len(cells) // 500)].tolist()
        glance = [text for text in glance if not is_missing(text)]
        if kind == "number" or (kind is None and (not glance or any(map(read_number, glance)))):
            numbers = read_numbers(cells)
            good = readable(numbers.readings)
            if numbers.units is not None:
                good &= (numbers.units == common_unit(numbers)) | (numbers.units == "")
            if kind or _mostly(cells, good, numbers.filled):
                parsed = parse_numbers(table, name, numbers, None)
                return _written_as(name, "number", cells, parsed)
        if kind == "date" or (kind is None and (not glance or any(map(read_date, glance)))):
            dates = read_dates(cells)
            if kind or _mostly(cells, readable(dates.readings), dates.filled):
                return _written_as(name, "date", cells, parse_dates(table, name, dates, None))
        if kind is None and not _is_truth(cells):
            levels = find_levels(cells)
            return Column(name, "category" if levels else "number", levels)
        kind = kind or "boolean"
    return Column(name, kind, find_levels(cells) if kind == "category" else ())


def _written_as(name: str, kind: Kind, cells: Cells, parsed: Parsed) -> Column:
    # A presumption is announced here, once: from now on it is stored.
    if parsed.presumed:
        warn(parsed.presumed)
    words = [] if _is_another_kind(cells, parsed) else distinct(cells[parsed.strays])[0]
    return Column(name, kind, style=replace(parsed.style, strays=tuple(words[:_STORED_STRAYS])))


def _mostly(cells: Cells, good: NDArray[np.bool_], filled: NDArray[np.bool_]) -> bool:
    """Whether the unreadable cells are stray words rather than the labels of a category."""
    stray = filled & ~good
    strays, values = int(stray.sum()), int(good.sum())
    if strays < values and strays <= max(2, 0.05 * values):
        return True
    # Many different values beside a word or two, such as "unknown", however often it occurs.
    return len(distinct(cells[good])[0]) >= max(10, 4 * len(distinct(cells[stray])[0]))


def _is_another_kind(cells: Cells, parsed: Parsed) -> bool:
    """Whether so little is readable that this must be a different column from the one expected."""
    good = ~np.isnan(parsed.values)
    return len(parsed.strays) > good.sum() and not _mostly(cells, good, parsed.filled)


def _is_truth(cells: Cells) -> bool:
    texts = distinct(cells)[0]
    if len(texts) > 50:
        return False
    words = {fold(text) for text in texts if not is_missing(text)}
    # A lone "F" or "N" is as likely to be female or north.
    paired = any(words == set(pair) for pair in TRUTH_PAIRS)
    return paired or (bool(words) and words <= {"true", "false", "yes", "no"})


def _report(table: Table, name: str, rows: NDArray[np.intp], what: str) -> str:
    texts = as_text(table.cells(name)[rows[:3]])
    examples = [
        f"{quote(text)} ({table.position(row)})"
        for text, row in zip(texts, rows[:3].tolist(), strict=True)
    ]
    return (
        f"{table.source}: column {quote(name)} has {counted(len(rows), 'cell')} {what}: "
        + listing(examples, len(rows))
    )
