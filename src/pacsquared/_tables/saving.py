"""A table model as a JSON header and named arrays, and back."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

import pacsquared._core.likelihoods.categorical
import pacsquared._tables.learners.baseline
import pacsquared._tables.learners.network.forward
import pacsquared._tables.learners.ordered_logit
import pacsquared._tables.learners.ordinal
import pacsquared._tables.learners.process.kernel
import pacsquared._tables.learners.trees.forest  # noqa: F401 (these define classes that files name)
from pacsquared._reading.schema import Column, Schema
from pacsquared._storage import read_model, write_model
from pacsquared._storage.codec import UnknownClassError, decode, encode
from pacsquared._storage.container import Contents
from pacsquared._tables.model import TableModel
from pacsquared._tables.settings import Roles, Settings
from pacsquared.errors import InputError

_KIND = "table"


def save_model(model: TableModel, path: str | Path, extra: dict[str, Any] | None = None) -> None:
    """Write a model atomically. ``extra`` holds what an estimator needs beyond it."""
    write_model(path, *contents_of(model, extra or {}))


def load_model(path: str | Path) -> TableModel:
    return assemble(read_model(path), path)[0]


def contents_of(model: TableModel, extra: dict[str, Any]) -> Contents:
    parts = {field.name: getattr(model, field.name) for field in fields(model)}
    parts["settings"] = vars(model.settings)
    parts["roles"] = model.roles and vars(model.roles)
    arrays: dict[str, Any] = {}
    header = {
        "kind": _KIND,
        "schema": parts.pop("schema").to_json(),
        "targets": [column.to_json() for column in parts.pop("targets")],
        "exposure": (exposure := parts.pop("exposure")) and exposure.to_json(),
        "extra": extra,
    }
    return header | {"parts": encode(parts, arrays)}, arrays


def assemble(contents: Contents, source: str | Path) -> tuple[TableModel, dict[str, Any]]:
    """Return a model and its ``extra``, refusing one whose parts do not fit together."""
    header, arrays = contents
    if header.get("kind") != _KIND:
        raise InputError(f"{source} is not a table model; name a file that fit or save wrote")
    try:
        parts = decode(header["parts"], arrays)
        roles = parts.get("roles")
        model = TableModel(
            schema=Schema.from_json(header["schema"]),
            targets=tuple(map(Column.from_json, header["targets"])),
            exposure=header["exposure"] and Column.from_json(header["exposure"]),
            **parts
            | {"settings": Settings(**parts["settings"]), "roles": roles and Roles(**roles)},
        )
        _try_out(model)
        return model, dict(header["extra"])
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
    blank = model.encoder.encode(columns, [np.zeros(1, int)] * len(columns), np.ones(1))
    _, predicted = next(model.predict_blocks(blank))
    predicted.log_prob(np.ones((1, len(model.targets)), int))
    if model.classes:
        predicted.sets().reshape(len(model.classes))
    model.selection.describe()
    if model.profile is not None:
        model.profile.check(columns)
