"""Predictions as one column runs over its training values, and the others stay as they are."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._reading.messages import quote
from pacsquared._reading.schema import Column
from pacsquared._reading.table import Table
from pacsquared._tables.familiarity.marginals import Levels
from pacsquared._tables.familiarity.profile import stacked, unstacked
from pacsquared._tables.model import TableModel
from pacsquared._tables.targets import read_exposure
from pacsquared.errors import InputError

_MOST_ROWS, _MOST_LEVELS = 100, 20
_POINTS = np.linspace(0.01, 0.99, 41)


def sweep(
    model: TableModel, table: Table, name: str, summary: Callable[[Any], Array]
) -> tuple[Column, Array, Array]:
    """Return the column, its values, and a summary ``[curves, rows]`` as ``[curves, values]``."""
    columns, profile = model.schema.columns, model.screen.profile
    if name not in (names := [column.name for column in columns]):
        raise InputError(f"the model does not use {quote(name)} as a feature; name another column")
    marginal = profile.marginals[j := names.index(name)]
    if isinstance(marginal, Levels):
        grid = np.flatnonzero(marginal.shares)[:_MOST_LEVELS]
    else:
        grid = np.unique(marginal.quantile(_POINTS))
    table = table.take(np.random.default_rng(0).permutation(len(table))[:_MOST_ROWS])
    cells = np.tile(stacked(columns, model.schema.parse(table)), len(grid))
    cells[j] = np.repeat(grid, len(table))
    exposure = np.tile(read_exposure(table, model.exposure), len(grid))
    each = model.predict_blocks(model.encode(unstacked(columns, cells), exposure))
    found = np.hstack([summary(predicted) for _, predicted in each])
    return columns[j], grid, found.reshape(len(found), len(grid), -1).mean(axis=2)
