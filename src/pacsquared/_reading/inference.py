"""Work out a column's type, and how it is written, from training rows."""

from collections import Counter
from dataclasses import replace

import numpy as np

from pacsquared._reading.codes import as_numbers, find_codes, without_codes
from pacsquared._reading.column import Column, Kind, is_another_kind, refuse_vectors
from pacsquared._reading.messages import listing, quote, warn
from pacsquared._reading.parsing import Parsed, parse_numbers
from pacsquared._reading.quantities import read_quantities, typical_size
from pacsquared._reading.style import Style
from pacsquared._reading.table import Table
from pacsquared._reading.times import parse_dates
from pacsquared._reading.values.amounts import is_known_unit, read_amount
from pacsquared._reading.values.dates import read_local_date, read_local_dates
from pacsquared._reading.values.kinds import is_free_text, is_truth, mostly_values, resembles_labels
from pacsquared._reading.values.labels import find_levels, match_levels
from pacsquared._reading.values.readings import Readings
from pacsquared._reading.values.text import FEWEST_ROWS, Cells, is_gap

_KIND_OF_DTYPE: dict[str, Kind] = {"b": "boolean", "M": "date"}  # any other is a number
_STORED_STRAYS = 20


def infer_column(table: Table, name: str, kind: Kind | None = None, wide: bool = False) -> Column:
    """Work out a column's type from its cells, or, given `kind`, only how it is written.

    A category has all its levels, as classes and groups need. See `Column.pooled`.
    Free text and vectors are found only if `wide`, as only a feature can be either.
    """
    name = table.find(name)
    if wide and not kind and table.cells(name).dtype.kind == "O":
        return Column(name, "vector")
    refuse_vectors(table, name)
    if kind == "text":
        return Column(name, kind)
    if kind == "number":
        find_codes(table, [name], adopt=False)
    kind = kind or ("category" if name in table.categorical else None)
    column = _infer(without_codes(table, name), name, kind, wide)
    private, rare = table.private_codes, column.style.rare
    if private:
        rare += float(np.mean(match_levels(table.cells(name), private) >= 0))
    missing = tuple(code for code in table.conventions.missing if code not in private)
    return replace(column, style=replace(column.style, missing=missing, rare=rare))


def _infer(table: Table, name: str, kind: Kind | None, wide: bool) -> Column:
    cells = table.cells(name)
    if cells.dtype.kind != "T":
        kind = kind or _KIND_OF_DTYPE.get(cells.dtype.kind, "number")
        if kind == "date":
            return Column(name, kind, style=parse_dates(table, name, None).style)
        if kind == "number" and cells.dtype.kind != "M":
            unit, size = "days" * (cells.dtype.kind == "m"), typical_size(as_numbers(cells))
            return Column(name, kind, style=Style(unit=unit, size=size))
    elif kind != "category":
        # A look at a spread of cells spares columns of words a full reading.
        glance = [x for x in cells[:: max(1, len(cells) // 500)].tolist() if not is_gap(x)]
        numeric = (read_amount(x) and not read_local_date(x) for x in glance)  # not 2024 May
        if kind == "number" or (kind is None and (not glance or any(numeric))):
            numbers = read_quantities(table, name, None)
            if kind or _holds_numbers(table, name, numbers):
                parsed = parse_numbers(table, name, numbers, None)
                return Column(name, "number", style=_unit_and_size(cells, parsed, numbers))
        if kind == "date" or (kind is None and (not glance or any(map(read_local_date, glance)))):
            good = (dates := read_local_dates(cells)).readable
            if kind or (good.any() and mostly_values(cells, good, dates.filled)):
                return Column(name, "date", style=_style(cells, parse_dates(table, name, None)))
        kind = kind or ("boolean" if is_truth(cells) else None)
    if wide and kind in (None, "category") and cells.dtype.kind == "T" and is_free_text(cells):
        kind = "text"
    if kind not in (None, "category"):
        return Column(name, kind)
    levels = find_levels(cells, declared=name in table.categorical)
    if merged := [" = ".join(map(quote, (x, *others))) for x, others in levels.items() if others]:
        warn(
            f"{table.source}: in column {quote(name)}, {listing(merged)}, as case and spacing are "
            "ignored; to keep them apart, rename them or give the column a categorical type"
        )
    return Column(name, kind or ("category" if levels else "number"), tuple(levels))


def _holds_numbers(table: Table, name: str, numbers: Readings) -> bool:
    if resembles_labels(cells := table.cells(name), numbers):
        numbers = read_quantities(table, name, Style(rules=2))  # The plain numbers must decide.
    plain = (numbers.readable & ~numbers.flagged).any()
    return bool(plain) and mostly_values(cells, numbers.readable, numbers.filled)


def _style(cells: Cells, parsed: Parsed) -> Style:
    """How a column was written, with those stray words that enough rows share."""
    if parsed.presumed:  # announced here, once: from now on it is stored
        warn(parsed.presumed)
    counts = Counter([] if is_another_kind(cells, parsed) else cells[parsed.strays].tolist())
    words = tuple(x for x, rows in counts.most_common(_STORED_STRAYS) if rows >= FEWEST_ROWS)
    rare = (counts.total() - sum(counts[x] for x in words)) / max(1, len(cells))
    return replace(parsed.style, strays=words, rare=rare)


def _unit_and_size(cells: Cells, parsed: Parsed, numbers: Readings) -> Style:
    style = replace(_style(cells, parsed), size=typical_size(parsed.values))
    rows = int(np.count_nonzero(numbers.units == style.unit))
    if rows < FEWEST_ROWS and not is_known_unit(style.unit):
        return replace(style, unit="", rare=style.rare + rows / len(cells))
    return style
