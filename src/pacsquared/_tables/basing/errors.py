"""Honest errors of a base: predictions of rows that it has not learned from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.validation.folds import deal
from pacsquared._reading.messages import warn
from pacsquared._reading.schema import Schema
from pacsquared._tables.based import base_place, with_base, without_base
from pacsquared._tables.parsed import Parsed
from pacsquared._tables.preparing import Split
from pacsquared._tables.rows import Rows
from pacsquared.errors import InputError

_HANDS = 5
_LEAST_ROWS, _MOST_ROWS = 100, 2000
# On six tables and five models, this correlation was below 0 on new rows. On training rows whose
# errors were over a fifth too small, it was at least 0.27.
_IN_SAMPLE = 0.2


@dataclass(frozen=True)
class Refit:
    """A base that is yet to be fitted. Rows go by their positions in the table.

    Attributes:
        fit: Fits a copy to some rows and their outcomes.
        predict: Gives a copy's predictions of some rows, or with None of all validation rows.
        keep: Is handed the copy that will predict new rows.
    """

    fit: Callable[[Array, Array], Any]
    predict: Callable[[Any, Array | None], Array]
    keep: Callable[[Any], None]


def with_honest_base(rows: Rows, split: Split, base: Refit | None) -> Rows:
    """Fit a base to the folds. One that came fitted can only be checked."""
    if base is not None:
        return _cross_fitted(rows, split, base)
    _announce_in_sample(rows)
    return rows


def _cross_fitted(rows: Rows, split: Split, base: Refit) -> Rows:
    """Fill the base's column with each row's prediction by a copy that did not see the row."""
    if rows.seen.outcomes.ends is not None:
        raise InputError(
            "the base would take censored outcomes as seen; fit it yourself on other rows, and "
            "pass a FrozenEstimator or a column"
        )
    places, every = rows.seen.positions, rows.labelled.table.positions
    means, left = np.zeros(len(places)), np.ones(len(places), bool)

    def without(unseen: Array) -> Any:
        """Odd rows count too, as they would if the user fitted it."""
        used = ~np.isin(every, np.r_[places[unseen], rows.calibration.positions])
        return base.fit(every[used], rows.labelled.outcomes.y[used, 0])

    base.keep(whole := without(np.arange(0)))
    for fold in split.folds if rows.validation is None else ():
        if len(fold.held):
            means[fold.held] = base.predict(without(fold.weights == 0), places[fold.held])
            left[fold.held] = False
    if left.any():  # Rows that only train: of a large table, or the earliest.
        rest, judged = np.flatnonzero(left), np.flatnonzero(~left)
        units = np.unique(split.units[rest], return_inverse=True)[1]
        for hand in deal(units if units.any() else rest, _HANDS):
            means[rest[hand]] = base.predict(without(np.r_[rest[hand], judged]), places[rest[hand]])

    def filled(part: Parsed, means: Array) -> Parsed:
        return replace(part, values=with_base(rows.schema, part.values, means / part.exposure))

    aside, given = rows.calibration, rows.validation
    if len(aside.positions):
        aside = filled(aside, base.predict(whole, aside.positions))
    given = given and filled(given, base.predict(whole, None)[given.positions])
    return replace(rows, seen=filled(rows.seen, means), calibration=aside, validation=given)


def _announce_in_sample(rows: Rows) -> None:
    """Notice a base that was trained on these rows."""
    some = np.random.default_rng(0).permutation(len(rows.seen.outcomes))[:_MOST_ROWS]
    limit = max(_IN_SAMPLE, 3 / len(some) ** 0.5)
    if len(some) >= _LEAST_ROWS and leaning(rows.schema, rows.seen.take(some)) > limit:
        warn(
            f"{rows.labelled.table.source}: the base follows these rows' own noise, as if they "
            "were its training rows, so intervals would be too narrow; fit on rows that it has "
            "not seen, or pass the estimator unfrozen"
        )


def leaning(schema: Schema, seen: Parsed) -> float:
    """Where a model departs from an honest one on its training rows, its errors lean the same way.

    On new rows they cannot, however good it is, since it knows nothing of their noise.
    """
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.model_selection import cross_val_predict

    y, means = seen.outcomes.y[:, 0], seen.values[base_place(schema)] * seen.exposure
    if np.allclose(y, means, rtol=1e-6, atol=0):
        return 1.0
    if seen.outcomes.ends is not None or len(seen.values) == 1 or not np.ptp(y - means):
        return 0.0
    x = np.nan_to_num(np.column_stack([*without_base(schema, seen.values), seen.exposure]))
    trees = HistGradientBoostingRegressor(
        max_iter=40, learning_rate=0.2, max_leaf_nodes=12, max_bins=63
    )
    departures = means - cross_val_predict(trees, x, y, cv=3)
    return float(np.corrcoef(y - means, departures)[0, 1]) if np.ptp(departures) else 0.0
