"""Explaining a table model's predictions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pacsquared._analysis.explaining.background import Background
from pacsquared._analysis.explaining.entry import Statistic
from pacsquared._analysis.explaining.game import Game
from pacsquared._analysis.explaining.result import Explanation
from pacsquared._analysis.explaining.shapley import MOST_EXACT
from pacsquared._arrays import Array
from pacsquared._reading.messages import warn
from pacsquared._reading.table import Table
from pacsquared._tables.familiarity.profile import stacked, unstacked
from pacsquared._tables.model import TableModel
from pacsquared._tables.targets import read_exposure
from pacsquared.errors import InputError

# Made-up rows: so many are predicted once, and so many of them then serve for every row.
_POOL, _EXACT_ROWS, _ORDERED_ROWS = 1024, 32, 16
_MOST_GIVEN_ROWS = 200

Rebase = Callable[[Array, Array], Array]
"""Takes changed cells and the rows that they stand for, and renews any base's prediction."""


def unchanged(cells: Array, rows: Array) -> Array:
    return cells


class Explainer:
    """Explains one statistic of any rows, against one background."""

    def __init__(
        self,
        model: TableModel,
        statistic: Statistic,
        background: Table | None,
        rebase: Rebase = unchanged,
    ) -> None:
        self.model, self.statistic, self.rebase = model, statistic, rebase
        if background is not None:
            self.background = _given(model, background)
            return
        pool, known = model.screen.profile.sample(_POOL), model.mean_prediction
        mean = None if known is None else known[statistic.output]
        pool = rebase(pool, np.zeros(_POOL, int))
        predicted = predict_cells(model, pool, np.ones(_POOL), statistic.mean)
        rows = _EXACT_ROWS if len(pool) <= MOST_EXACT else _ORDERED_ROWS
        self.background = Background.standing_for(pool, predicted, mean, rows)

    def __call__(
        self,
        table: Table,
        names: Sequence[str] = (),
        index: Any = None,
        progress: bool | None = False,
    ) -> Explanation:
        """Explain by the model's columns; or by ``names``, which may hold unused ones too."""
        model, columns = self.model, self.model.schema.columns
        exposure, cells = (
            read_exposure(table, model.exposure),
            stacked(columns, model.schema.parse(table)),
        )
        if model.profile is not None:
            model.screen.announce(cells, table.source)

        # A summary's numbers move together, so its column's cell says whose they are.
        used, both = [x.name for x in model.schema.given], np.hstack([cells, self.background.cells])
        places = {name: j for j, name in enumerate(used)}
        owners = np.array([places[column.name] for column in columns])
        wide, players = np.flatnonzero([x.is_wide for x in columns]), both[: len(used)].copy()
        players[owners[wide]] = np.arange(both.shape[1])

        def predict(mixed: Array, rows: Array) -> Array:
            mixed = mixed[owners]
            mixed[wide] = both[wide[:, None], mixed[wide].astype(int)]
            return predict_cells(model, self.rebase(mixed, rows), exposure[rows], self.statistic.of)

        background = self.background._replace(cells=players[:, len(table) :])
        game = Game(predict, players[:, : len(table)], background, model.block_rows)
        parts = game.parts(progress)
        shown = {name: _cells(table, name) for name in names or used}
        values, factors = (
            pd.DataFrame(each, columns=used)
            .reindex(columns=list(shown), fill_value=none)
            .to_numpy()
            for each, none in ((parts.values, 0.0), (parts.factors, 1.0))
        )
        base = parts.base if model.exposure or not len(table) else float(parts.base[0])
        of = f"{self.statistic.kind} of {self.statistic.subject}"
        return Explanation(values, base, of, pd.DataFrame(shown, index=index), factors)


def predict_cells(
    model: TableModel, cells: Array, exposure: Array, statistic: Callable[[Any], Array]
) -> Array:
    """Predict parsed cells ``[columns, rows]``. The statistic has rows on its last axis."""
    features = model.encode(unstacked(model.schema.columns, cells), exposure)
    return np.concatenate([statistic(each) for _, each in model.predict_blocks(features)], axis=-1)


def _given(model: TableModel, table: Table) -> Background:
    if not len(table):
        raise InputError(f"{table.source} has no rows; a background needs at least one")
    if len(table) > _MOST_GIVEN_ROWS:
        warn(f"{table.source}: took {_MOST_GIVEN_ROWS} of its {len(table):,} rows, at random")
        table = table.take(np.random.default_rng(0).permutation(len(table))[:_MOST_GIVEN_ROWS])
    cells = stacked(model.schema.columns, model.schema.parse(table))
    return Background(cells, np.full(len(table), 1 / len(table)))


def _cells(table: Table, name: str) -> Array:
    if not table.matches(name):  # It was left out of the model, so nothing asks for it.
        return np.full(len(table), np.nan)
    cells = table.cells(name)
    return cells.astype(object) if cells.dtype.kind == "T" else cells
