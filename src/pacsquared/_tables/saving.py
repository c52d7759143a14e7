"""A table model as a JSON header and named arrays, and back."""

import warnings
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

import pacsquared._core.adjustments.correlation
import pacsquared._core.adjustments.rare
import pacsquared._core.likelihoods.bernoulli
import pacsquared._core.likelihoods.categorical
import pacsquared._core.registry
import pacsquared._core.targets.classes
import pacsquared._tables.learners.baseline
import pacsquared._tables.learners.borrowed
import pacsquared._tables.learners.linear
import pacsquared._tables.learners.network.forward
import pacsquared._tables.learners.ordered_logit
import pacsquared._tables.learners.ordinal
import pacsquared._tables.learners.process.kernel
import pacsquared._tables.learners.trees.forest  # noqa: F401 (these define classes that files name)
from pacsquared._reading.schema import Column, Schema
from pacsquared._storage import read_model, schema, write_model
from pacsquared._storage.codec import (
    EstimatorError,
    Lending,
    Record,
    UnknownClassError,
    decode,
    encode,
)
from pacsquared._storage.container import Contents
from pacsquared._tables.based import Based
from pacsquared._tables.model import TableModel
from pacsquared._tables.settings import Roles, Settings
from pacsquared.errors import DataWarning, InputError

_KIND = "table"
# The attributes that the schema has under other names.
_FIELDS = {"schema": "columns", "selection": "account"}


def save_model(model: TableModel, path: str | Path, extra: dict[str, Any] | None = None) -> None:
    """Write a model atomically. ``extra`` holds what an estimator needs beyond it."""
    write_model(path, *contents_of(model, extra or {}))


def load_model(path: str | Path) -> TableModel:
    return assemble(read_model(path), path)[0]


def contents_of(model: TableModel, extra: dict[str, Any]) -> tuple[dict[str, Any], Lending]:
    parts = {_FIELDS.get(f.name, f.name): getattr(model, f.name) for f in fields(model)}
    parts["columns"] = model.schema.to_json()
    parts["targets"] = [column.to_json() for column in model.targets]
    parts["exposure"] = model.exposure and model.exposure.to_json()
    parts |= {"settings": vars(model.settings), "roles": model.roles and vars(model.roles)}
    arrays = Lending()
    return {"kind": _KIND, "model": encode(Record(_KIND, parts), arrays), "extra": extra}, arrays


def assemble(
    contents: Contents, source: str | Path, estimators: Iterable[Any] = ()
) -> tuple[TableModel, dict[str, Any]]:
    """Return a model and its ``extra``, refusing one whose parts do not fit together."""
    header, arrays = contents
    if header.get("kind") != _KIND:
        raise InputError(f"{source} is not a table model; name a file that fit or save wrote")
    try:
        parts = decode({"dict": header["model"]["dict"]}, Lending(arrays, estimators))
        schema.check(_KIND, parts)
        parts["columns"] = Schema.from_json(parts["columns"])
        parts["targets"] = tuple(map(Column.from_json, parts["targets"]))
        parts["exposure"] = parts["exposure"] and Column.from_json(parts["exposure"])
        if parts["encoder"].base >= 0:
            parts["columns"] = Based(**vars(parts["columns"]), exposure=parts["exposure"])
        parts["settings"] = Settings(**parts["settings"])
        parts["roles"] = parts["roles"] and Roles(**parts["roles"])
        attributes = {field: name for name, field in _FIELDS.items()}
        model = TableModel(**{attributes.get(field, field): part for field, part in parts.items()})
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            _try_out(model)
        return model, dict(header["extra"])
    except EstimatorError:
        raise InputError(
            f"{source} holds no code, and so not the estimators among its members; load it in "
            "Python, and pass the fitted model's estimators_ as estimators="
        ) from None
    except UnknownClassError as error:
        raise InputError(
            f"{source} was fitted with your own class {error}; define or import it before loading"
        ) from None
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{source} is damaged: its parts do not fit together; restore it or fit the model again"
        ) from error


def _try_out(model: TableModel) -> None:
    columns = model.schema.columns
    model.encoder.check(columns)
    if model.profile is not None:
        model.profile.check(columns)
    # An ordinary row, and one of each column's last level or of numbers far beyond the range.
    last = [len(column.levels) - 1 if column.kind == "category" else 10**12 for column in columns]
    predicted = model.predict(
        model.encode([np.array([min(each, 0), each]) for each in last], np.ones(2))
    )
    predicted.log_prob(np.ones((2, len(model.targets)), int))
    if model.classes:
        predicted.sets().reshape(2, len(model.classes))
    if np.isnan(predicted.probabilities() if model.classes else predicted.interval()).any():
        raise ValueError("it predicts nothing")
    model.selection.describe()
