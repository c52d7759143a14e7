"""Objects as JSON and named arrays, and back. Decoding imports nothing and runs no stored code."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pacsquared.errors import InputError

_CLASSES: dict[str, type] = {}


class Stored:
    """A class that a model file may hold: its attributes are the arguments that build it again.

    A file names it by ``__name__``, so renaming it or an attribute needs a migration.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _CLASSES[_name(cls)] = cls


class Described:
    """Stands for an instance of one of our classes, in a migration that must not import it."""

    def __init__(self, name: str, /, **attributes: Any) -> None:
        self.name, self.attributes = name, attributes


def _name(kind: type) -> str:
    """Ours go by their bare names, so that they can move. Others' have their modules too."""
    ours = kind.__module__.startswith("pacsquared.")
    return kind.__name__ if ours else f"{kind.__module__}.{kind.__name__}"


def _class(name: str) -> type:
    """A user's class may have moved, as from a notebook to a module, if no other has its name."""
    if name in _CLASSES:
        return _CLASSES[name]
    _, dot, bare = name.rpartition(".")
    moved = [kind for known, kind in _CLASSES.items() if dot and known.endswith(f".{bare}")]
    if len(moved) != 1:
        raise UnknownClassError(name)
    return moved[0]


def encode(value: Any, arrays: dict[str, Any]) -> Any:
    """Return plain JSON values. Arrays are added to ``arrays``, and referred to by number."""
    if value is None or isinstance(value, str | int | float | np.generic):
        value = value.item() if isinstance(value, np.generic) else value
        return {"float": str(value)} if value in (np.inf, -np.inf) or value != value else value
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value), arrays)}
    if isinstance(value, Mapping):
        return {"dict": {name: encode(item, arrays) for name, item in value.items()}}
    if isinstance(value, Stored):
        value = Described(_name(type(value)), **vars(value))
    if isinstance(value, Described):
        return {"class": value.name, **encode(value.attributes, arrays)}
    if not hasattr(value, "__array__"):
        raise InputError(f"a model file cannot hold a {type(value).__name__}; keep arrays instead")
    arrays[name := str(len(arrays))] = np.asarray(value)
    return {"array": name}


def decode(data: Any, arrays: Mapping[str, Any]) -> Any:
    match data:
        case list(items):
            return [decode(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(decode(items, arrays))
        case {"float": text}:
            return float(text)
        case {"array": name}:
            return arrays[name]
        case {"dict": entries}:
            kind = _class(data["class"]) if "class" in data else dict
            return kind(**{name: decode(item, arrays) for name, item in entries.items()})
    return data


class UnknownClassError(Exception):
    """The file holds a class that this process has not defined."""
