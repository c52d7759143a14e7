"""The data that a PyMC model holds, or that take their place."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph import ancestors
from pytensor.scalar import Cast

from pacsquared._arrays import Array
from pacsquared.errors import InputError
from pacsquared.pymc._graphs import SHAPES, Variable


@dataclass(frozen=True)
class Data:
    """A snapshot of a model's data, which leaves the model as it is.

    Attributes:
        constants: What stands for each ``pm.Data`` and each dimension's length.
        coords: The labels along the dimensions that have them.
        absent: The observed variables whose outcomes are not among the data.
        outcomes: By observed variable, its outcomes as they were given, before PyMC casts them.
        weights: Likewise, its rows' weights.
    """

    constants: dict[Variable, Variable]
    coords: dict[str, list[Any]]
    absent: list[str]
    outcomes: dict[str, Array] = field(default_factory=dict)
    weights: dict[str, Array] = field(default_factory=dict)


def snapshot(model: pm.Model, new: Any = None) -> Data:
    """Take the model's data, with ``new`` values of ``pm.Data`` and labels of dimensions."""
    new = {} if new is None else new
    held = {each.name: each for each in _shared(list(model.named_vars.values())) if each.name}
    held = {name: each for name, each in held.items() if name in model.named_vars}
    if not hasattr(new, "keys"):
        raise InputError(f"data must map names of pm.Data to arrays, not be a {type(new).__name__}")
    names = list(new.keys())
    for name in (name for name in names if name not in held and name not in model.coords):
        raise InputError(
            f"{name!r} is neither a pm.Data nor a dimension of the model, which has "
            f"{[*held, *model.coords]}; wrap what changes in pm.Data"
        )
    values, outcomes = {}, {}
    observed = {_uncast(model.rvs_to_values[each]): each.name for each in model.observed_RVs}
    for name, each in ({n: held[n] for n in names if n in held} | held).items():
        given = np.asarray(new[name] if name in names else each.get_value())
        if each in observed and given.dtype.kind == "f":
            outcomes[observed[each]], given = given, np.where(np.isnan(given), 0, given)
        if name in names:
            values[each] = _fitting(each, given)
    coords = {name: list(new[name]) for name in names if name not in held}
    lengths = _lengths(model, values, coords)
    absent, stale = [], []
    for variable in model.observed_RVs if values else ():
        sources = _shared([model.rvs_to_values[variable]])
        if not sources or any(each not in values for each in sources):
            absent.append(variable.name)
            stale += [each for each in sources if each not in values]
    # Outcomes that are left out may still set the number of rows.
    rows = {len(old.get_value()): len(each) for old, each in values.items() if each.ndim}
    for each in stale:
        if (old := each.get_value()).ndim:
            values[each] = np.resize(old, (rows.get(len(old), len(old)), *old.shape[1:]))
    for name, each in held.items():
        dims = zip(model.named_vars_to_dims.get(name, ()), each.get_value().shape, strict=False)
        if (
            each not in values
            and each not in stale
            and any(lengths.get(d, n) != n for d, n in dims)
        ):
            raise InputError(f"{name!r} keeps its old length; {SHAPES}")
    values |= {model.dim_lengths[name]: np.asarray(length) for name, length in lengths.items()}
    graphs = [*model.named_vars.values(), *model.rvs_to_values.values()]
    constants = {
        each: pt.constant(np.array(values.get(each, each.get_value()), each.dtype))
        for each in _shared(graphs)
    }
    for name, labels in model.coords.items():
        if labels is not None and lengths.get(name, len(labels)) == len(labels):
            coords.setdefault(name, list(labels))
    _refuse_negative_codes(graphs, {each: constants[each].data for each in held.values()})
    return Data(constants, coords, absent, outcomes)


def _uncast(variable: Variable) -> Variable:
    cast = variable.owner and isinstance(getattr(variable.owner.op, "scalar_op", None), Cast)
    return variable.owner.inputs[0] if cast else variable


def _refuse_negative_codes(graphs: list[Variable], values: Mapping[Variable, Array]) -> None:
    """Refuse -1, which is pandas' code for an unseen level, as it would read the last group."""
    for node in (each.owner for each in ancestors(graphs) if each.owner):
        if type(node.op).__name__.startswith("AdvancedSubtensor"):
            for index in map(_uncast, node.inputs[1:]):
                if index in values and np.any(values[index] < 0):
                    raise InputError(
                        f"{index.name!r} holds the code {values[index].min()}, which would read "
                        "the last group; number groups from 0, and add new ones' labels at the end"
                    )


def _shared(graphs: list[Variable]) -> list[Variable]:
    found = (each for each in ancestors(graphs) if isinstance(each, SharedVariable))
    return [each for each in found if isinstance(each.type, pt.TensorType)]


def _fitting(held: Variable, given: Any) -> Array:
    given = np.asarray(given)
    with np.errstate(invalid="ignore"):
        numeric = given.dtype.kind in "biuf"
        whole = held.dtype.startswith("float") or (numeric and (given % 1 == 0).all())
    if not numeric or not whole or given.ndim != held.ndim:
        raise InputError(
            f"{held.name!r} holds {held.dtype} on {held.ndim} axes, not {given.dtype} on "
            f"{given.ndim}; code the new data as the training data were"
        )
    if held.dtype.startswith(("int", "uint")) and given.size:
        limits = np.iinfo(held.dtype)
        if given.min() < limits.min or given.max() > limits.max:
            raise InputError(
                f"{held.name!r} holds {held.dtype}, which cannot keep "
                f"{max(given.flat, key=abs):g}; build the model with floats in it"
            )
    return np.asarray(given)


def _lengths(
    model: pm.Model, values: Mapping[Variable, Array], coords: Mapping[str, list[Any]]
) -> dict[str, int]:
    lengths = {name: len(labels) for name, labels in coords.items()}
    for held, each in values.items():
        for name, length in zip(
            model.named_vars_to_dims.get(held.name, ()), each.shape, strict=False
        ):
            if name is not None and lengths.setdefault(name, length) != length:
                raise InputError(
                    f"{held.name!r} has {length} along {name!r}, where other data have "
                    f"{lengths[name]}; give them one length"
                )
    return lengths
