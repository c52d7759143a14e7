"""A table model as a JSON header and named arrays, and back."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import jax
import numpy as np

from pacsquared._arrays import Tree
from pacsquared._reading.schema import Column, Schema
from pacsquared._storage import read_model, write_model
from pacsquared._tabular.model import Layout, TableModel
from pacsquared._tabular.recipe.committee import Committee
from pacsquared._tabular.recipe.encoding import Encoder
from pacsquared._tabular.recipe.heads import ClassHead, Head, NumericHead
from pacsquared._tabular.recipe.selection import Selection
from pacsquared._tabular.settings import Settings
from pacsquared.errors import InputError

_KIND = "table"


def save_model(model: TableModel, path: str | Path, extra: dict[str, Any] | None = None) -> None:
    """Write a model. ``extra`` holds what an estimator needs beyond it."""
    layout, committee = model.layout, model.committee
    header = {
        "kind": _KIND,
        "settings": jax.tree.map(_plain, asdict(model.settings) | {"hidden": layout.hidden}),
        "schema": layout.schema.to_json(),
        "targets": [column.to_json() for column in layout.targets],
        "exposure": layout.exposure and layout.exposure.to_json(),
        "task_reason": model.task_reason,
        "held_out_by": model.held_out_by,
        "selection": model.selection.to_json(),
        "extra": extra or {},
    }
    head = {name: array for name, array in vars(layout.head).items() if name != "name"}
    arrays = {
        "encoder": vars(layout.encoder),
        "head": head,
        "committee": vars(committee),
        "calibration": model.calibration,
        "fingerprints": model.fingerprints,
    }
    write_model(path, header, {name: np.asarray(leaf) for name, leaf in _named(arrays).items()})


def load_model(path: str | Path) -> TableModel:
    return load_with_extra(path)[0]


def load_with_extra(path: str | Path) -> tuple[TableModel, dict[str, Any]]:
    """Read a model, refusing one whose parts do not fit together."""
    header, arrays = read_model(path)
    if header.get("kind") != _KIND:
        raise InputError(f"{path} is not a table model; name a file that fit or save wrote")
    try:
        model = _assemble(header, arrays)
        _check(model, arrays)
        return model, dict(header["extra"])
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged: its parts do not fit together; restore it or fit the model again"
        ) from error


def _assemble(header: dict[str, Any], arrays: dict[str, Any]) -> TableModel:
    def part(prefix: str, kind: Any) -> dict[str, Any]:
        return {f.name: arrays[f"{prefix}/{f.name}"] for f in fields(kind) if f.name != "name"}

    settings = Settings(**header["settings"] | {"hidden": tuple(header["settings"]["hidden"])})
    targets = tuple(map(Column.from_json, header["targets"]))
    head: Head = (
        ClassHead(**part("head", ClassHead))
        if targets[0].kind == "category"
        else NumericHead(settings.likelihood, **part("head", NumericHead))
    )
    exposure = None if header["exposure"] is None else Column.from_json(header["exposure"])
    encoder = Encoder(**part("encoder", Encoder))
    schema = Schema.from_json(header["schema"])
    layout = Layout(schema, targets, exposure, encoder, head, settings.layers)
    weights, widening = arrays["committee/weights"], arrays["committee/widening"]

    def stored(path: Any, like: Any) -> Any:
        array = arrays[f"committee/members/{_name(path)}"]
        _require(array.shape == (len(weights), *like.shape) and array.dtype.kind == "f")
        return array

    shapes = jax.eval_shape(layout.model.init, np.zeros(2, np.uint32))
    return TableModel(
        layout=layout,
        settings=settings,
        committee=Committee(jax.tree.map_with_path(stored, shapes), weights, widening),
        selection=Selection(**header["selection"]),
        task_reason=str(header["task_reason"]),
        calibration=arrays["calibration"] if settings.conformal else None,
        fingerprints=arrays["fingerprints"],
        held_out_by=header["held_out_by"],
    )


def _check(model: TableModel, arrays: dict[str, Any]) -> None:
    layout, committee = model.layout, model.committee
    _require(all(np.isfinite(array).all() for array in arrays.values()))
    _require(committee.weights.ndim == 1 and committee.widening.shape == committee.weights.shape)
    _require(len(committee.weights) > 0 and (committee.weights > 0).all())
    _require(model.fingerprints.ndim == 1 and model.held_out_by in (None, "group", "time"))
    floats = [committee.weights, committee.widening, layout.head.background]
    _require(all(array.dtype.kind == "f" for array in floats))
    _require(np.abs(committee.widening).max() < 10)
    layout.encoder.check(layout.schema.columns)
    head, outputs = layout.head, len(layout.targets)
    _require(head.background.shape == (head.likelihood.size, outputs))
    if isinstance(head, NumericHead):
        _require({head.centre.shape, head.spread.shape, head.floor.shape} == {(outputs,)})
        _require((head.spread > 0).all() and {c.kind for c in layout.targets} == {"number"})
    else:
        _require(outputs == 1 and len(head.background) == len(model.classes))
    _require(layout.exposure is None or layout.exposure.kind == "number")
    if model.calibration is not None:
        _require(model.calibration.shape[1:] == ((outputs,) if outputs > 1 else ()))
        _require(len(model.calibration) > 0)
    model.selection.describe()


def _require(condition: Any) -> None:
    if not condition:
        raise ValueError("inconsistent model")


def _named(tree: Tree) -> dict[str, Any]:
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
