"""The records that ``schema.toml`` lists, and the check of their arrays."""

import functools
import re
import tomllib
from importlib import resources
from typing import Any

import numpy as np

_ARRAY = re.compile(r"(float|int|bool)\[(.*?)\]")
_DTYPES = {"float": "f", "int": "iu", "bool": "b"}


@functools.cache
def records() -> dict[str, dict[str, Any]]:
    """Return each kind of record's fields, with what they hold."""
    return tomllib.loads((resources.files(__package__) / "schema.toml").read_text("utf-8"))


def check(kind: str, fields: dict[str, Any]) -> None:
    """Raise ValueError unless each array has its type, and axes of one name have one length."""
    _check(records()[kind], fields)


def _check(described: dict[str, Any], fields: dict[str, Any]) -> None:
    lengths: dict[str, int] = {}
    for name, value in fields.items():
        if isinstance(holds := described[name], dict):
            for each in value if isinstance(value, list) else [value or {}]:
                _check(holds, each)
            continue
        shapes = [] if value is None and holds.endswith("?") else _ARRAY.findall(holds)
        if shapes and not any(
            _fits(value, kind, axes.split(", "), lengths) for kind, axes in shapes
        ):
            raise ValueError(f"{name} is not {holds}")


def _fits(value: Any, dtype: str, axes: list[str], lengths: dict[str, int]) -> bool:
    array = np.asarray(value)
    if array.dtype.kind not in _DTYPES[dtype] or array.ndim != len(axes) * bool(axes[0]):
        return False
    return all(
        length == (int(axis) if axis.isdigit() else lengths.setdefault(axis, length))
        for axis, length in zip(axes, array.shape, strict=False)
    )
