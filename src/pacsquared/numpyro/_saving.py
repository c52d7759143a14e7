"""A predictor's members in a model file, and back. The model itself is code, and is not stored."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from pacsquared._core.keeping import AUTO, Auto
from pacsquared._storage import read_model, write_model
from pacsquared._storage.codec import UnknownClassError, decode, encode
from pacsquared.errors import InputError
from pacsquared.numpyro._fitting.sandwich import Sandwich
from pacsquared.numpyro._model.program import Program, Values
from pacsquared.numpyro._model.rows import RowSites
from pacsquared.numpyro._model.scorer import Draws
from pacsquared.numpyro._prediction import Members
from pacsquared.objectives import FirstOrder, Mixture, Objective, SecondOrder

_KIND = "predictor"
_OBJECTIVES = {kind.__name__: kind for kind in (FirstOrder, SecondOrder, Mixture)}


class Contents(NamedTuple):
    """All that a predictor needs besides its model.

    Attributes:
        objective: A file keeps a user's own as None.
        doubt: Draws of the latents for ``summary``, or what will make them.
        arguments: The ``stand_ins`` of the training arguments, on which another model can be tried.
    """

    members: Members
    key: jax.Array
    layout: RowSites
    objective: Objective | Auto | None
    converged: bool | None
    doubt: Values | Sandwich | None = None
    arguments: Any = None


def stand_ins(program: Program) -> Any:
    """The arguments, with each array's shape and type in its place; None unless all are plain."""

    def described(value: Any) -> Any:
        if isinstance(value, np.ndarray | jax.Array) and np.dtype(value.dtype).kind in "biuf":
            return {"shape": list(value.shape), "type": value.dtype.name}
        return value if isinstance(value, int | float | None) else ...

    args, kwargs = (
        list(map(described, program.args)),
        {n: described(x) for n, x in program.kwargs.items()},
    )
    return None if ... in (*args, *kwargs.values()) else [args, kwargs]


def made_up(arguments: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Arguments of zeros, from their ``stand_ins``."""

    def zeros(x: Any) -> Any:
        return np.broadcast_to(np.zeros((), x["type"]), x["shape"]) if isinstance(x, dict) else x

    return tuple(map(zeros, arguments[0])), {name: zeros(x) for name, x in arguments[1].items()}


def write(path: str | Path, saved: Contents, signature: Any = None) -> None:
    """Write the file. ``signature`` holds plain values by which to know the model again."""
    arrays: dict[str, Any] = {}
    objective: Any = saved.objective
    if objective != AUTO:
        known = type(objective) in _OBJECTIVES.values()
        objective = (type(objective).__name__, asdict(objective)) if known else None
    layout = saved.layout
    names = [None if x is None else list(x) for x in (layout.data_sites, layout.row_latents)]
    parts = {
        "draws": saved.members.draws,
        "posterior": saved.members.posterior,
        "share": saved.members.share,
        "doubt": saved.doubt,
        "arguments": saved.arguments,
        "key": (jax.random.key_data(saved.key), str(jax.random.key_impl(saved.key))),
        "layout": [layout.row_plate, *names, list(layout.priors)],
        "objective": objective,
        "converged": saved.converged,
        "signature": signature,
    }
    write_model(path, {"kind": _KIND, "parts": encode(parts, arrays)}, arrays)


def read(path: str | Path) -> tuple[Contents, Any]:
    header, arrays = read_model(path)
    if header.get("kind") != _KIND:
        raise InputError(f"{path} is not a predictor; name a file that Predictor.save wrote")
    try:
        parts = decode(header["parts"], arrays)
        objective, (words, kind) = parts["objective"], parts["key"]
        posterior = parts["posterior"] and Draws(*parts["posterior"])
        return Contents(
            Members(Draws(*parts["draws"]), posterior, parts.get("share")),
            jax.random.wrap_key_data(words, impl=kind),
            RowSites(*parts["layout"]),
            objective if objective in (AUTO, None) else _OBJECTIVES[objective[0]](**objective[1]),
            parts["converged"],
            parts.get("doubt"),
            parts.get("arguments"),
        ), parts["signature"]
    except (LookupError, TypeError, ValueError, UnknownClassError) as error:
        raise InputError(
            f"{path} is damaged: its parts do not fit together; restore it or fit the model again"
        ) from error
