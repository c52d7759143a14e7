"""Recognise columns that name rows instead of describing them."""

import re

import numpy as np

from pacsquared._reading.column import Column
from pacsquared._reading.table import Table
from pacsquared._reading.values.labels import match_levels
from pacsquared._reading.values.numbers import read_numbers

_ID_NAME = re.compile(r"id\b.*|.*\b(?:id|uuid|guid|key)|unnamed [\d ]+|row ?names?|index level \d+")
_COUNTER_NAME = re.compile(
    r"|.*id|(?:.* )?(?:no|nr|num|number)|index|idx|row|serial|obs|record|case|instant"
)
_ENOUGH_ROWS = 20  # in fewer, ordinary labels may all differ by chance


def is_identifier(table: Table, column: Column) -> bool:
    """Whether a column has a value of its own for each row, and that value says nothing.

    Numbers need a telling name as well, so that a year or a time step is kept.
    """
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name)
    name = " ".join(re.findall(r"[^\W_]+", name.lower()))
    called_id = _ID_NAME.fullmatch(name) is not None
    cells = table.cells(column.name)
    if column.kind == "category":
        if len(column.levels) < (3 if called_id else _ENOUGH_ROWS):
            return False
        labelled = np.count_nonzero(match_levels(cells, column.levels) >= 0)
        return bool(len(column.levels) >= 0.95 * labelled)
    if column.kind != "number" or not (called_id or _COUNTER_NAME.fullmatch(name)):
        return False
    values = read_numbers(cells).values["."] if cells.dtype.kind == "T" else cells
    values = values[np.isfinite(values)]
    if len(values) < 3 or (values != np.round(values)).any():
        return False
    if called_id:
        different = len(np.unique(cells)) if values.max() >= 2**53 else len(np.unique(values))
        return different >= 0.95 * len(values)
    return bool((np.diff(np.sort(values)) == 1).all())
