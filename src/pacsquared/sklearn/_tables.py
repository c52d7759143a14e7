"""scikit-learn's separate ``X``, ``y`` and weights as one table."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import scipy

from pacsquared._reading.table import Table, as_table
from pacsquared._reading.values.vectors import MOST_PLAIN
from pacsquared.errors import InputError


def has_names(data: Any) -> bool:
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        data = data[0]
    names = getattr(data, "column_names", getattr(data, "columns", None))
    names = data if isinstance(data, Mapping) else names
    return names is not None and any(isinstance(name, str) for name in names)


def is_wide(X: Any) -> bool:
    """Whether a fit reads it as one column of vectors."""
    return hasattr(X, "toarray") and X.shape[-1] > MOST_PLAIN


def stored_as(X: Any, width: int) -> Any:
    """Make rows sparse if a model was fitted to a wide matrix of this ``width``; of 0, dense."""
    if not width:
        return X.toarray() if hasattr(X, "toarray") else X
    if np.shape(X)[1:] != (width,):
        raise InputError(f"the model is expecting {width} features as input, not {np.shape(X)}")
    return scipy.sparse.csr_array(X)


def feature_table(X: Any, source: str = "X") -> Table:
    """Read features, refusing the shapes that scikit-learn refuses, in its words."""
    shape = getattr(X, "shape", None)
    if shape is None and not has_names(X):
        shape = np.asarray(X, dtype=object).shape
    if shape is not None and len(shape) == 1:
        raise InputError(
            f"{source} has one dimension. Reshape your data with .reshape(-1, 1) if it is one "
            "feature, or .reshape(1, -1) if it is one row"
        )
    if shape is not None and tuple(shape[1:]) == (0,):
        raise InputError(
            f"{source} has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
    table = as_table(X, source)
    if not len(table):
        raise InputError(f"{source} has no rows; pass at least one")
    return table


def check_paired(X: Any, **others: Any) -> None:
    """Rows are paired by position, so refuse series whose labels say that they belong otherwise."""
    for name, values in others.items():
        if hasattr(X, "iloc") and hasattr(values, "iloc") and len(X) == len(values):
            index = values.index
            if index.is_unique and not index.equals(X.index) and index.isin(X.index).all():
                raise InputError(
                    f"{name} has the index labels of X in another order; pass {name}.loc[X.index] "
                    f"to pair rows by label, or {name}.to_numpy() to pair them by position"
                )


def target_names(y: Any, count: int) -> list[str]:
    """The names that ``y`` carries, or else y, or y0, y1, ..."""
    if has_names(y) or isinstance(getattr(y, "name", None), str):
        return list(as_table(y, "y").names)
    return ["y"] if count == 1 else [f"y{i}" for i in range(count)]


def column_name(table: Table, column: Any) -> str:
    """Find a column by name or by position."""
    if not isinstance(column, Integral):
        return table.find(column)
    if not -len(table.names) <= int(column) < len(table.names):
        raise InputError(f"X has no column {column}: it has {len(table.names)}, counted from 0")
    return table.names[int(column)]


def constraints(given: Any, table: Table) -> dict[str, int]:
    """Read ``monotonic_cst``: a sign for each column, or a mapping from some columns to theirs."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        if np.shape(given) != (len(table.names),):
            raise InputError(
                f"monotonic_cst must list a sign for each of X's {len(table.names)} columns, or "
                "map some of them to theirs"
            )
        given = dict(enumerate(given))
    if wrong := [sign for sign in given.values() if sign not in (-1, 0, 1)]:
        raise InputError(f"each sign in monotonic_cst must be -1, 0 or 1, not {wrong[0]!r}")
    return {column_name(table, column): int(sign) for column, sign in given.items()}


def unused_name(name: str, taken: Iterable[str]) -> str:
    return unused_name(f"{name}'", taken) if name in taken else name


def joined(features: Table, others: Mapping[str, Mapping[str, Any]]) -> Table:
    """Add columns, which are given by the argument that they came from."""
    columns = dict(features.columns)
    for source, named in others.items():
        for name, cells in named.items():
            if len(cells) != len(features):
                raise InputError(
                    f"{features.source} has {len(features)} rows but {source} has {len(cells)}; "
                    "pass one value for each row"
                )
            columns[name] = cells
    return replace(features, columns=columns)
