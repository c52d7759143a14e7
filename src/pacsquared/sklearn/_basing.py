"""A scikit-learn estimator as a base: it is given ``X`` as the user gave it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from pacsquared._analysis.predictors import check_fitted
from pacsquared._arrays import Array
from pacsquared._reading.messages import quote
from pacsquared._reading.schema import Column
from pacsquared._reading.table import Table
from pacsquared._reading.values.text import TRUTH_PAIRS, fold
from pacsquared._tables.estimators import (
    fitted,
    is_estimator,
    is_frozen,
    name_of,
    predictions,
    using,
)
from pacsquared._tables.familiarity.profile import stacked
from pacsquared._tables.model import TableModel
from pacsquared._tables.targets import read_exposure
from pacsquared.errors import InputError
from pacsquared.sklearn._tables import column_name, has_names, unused_name


class Basing:
    """What ``base=`` adds to one fit: nothing, a column's role, or an estimator's predictions."""

    def __init__(self, base: Any, columns: list[str], targets: Sequence[str]) -> None:
        self.given, self.columns = base, columns
        self.name = unused_name(f"prediction of {name_of(base)}", [*columns, *targets])
        self.estimator = None if isinstance(base, str | Integral | None) else base
        self.fitted = base if is_frozen(base) else None
        if self.estimator is not None and (
            not is_estimator(base) or hasattr(base, "predict_proba")
        ):
            raise InputError(
                "base must be a regressor, or name a column of X that holds a model's "
                f"predictions, not a {type(base).__name__}"
            )
        self.stored = {} if self.estimator is None else {"base": name_of(base)}

    def column(self, features: Table) -> str | None:
        if self.estimator is not None:
            return self.name
        return None if self.given is None else column_name(features, self.given)

    def added(self, table: Table, X: Any) -> Table:
        """The column of an estimator that is yet to be fitted is filled once there are folds."""
        if self.fitted is not None:
            return with_predictions(table, self.name, self.fitted, X, self.columns)
        empty = {} if self.estimator is None else {self.name: np.zeros(len(table))}
        return replace(table, columns={**table.columns, **empty})

    def refit(self, X: Any, weights: Any, X_val: Any) -> Any:
        from pacsquared._tables.basing.errors import Refit

        if self.estimator is None or self.fitted is not None:
            return None
        X = X.tocsr() if hasattr(X, "tocsr") else X

        def fit(rows: Array, y: Array) -> Any:
            own = None if weights is None else np.asarray(weights, float)[rows]
            with using(self.estimator, "be fitted"):
                return fitted(self.estimator, _safe_indexing(X, rows), y, own)

        def predict(copy: Any, rows: Array | None) -> Array:
            x = _ordered(X_val, self.columns) if rows is None else _safe_indexing(X, rows)
            return predictions(copy, x)

        return Refit(fit, predict, lambda copy: setattr(self, "fitted", copy))


def check_same(base: Any, name: str | None, path: Any) -> None:
    """A file knows its base only by its class."""
    if name is None and base is not None:
        raise InputError(f"{path} was not fitted around an estimator; leave base out")
    if name is not None and (not is_estimator(base) or name_of(base) != name):
        raise InputError(
            f"{path} holds no code, and so not its {name}; pass the fitted one, which was the "
            "model's base_, as base="
        )
    check_fitted(base)


def with_predictions(table: Table, name: str, base: Any, X: Any, columns: list[str]) -> Table:
    if has_names(X) and not hasattr(X, "columns") and hasattr(base, "feature_names_in_"):
        X = pd.DataFrame({name: table.cells(name).tolist() for name in table.names})  # Of dicts.
    return replace(table, columns={**table.columns, name: predictions(base, _ordered(X, columns))})


def _ordered(X: Any, columns: list[str]) -> Any:
    """A frame may have the training columns in another order, and others too."""
    names = list(getattr(X, "columns", ()))
    return X[columns] if names != columns and set(columns) <= set(names) else X


@dataclass(frozen=True, eq=False)
class Rebasing:
    """Asks the base about rows that an explanation has changed.

    Attributes:
        given: Those rows and then any others whose cells they may take, as passed and as read.
    """

    model: TableModel
    base: Any
    columns: list[str]
    given: Sequence[tuple[Any, Table]]

    def __call__(self, cells: Array, rows: Array) -> Array:
        """Return ``cells [columns, n]``, which stand for these ``rows``, with the base's anew."""
        (X, table), (known, parsed), model = self.given[0], self._known, self.model
        frame, cells = known.iloc[rows].reset_index(drop=True), cells.copy()
        names = np.array([column.name for column in model.schema.columns])
        for column in model.schema.given[:-1]:
            name, own = table.find(column.name), names == column.name
            # A text is known by its whole summary.
            new, old = (np.cumsum(each[own], axis=0)[-1] for each in (cells, parsed))
            frame[name] = _written(column, new, known[name], old, rows)
        x = _ordered(frame, self.columns) if hasattr(X, "columns") else frame.to_numpy()
        exposure = read_exposure(table, model.exposure)[rows]
        cells[model.encoder.base] = predictions(self.base, x) / exposure
        return cells

    @cached_property
    def _known(self) -> tuple[pd.DataFrame, Array]:
        schema = self.model.schema
        parsed = [stacked(schema.columns, schema.parse(table)) for _, table in self.given]
        return pd.concat([self._frame(X) for X, _ in self.given]), np.hstack(parsed)

    def _frame(self, X: Any) -> pd.DataFrame:
        if hasattr(X, "toarray"):
            raise InputError("a base is explained on a frame or an array, not on a sparse matrix")
        if not hasattr(X, "columns"):
            return pd.DataFrame(X, columns=self.columns)
        return pd.DataFrame({str(name): X[name] for name in X.columns})


def _written(column: Column, cells: Array, raw: pd.Series, parsed: Array, rows: Array) -> Any:
    """Write parsed ``cells`` as the ``raw`` ones are written."""
    first = pd.Series(np.arange(len(parsed))).groupby(parsed, dropna=False).first()
    places = np.where(cells == parsed[rows], rows, first.reindex(cells).fillna(-1).astype(int))
    found, new = raw.iloc[places].reset_index(drop=True), places < 0
    if not new.any():
        return found
    if column.kind == "category":
        values: Any = np.array([*column.levels, None])[np.nan_to_num(cells, nan=-1).astype(int)]
        if raw.dtype.name == "category":
            levels = {str(level): level for level in raw.cat.categories}
            return found.mask(new, pd.Series(values).map(levels).astype(raw.dtype))
        values = pd.Series(values, dtype=object)
        return found.mask(new, pd.to_numeric(values) if raw.dtype.kind in "iuf" else values)
    if raw.dtype.kind in "biuf" and not column.is_wide:
        return cells
    if column.kind == "boolean" and (answers := _answers(raw)):
        return found.astype(object).mask(new, pd.Series(cells).map(answers))
    if raw.dtype.kind == "M":
        return found.mask(new, pd.to_datetime(pd.Series(cells), unit="D").dt.tz_localize(raw.dt.tz))
    raise InputError(
        f"the base cannot be given made-up cells of {quote(column.name)}; pass real rows as the "
        "background"
    )


def _answers(raw: pd.Series) -> dict[int, Any]:
    """Spell no and yes, under 0 and 1, after the first that is written."""
    word = next(iter(raw.dropna()), "")
    if not isinstance(word, str):
        return {0: type(word)(0), 1: type(word)(1)}
    case = str.upper if word.isupper() else str.title if word.istitle() else str.lower
    pair = next((each for each in TRUTH_PAIRS if fold(word) in each), ())
    return dict(enumerate(map(case, pair)))
