"""A fit as a header and arrays. The model's code is not stored, but given again to load it."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np

from pacsquared._arrays import Array, Tree
from pacsquared._engine import noise
from pacsquared._engine.history import History
from pacsquared._engine.model import Model, check_model
from pacsquared._engine.posteriors import Ensemble, FullRank, LowRank, MeanField, Point, Posterior
from pacsquared._engine.supervised import NetworkModel
from pacsquared._engine.usercode import is_built_in
from pacsquared._storage import read_model, write_model
from pacsquared.errors import InputError

_KIND = "fit"
_FAMILIES = {kind.__name__: kind for kind in (Ensemble, Point, MeanField, LowRank, FullRank)}


def storable(leaf: Any) -> Array:
    """Return an array that the container takes. Types that NumPy lacks go as their bits.

    ``view`` with the original type, such as bfloat16, brings one back.
    """
    array = np.asarray(leaf)
    return array if array.dtype.type.__module__ == "numpy" else array.view(f"u{array.itemsize}")


def write(path: str | Path, parts: dict[str, Any]) -> None:
    """Write the fields of a ``Fitted`` atomically."""
    _check_path(path)
    posterior, history = parts["posterior"], parts["history"]
    state = jax.device_put(parts["state"])
    arrays = {f"state.{i}": storable(leaf) for i, leaf in enumerate(jax.tree.leaves(state))}
    if (first := parts["first_order"]) is not None:
        arrays |= {f"first.{i}": storable(x) for i, x in enumerate(jax.tree.leaves(first.state))}
    if history is not None:
        arrays |= {f"history.{name}": np.asarray(row) for name, row in vars(history).items()}
    header = {
        "kind": _KIND,
        "family": type(posterior).__name__,
        "settings": vars(posterior) if type(posterior) in _FAMILIES.values() else None,
        "model": _settings(parts["model"]),
        "form": _form(state),
        "key": np.asarray(jax.random.key_data(noise.as_key(parts["key"]))).tolist(),
        "draws": parts["draws"],
        "kept": first and {"share": parts["share"], "draws": first.draws},
        "trained_on": parts["trained_on"],
        "exact_noise": parts["_exact_noise"],
    }
    write_model(path, header, arrays)


def read(path: str | Path, model: Model, posterior: Posterior | None) -> tuple[dict[str, Any], Any]:
    """Return the fields of a ``Fitted`` and of any ``first_order`` one. Refuse another model."""
    _check_path(path)
    check_model(model)
    header, arrays = read_model(path)
    if header.get("kind") != _KIND:
        raise InputError(
            f"{path} was not written by Fitted.save; load a table model with PAC2Regressor.load "
            "or PAC2Classifier.load, and resume a checkpoint with fit"
        )
    try:
        family = _family(header, path, posterior)
        saved = dict(header["model"]), dict(header["form"])
        leaves = [arrays.pop(f"state.{i}") for i in range(len(saved[1]))]
        kept = header.get("kept") and (float(header["kept"]["share"]), header["kept"]["draws"])
        firsts = [arrays.pop(f"first.{i}") for i in range(len(leaves) if kept else 0)]
        history = {name.removeprefix("history."): row for name, row in arrays.items()}
        parts = {
            "history": History(**history) if history else None,
            "draws": header["draws"],
            "key": np.array(header["key"], np.uint32).reshape(2),
            "trained_on": float(header.get("trained_on", 0)),
            "_exact_noise": bool(header["exact_noise"]),
        }
    except InputError:
        raise
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged; restore it, or fit the model again") from error
    like = jax.eval_shape(lambda key: family.init(model, key), noise.as_key(0))
    settings, form = _settings(model), _form(like)
    differences = [(n, was, settings[n]) for n, was in saved[0].items() if n in settings]
    differences += [(n, saved[1].get(n, "absent"), form.get(n, "absent")) for n in saved[1] | form]
    for name, was, now in differences:
        if was != now:
            raise InputError(
                f"{path} was fitted with another model: {name} was {was} and is now {now}; "
                "pass the model that was fitted"
            )
    wanted, structure = jax.tree.flatten(like)

    def fields(leaves: list[Array]) -> dict[str, Any]:
        by_name = dict(zip(saved[1], leaves, strict=True))
        state = [by_name[name].view(leaf.dtype) for name, leaf in zip(form, wanted, strict=True)]
        whole = jax.device_put(jax.tree.unflatten(structure, state))
        return {"model": model, "posterior": family, "state": whole, **parts}

    if not kept:
        return fields(leaves), None
    return fields(leaves) | {"share": kept[0]}, fields(firsts) | {
        "history": None,
        "draws": kept[1],
        "trained_on": 0.0,
    }


def _family(header: dict[str, Any], path: str | Path, given: Any) -> Posterior:
    name, settings = header["family"], header["settings"]
    if given is None and settings is not None:
        family: Posterior = Point() if name == "Point" else _FAMILIES[name](**settings)
        return family
    if not isinstance(given, Posterior) or type(given).__name__ != name:
        raise InputError(f"{path} was fitted with the posterior {name}; pass one as posterior=")
    return given


def _form(state: Tree) -> dict[str, str]:
    leaves = jax.tree.leaves_with_path(state)
    return {f"state{jax.tree_util.keystr(at)}": f"{x.dtype}{list(x.shape)}" for at, x in leaves}


def _settings(model: Model) -> dict[str, Any]:
    """What changes a network's predictions although the parameters' shapes stay the same."""
    if not isinstance(model, NetworkModel):
        return {}
    found: dict[str, Any] = {"the likelihood": type(model.likelihood).__name__}
    for name, part in (("network", model.network), ("likelihood", model.likelihood)):
        if is_built_in(part) and dataclasses.is_dataclass(part):
            for field, value in vars(part).items():
                if field != "initial_scale":
                    plain = float(value) if isinstance(value, int | float | np.number) else None
                    found[f"the {name}'s {field}"] = str(value) if plain is None else plain
    return found


def _check_path(path: Any) -> None:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a file, not a {type(path).__name__}")
