"""Format 1, of version 0.1: its model files, and the table model in its pickles."""

import sys
import types
from typing import Any

import numpy as np

from pacsquared._storage.codec import Record
from pacsquared._storage.migrations.format_2 import record, table

_CLASS_PATHS = {
    "column": ["Column"],
    "model": ["Layout", "TableModel"],
    "parsing": ["Style"],
    "recipe.committee": ["Committee"],
    "recipe.encoding": ["Encoder"],
    "recipe.heads": ["ClassHead", "NumericHead"],
    "recipe.selection": ["Selection"],
    "schema": ["Schema"],
    "settings": ["Settings"],
}


def migrate(contents: Any) -> Any:
    """Turn the contents of a format-1 file into those of format 3, by way of format 2's parts."""
    header, arrays = contents
    if header.get("kind") != "table":
        return contents
    parts: dict[str, Any] = {"calibration": None}
    for name, array in arrays.items():
        *path, last = name.split("/")
        node = parts
        for key in path:
            node = node.setdefault(key, {})
        node[last] = array
    network = parts["committee"]["members"]["network"]
    network["layers"] = [network["layers"][str(i)] for i in range(len(network["layers"]))]
    return _converted(header | parts)


def register_old_classes() -> None:
    """Let pickle find the classes that it names. They only hold attributes, for ``unpickled``."""
    for path, names in _CLASS_PATHS.items():
        module = types.ModuleType(f"pacsquared.tabular.{path}")
        vars(module).update({name: type(name, (types.SimpleNamespace,), {}) for name in names})
        sys.modules.setdefault(module.__name__, module)


def unpickled(model: Any, extra: dict[str, Any]) -> Any:
    """Return the format-3 contents of a pickle's table model."""

    def plain(value: Any) -> Any:
        value = vars(value) if isinstance(value, types.SimpleNamespace) else value
        if isinstance(value, dict):
            return {name: plain(item) for name, item in value.items()}
        return list(map(plain, value)) if isinstance(value, list | tuple) else value

    parts = plain(model)
    parts |= parts.pop("layout")
    return _converted(parts | {"kind": "table", "extra": extra})


def _converted(old: dict[str, Any]) -> Any:
    head, committee, settings = old["head"], old["committee"], old["settings"]
    network, outputs = committee["members"]["network"], len(old["targets"])

    def member(k: int) -> Record:
        params = {name: array[k] for name, array in network.items() if name != "layers"}
        layers = [{name: array[k] for name, array in each.items()} for each in network["layers"]]
        return record("NetworkMember", params=params | {"layers": layers}, outputs=outputs)

    zero = np.zeros(outputs)
    scaling = {"centre": zero, "spread": zero + 1, "offset": zero, "floor": zero - 40}
    if "centre" not in head:
        likelihood = record("Categorical", classes=len(head["background"]))
    else:
        likelihood = _likelihood(settings["likelihood"])
        counts = settings["likelihood"].endswith(("poisson", "binomial"))
        kept = {name: head[name] for name in ("centre", "spread", "floor")}
        scaling |= {"offset": head["centre"]} if counts else kept
    response = {"scaling": record("Scaling", **scaling), "baseline": head["background"]}
    hidden = settings["hidden"]
    parts = {name: old[name] for name in ("task_reason", "fingerprints", "held_out_by")} | {
        "calibration": old["calibration"],
        "encoder": record("Encoder", **old["encoder"]),
        "selection": record("Selection", **old["selection"]),
        "settings": settings | {"hidden": None if hidden is None else tuple(hidden)},
        "blend": record(
            "Blend",
            response=record("Response", likelihood=likelihood, **response),
            members=list(map(member, range(len(committee["weights"])))),
            weights=committee["weights"],
            log_factors=committee["widening"],
        ),
    }
    return table(old, parts)


def _likelihood(name: str) -> Record:
    if name.startswith("zero-inflated-"):
        return record("ZeroInflated", counts=_likelihood(name.removeprefix("zero-inflated-")))
    return record("LogNormal" if name == "lognormal" else name.title().replace("-", ""))
