"""Objects as JSON and named arrays, and back. Decoding imports nothing and runs no stored code."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

from pacsquared._storage import schema
from pacsquared.errors import InputError

_CLASSES: dict[str, type["Stored"]] = {}
_KINDS: dict[type, str] = {}


class Stored:
    """A class that a model file may hold. Its fields are the arguments that build it again.

    One of ours gives the ``kind`` of record that the schema has for it. If an attribute is named
    otherwise than its field there, ``attributes`` maps the field to it. A ``public`` one is known
    to pickle by its public name. A user's class goes by its module and name, with all attributes.
    """

    attributes: ClassVar[Mapping[str, str]] = {}

    def __init_subclass__(cls, kind: str | None = None, public: bool = False) -> None:
        super().__init_subclass__()
        _KINDS[cls] = kind or f"{cls.__module__}.{cls.__name__}"
        _CLASSES[_KINDS[cls]] = cls
        if public:
            cls.__module__ = "pacsquared"


class Record:
    """A stored object as plain fields. Migrations use it, so as to depend on no class."""

    def __init__(self, kind: str, fields: dict[str, Any]) -> None:
        self.kind, self.fields = kind, fields


class UnknownClassError(Exception):
    """The file holds a user's class that this process has not defined."""


class EstimatorError(Exception):
    """The file refers to an estimator that was not passed, or another one was."""


class Lending(dict[str, Any]):
    """A file's arrays, and other libraries' estimators, of which it keeps only the places."""

    def __init__(self, arrays: Any = (), estimators: Iterable[Any] = ()) -> None:
        super().__init__(arrays)
        self.estimators = list(estimators)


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
        value = _record(value)
    if isinstance(value, Record):
        return {"kind": value.kind, **encode(value.fields, arrays)}
    if isinstance(arrays, Lending) and hasattr(value, "fit"):
        if id(value) not in map(id, arrays.estimators):
            arrays.estimators.append(value)
        place = list(map(id, arrays.estimators)).index(id(value))
        return {"estimator": place, "class": type(value).__name__}
    if not hasattr(value, "__array__"):
        raise InputError(f"a model file cannot hold a {type(value).__name__}; keep arrays instead")
    arrays[name := str(len(arrays))] = np.asarray(value)
    return {"array": name}


def _record(value: Stored) -> Record:
    kind = _KINDS[type(value)]
    if "." in kind:
        return Record(kind, vars(value))
    names = value.attributes
    return Record(kind, {f: getattr(value, names.get(f, f)) for f in schema.records()[kind]})


def _built(kind: str, fields: dict[str, Any]) -> Stored:
    if "." not in kind:
        schema.check(kind, fields)
        names = _CLASSES[kind].attributes
        return _CLASSES[kind](**{names.get(field, field): value for field, value in fields.items()})
    # A user's class may have moved, as from a notebook to a module, if no other has its name.
    alike = [known for known in _CLASSES if known.endswith(kind[kind.rindex(".") :])]
    if kind not in alike and len(alike) != 1:
        raise UnknownClassError(kind)
    return _CLASSES[kind if kind in alike else alike[0]](**fields)


def decode(
    data: Any, arrays: Mapping[str, Any], build: Callable[[str, dict[str, Any]], Any] = _built
) -> Any:
    """``build`` makes an object of each record's kind and fields, from the innermost outward."""
    match data:
        case list(items):
            return [decode(item, arrays, build) for item in items]
        case {"tuple": items}:
            return tuple(decode(items, arrays, build))
        case {"float": text}:
            return float(text)
        case {"array": name}:
            return arrays[name]
        case {"estimator": place, "class": name}:
            given = getattr(arrays, "estimators", [])[place:]
            if not given or type(given[0]).__name__ != name:
                raise EstimatorError
            return given[0]
        case {"dict": entries}:
            fields = {name: decode(item, arrays, build) for name, item in entries.items()}
            return build(data["kind"], fields) if "kind" in data else fields
    return data
