"""A table model as the analyses see it: a ``Predictor`` that also knows something of its fit."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from pacsquared._analysis.predictors import unwrapped
from pacsquared._arrays import Array
from pacsquared._core.distributions.classes import Predicted, relabelled
from pacsquared._reading.files import read_table
from pacsquared._reading.messages import warn
from pacsquared._reading.table import Table, as_table
from pacsquared._tables.model import TableModel
from pacsquared._tables.overlap import Overlap, overlap
from pacsquared._tables.saving import load_model
from pacsquared.errors import DataWarning, InputError


@dataclass(frozen=True, eq=False)
class TablePredictor:
    """A table model, with features and labels as its user writes them.

    Attributes:
        prepare: Reads features that are not yet a table.
        classes, order: The user's labels, and the model's number for each.
    """

    model: TableModel
    prepare: Callable[[Any], Table]
    classes: Array
    order: Array

    @classmethod
    def of(cls, model: TableModel, prepare: Callable[[Any], Table] = as_table) -> Self:
        """Labels are the model's own texts."""

        def read(x: Any) -> Table:
            if not isinstance(x, str | Path):
                return prepare(x)
            table = read_table(x)
            for notice in table.notices:
                warn(notice)
            return table

        return cls(model, read, np.array(model.classes), np.arange(len(model.classes)))

    def table(self, x: Any) -> Table:
        return x if isinstance(x, Table) else self.prepare(x)

    def with_targets(self, table: Table, y: Any) -> Table:
        """Add the columns of ``y``, under the model's names and in its spelling."""
        model = self.model
        names, given = [column.name for column in model.targets], as_table(y, "y")
        if len(given.names) != len(names):
            raise InputError(
                f"y has {len(given.names)} columns, but the model predicts {len(names)}"
            )
        if len(given) != len(table):
            raise InputError(
                f"there are {len(table)} rows but y has {len(given)}; pass one for each"
            )
        if model.classes:
            texts = [model.classes[code] for code in self.order]
            spelling = dict(zip(self.classes.tolist(), texts, strict=True))
            labels = np.asarray(y, dtype=object).ravel().tolist()
            given = as_table({"y": ["" if pd.isna(x) else spelling.get(x, str(x)) for x in labels]})
        cells = map(given.cells, names if set(names) == set(given.names) else given.names)
        return replace(table, columns={**table.columns, **dict(zip(names, cells, strict=True))})

    def predict_distribution(self, x: Any) -> Predicted:
        return self._labelled(self.model.predict(self.model.features(self.table(x))))

    def predict_blocks(self, x: Any) -> Iterator[Predicted]:
        features = self.model.features(self.table(x))
        return (self._labelled(block) for _, block in self.model.predict_blocks(features))

    def _labelled(self, predicted: Any) -> Predicted:
        return relabelled(predicted, self.order, self.classes) if self.model.classes else predicted


def table_predictor(given: Any) -> TablePredictor | None:
    """Recognise a model file, a table model, or an estimator of one inside any pipelines."""
    if isinstance(given, str | Path):
        given = load_model(given)
    if isinstance(given, TableModel):
        return TablePredictor.of(given)
    estimator, prepare = unwrapped(given)
    if not isinstance(getattr(estimator, "model_", None), TableModel):
        return None
    own: TablePredictor = estimator._predictor()
    return replace(own, prepare=lambda x: own.prepare(prepare(x)))


def rows_seen(model: TableModel, table: Table, y: Array) -> Overlap:
    """Ask how many of these rows, with their targets ``[rows, targets]``, trained the model."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # Predicting gives them.
        return overlap(model.sketches, model.digests(model.schema.parse(table), y))


def constant(model: TableModel, log_exposure: Array) -> Any:
    """Return, for each row, the distribution that was fitted to the training targets alone."""
    target = model.blend.response if model.memory is None else model.memory.target
    return target.constant(target.baseline, log_exposure)
