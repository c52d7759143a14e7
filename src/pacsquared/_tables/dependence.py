"""Predictions as one column runs over its training values, and the others stay as they are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pacsquared._analysis.explaining.entry import numeric_statistic
from pacsquared._arrays import Array
from pacsquared._reading.messages import quote
from pacsquared._reading.schema import Column
from pacsquared._reading.table import Table
from pacsquared._tables.explaining import Rebase, predict_cells
from pacsquared._tables.familiarity.marginals import Levels
from pacsquared._tables.familiarity.profile import stacked
from pacsquared._tables.predictor import TablePredictor
from pacsquared._tables.targets import read_exposure
from pacsquared.errors import InputError

_MOST_ROWS, _MOST_LEVELS = 100, 20
_POINTS = np.linspace(0.01, 0.99, 41)


def sweep(
    own: TablePredictor, table: Table, name: str, levels: Sequence[Any], target: Any, rebase: Rebase
) -> pd.DataFrame:
    """Return a row for each of the column's values, and a column for each statistic or class."""
    model = own.model
    columns = model.schema.columns
    if name not in (names := [column.name for column in columns]):
        raise InputError(f"the model does not use {quote(name)} as a feature; name another column")
    if columns[j := names.index(name)].is_wide:
        raise InputError(f"{quote(name)} holds {columns[j].kind}s, which have no axis; use explain")
    marginal = model.screen.profile.marginals[j]
    if isinstance(marginal, Levels):
        grid = np.flatnonzero(marginal.shares[: len(columns[j].levels)])[:_MOST_LEVELS]
        if not len(grid):
            raise InputError(f"{quote(name)} has only rare labels; name another column")
    else:
        grid = np.unique(marginal.quantile(_POINTS))
    statistics = [numeric_statistic(model, of, target) for of in levels]

    def summary(predicted: Any) -> Array:
        if model.classes:
            return np.asarray(predicted.probabilities().T[own.order])
        return np.array([each.of(predicted) for each in statistics])

    table = table.take(rows := np.random.default_rng(0).permutation(len(table))[:_MOST_ROWS])
    cells = np.tile(stacked(columns, model.schema.parse(table)), len(grid))
    cells[j] = np.repeat(grid, len(table))
    cells = rebase(cells, np.tile(rows, len(grid)))
    found = predict_cells(
        model, cells, np.tile(read_exposure(table, model.exposure), len(grid)), summary
    )
    if model.classes:
        curves = pd.Index(list(map(str, own.classes)), name="Probability")
    else:
        curves = pd.Index([each.kind for each in statistics], name=statistics[0].subject)
    means = found.reshape(len(found), len(grid), -1).mean(axis=2).T
    return pd.DataFrame(means, pd.Index(_as_written(columns[j], grid), name=name), curves)


def _as_written(column: Column, grid: Array) -> Any:
    if column.kind == "boolean":
        return [("no", "yes")[int(code)] for code in grid]
    if column.kind == "category":
        return [column.levels[code] for code in grid]
    return (grid * 86400).astype("M8[s]") if column.kind == "date" else grid
