"""A predictor's members in a model file, and back. The model itself is code, and is not stored."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import jax

from pacsquared._storage import read_model, write_model
from pacsquared._storage.codec import UnknownClassError, decode, encode
from pacsquared.errors import InputError
from pacsquared.numpyro._model.rows import RowSites
from pacsquared.numpyro._model.scorer import Draws
from pacsquared.objectives import FirstOrder, Mixture, Objective, SecondOrder

_KIND = "predictor"
_OBJECTIVES = {kind.__name__: kind for kind in (FirstOrder, SecondOrder, Mixture)}


class Contents(NamedTuple):
    """All that a predictor needs besides its model.

    Attributes:
        posterior: The first-order fit from which a second-order one set out.
        objective: A file keeps a user's own as None.
    """

    draws: Draws
    posterior: Draws | None
    key: jax.Array
    layout: RowSites
    objective: Objective | None
    converged: bool | None


def write(path: str | Path, saved: Contents, signature: Any = None) -> None:
    """Write the file. ``signature`` holds plain values by which to know the model again."""
    arrays: dict[str, Any] = {}
    objective: Any = saved.objective
    known = type(objective) in _OBJECTIVES.values()
    layout = saved.layout
    names = [None if x is None else list(x) for x in (layout.data_sites, layout.row_latents)]
    parts = {
        "draws": saved.draws,
        "posterior": saved.posterior,
        "key": (jax.random.key_data(saved.key), str(jax.random.key_impl(saved.key))),
        "layout": [layout.row_plate, *names, list(layout.priors)],
        "objective": (type(objective).__name__, asdict(objective)) if known else None,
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
        return Contents(
            Draws(*parts["draws"]),
            parts["posterior"] and Draws(*parts["posterior"]),
            jax.random.wrap_key_data(words, impl=kind),
            RowSites(*parts["layout"]),
            objective and _OBJECTIVES[objective[0]](**objective[1]),
            parts["converged"],
        ), parts["signature"]
    except (LookupError, TypeError, ValueError, UnknownClassError) as error:
        raise InputError(
            f"{path} is damaged: its parts do not fit together; restore it or fit the model again"
        ) from error
