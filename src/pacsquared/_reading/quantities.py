"""Bring a column's numbers to one unit: that of training, or else the commonest."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pacsquared._reading.messages import quote
from pacsquared._reading.style import Style
from pacsquared._reading.table import Table
from pacsquared._reading.values.amounts import conversion, find_notation, read_amount
from pacsquared._reading.values.numbers import CLOCK, read_bare, read_numbers
from pacsquared._reading.values.readings import Readings, read_each
from pacsquared._reading.values.text import FEWEST_ROWS, Cells, distinct

_FLAG_LETTERS = list("cdefnpruz")  # beside a few numbers; k, m, b and t might multiply them


def read_quantities(table: Table, name: str, stored: Style | None) -> Readings:
    """A column's numbers, all in one unit. `stored` is None at training."""
    rules, note = (stored or Style()).rules, ""
    numbers = _read(cells := table.cells(name), stored or Style())
    units = np.array("") if numbers.units is None else numbers.units
    size = np.abs(np.fmin(*numbers.values.values()))
    found = "" if numbers.units is None else _common_unit(units[size >= 0], size[size >= 0])
    found = "hours" if found == CLOCK and "hours" in units else found
    unit = (stored and stored.unit) or found
    flagged = numbers.flagged | (np.isin(units, _FLAG_LETTERS) & (not unit))
    fits = (units == unit) | (units == "") | (flagged & ~numbers.flagged)
    scale = np.where(fits & ((rules > 1) | ~flagged), 1.0, np.nan)
    if rules > 2 and not fits.all():
        rows, others = pd.factorize(np.broadcast_to(units, fits.shape))
        scale = np.where(fits, 1.0, np.array([conversion(x, unit) for x in others])[rows])
    bare, signed = (units == "") & (size > 0), units == "%"
    if unit in ("", "%") and bare.any() and signed.any():
        # A sheet stores 12% as 0.12, whatever a cell's format. In text, only the sizes can tell.
        sheet = table.description.get("format") == "xlsx"
        small = size[bare].max() <= 1 and 10 * np.median(size[bare]) < np.median(size[signed])
        if (small and rules > 1) or (sheet and not np.strings.endswith(cells[signed], " %").any()):
            unit = stored.unit if stored else unit
            scale = np.where(signed, 1, np.where(units == "", 100, np.nan)) / (1 if unit else 100)
        row = int(np.argmax(bare if unit else signed))
        if not np.isnan(value := size[row] * scale[row]):
            note = f"{table.show(name, row)} is read as {value:g}{unit}, like the others there"
    if stored and not note and {stored.unit, found} == {"", "%"} and numbers.readable.any():
        factor, note = as_at_training(table, name, size, stored)
        scale = scale * factor
    elif stored and not note and found and not (stored.unit or stored.rare):
        note = (
            f"{table.source}: column {quote(name)} had no unit at training, "
            f"so its numbers are read in {quote(found)}"
        )
    values = {mark: values * scale for mark, values in numbers.values.items()}
    return replace(numbers, values=values, flagged=flagged & (rules > 1), unit=unit, note=note)


def as_at_training(table: Table, name: str, values: Cells, stored: Style) -> tuple[float, str]:
    """The factor for numbers that lost or gained percent signs, and a message about it.

    12% may be written 12 or 0.12. The reading nearer to the training rows in size is taken.
    """
    size, column = typical_size(values, fewest=1), f"{table.source}: column {quote(name)}"
    if stored.unit:
        fractions = stored.size and size < min(0, stored.size - 1)
        read = "0.12 is read as 12%" if fractions else "12 is read as 12%"
        return 100 if fractions else 1, f"{column} had percent signs at training, and {read}"
    fractions = stored.size < min(0, size - 1)
    read = f"12% is read as {0.12 if fractions else 12}"
    return 0.01 if fractions else 1, f"{column} had no percent signs at training, and {read}"


def typical_size(values: Cells, fewest: int = FEWEST_ROWS) -> float:
    """A value for `Style.size`. It is 0 only if there are too few numbers."""
    sizes = np.abs(values[:: 1 + len(values) // 1000].astype(float))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return 0.0 if len(sizes) < fewest else round(float(np.log10(sizes).mean()), 1) or 0.1


def _read(cells: Cells, style: Style) -> Readings:
    if style.rules < 3:
        return read_numbers(cells)
    if bare := read_bare(cells):
        return bare
    notation = style.notation or ("" if style.unit.isalpha() else find_notation(distinct(cells)[0]))
    numbers = read_each(cells, partial(read_amount, notation=notation), ".,")
    return replace(numbers, notation=notation)


def _common_unit(units: Cells, size: Cells) -> str:
    """The unit that most numbers carry. A sign such as $ counts even if few cells have it."""
    counts = Counter(units[(size != 0) | (units != "") | ("%" not in units)].tolist())
    signs = [unit for unit in counts if unit and unit != "%" and not unit[-1].isalnum()]
    return str(max(sorted(signs or counts, reverse=True), key=counts.__getitem__, default=""))
