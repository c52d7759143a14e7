"""Explaining a table model's predictions.

A set of columns is worth the prediction for a row that has those cells from the row in question,
and the others from a background row, averaged over the background.
"""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pacsquared._analysis.explaining.result import Explanation
from pacsquared._analysis.explaining.shapley import MOST_EXACT, coalitions
from pacsquared._arrays import Array, blocks
from pacsquared._reading.messages import listing, warn
from pacsquared._reading.table import Table
from pacsquared._tables.familiarity.profile import stacked, unstacked
from pacsquared._tables.model import TableModel
from pacsquared._tables.targets import read_exposure, target_number
from pacsquared.errors import InputError

_EXACT_ROWS, _LEAST_ROWS, _MOST_ROWS, _MOST_CELLS = 32, 4, 16, 2048  # Of a made-up background.
_MOST_GIVEN_ROWS = 200


class Statistic(NamedTuple):
    """One number for each row of a predictive distribution, and its name."""

    name: str
    of: Callable[[Any], Array]


def numeric_statistic(model: TableModel, of: Any, target: str | int | None) -> Statistic:
    if isinstance(of, Real) and 0 < float(of) < 1:
        name, method, arguments = f"{float(of):g} quantile", "quantile", [float(of)]
    elif isinstance(of, str) and of in ("mean", "sd"):
        name, method, arguments = of, of.replace("sd", "std"), []
    else:
        raise InputError(f"cannot explain {of!r}: ask for mean, sd, or a quantile such as 0.95")
    k = target_number(model.targets, target)
    return Statistic(
        f"{name} of {model.targets[k].name}",
        lambda predicted: getattr(predicted, method)(*arguments).reshape(len(predicted), -1)[:, k],
    )


def class_statistic(labels: Sequence[Any], numbers: Sequence[int], of: Any) -> Statistic:
    """``numbers`` are the model's for the labels. Of two, the second is the default."""
    of = labels[1] if of is None and len(labels) == 2 else of
    if np.ndim(of) or of not in labels:
        problem = "say which class to explain" if of is None else f"{of!r} is not a class"
        raise InputError(f"{problem}: choose from {listing(list(map(repr, labels)), most=8)}")
    k = numbers[labels.index(of)]
    return Statistic(f"probability of {of}", lambda predicted: predicted.probabilities()[:, k])


def background_rows(model: TableModel, given: Table | None) -> Array:
    """Return ``[columns, rows]``: the user's own rows, or some that are made up."""
    columns = model.schema.columns
    if given is None:
        count = int(np.clip(_MOST_CELLS // len(columns), _LEAST_ROWS, _MOST_ROWS))
        return model.screen.profile.sample(_EXACT_ROWS if len(columns) <= MOST_EXACT else count)
    if not len(given):
        raise InputError(f"{given.source} has no rows; a background needs at least one")
    if len(given) > _MOST_GIVEN_ROWS:
        warn(f"{given.source}: took {_MOST_GIVEN_ROWS} of its {len(given):,} rows, at random")
        given = given.take(np.random.default_rng(0).permutation(len(given))[:_MOST_GIVEN_ROWS])
    return stacked(columns, model.schema.parse(given))


def explain(
    model: TableModel,
    table: Table,
    statistic: Statistic,
    background: Array,
    names: Sequence[str] = (),
    index: Any = None,
) -> Explanation:
    """Give values for the model's columns; or for ``names``, with 0 for those it does not use."""
    columns, exposure = model.schema.columns, read_exposure(table, model.exposure)
    cells = stacked(columns, model.schema.parse(table))
    if model.profile is not None:
        model.screen.announce(cells, table.source)
    games = background.shape[1]
    design = coalitions(len(columns), games)
    values, base = np.empty((len(table), len(columns))), np.empty(len(table))
    for rows in blocks(len(table), max(1, model.block_rows // (games * len(design)))):
        worth = np.empty((rows.stop - rows.start, games, len(design)))
        for block in blocks(worth.size, model.block_rows):
            row, game, coalition = np.array(np.unravel_index(np.r_[block], worth.shape))
            own = cells[:, rows][:, row]
            mixed = np.where(design.members(game, coalition), own, background[:, game])
            features = model.encode(unstacked(columns, mixed), exposure[rows][row])
            worth.flat[block] = statistic.of(model.predict(features))
        values[rows], base[rows] = list(map(design.shares, worth)), worth[..., 0].mean(axis=1)
    used = [column.name for column in columns]
    shown = {name: _cells(table, name) for name in names or used}
    return Explanation(
        pd.DataFrame(values, columns=used).reindex(columns=list(shown), fill_value=0.0).to_numpy(),
        base if model.exposure or not len(table) else float(base[0]),
        statistic.name,
        pd.DataFrame(shown, index=index),
    )


def _cells(table: Table, name: str) -> Array:
    if not table.matches(name):  # It was left out of the model, so nothing asks for it.
        return np.full(len(table), np.nan)
    cells = table.cells(name)
    return cells.astype(object) if cells.dtype.kind == "T" else cells
