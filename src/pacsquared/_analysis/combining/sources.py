"""Arrays, frames and files as one named row of values for each model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._reading.codes import without_codes
from pacsquared._reading.files import read_table
from pacsquared._reading.messages import printable, quote, warn
from pacsquared._reading.schema import infer_column
from pacsquared._reading.table import Table, as_table
from pacsquared.errors import InputError

_MINUS_INFINITY = ("-inf", "-infinity")


def read_array(path: str | Path) -> Array | None:
    """Return a .npy file's array, or None for a file of another kind."""
    if Path(path).suffix.lower() != ".npy":
        return None
    try:
        # Mapped, so that a damaged header cannot ask for more memory than the file has bytes.
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except OSError as error:
        raise InputError(f"{printable(path)}: {error.strerror}; check the path") from None
    except (ValueError, EOFError):
        raise InputError(f"{printable(path)} is not a plain array; write it with np.save") from None


def opened(models: Any) -> Any:
    """Return a file's array or table, a frame as a table, and anything else as it is."""
    if isinstance(models, str | Path):
        array = read_array(models)
        if array is not None:
            return array
        table = read_table(models)
        for notice in table.notices:
            warn(notice)
        return table
    return as_table(models, "models") if hasattr(models, "columns") else models


def by_name(models: Any) -> dict[str, Any]:
    """Name the entries of a mapping, a list or an array."""
    if isinstance(models, Mapping):
        return {str(name): model for name, model in models.items()}
    if isinstance(models, list | tuple) or np.ndim(models):
        return {
            f"{i} {type(model).__name__}" if hasattr(model, "predict") else f"model {i}": model
            for i, model in enumerate(models)
        }
    raise InputError(
        f"cannot combine a {type(models).__name__}; pass log-likelihoods [models, rows], a file "
        "of them, or a list of fitted classifiers"
    )


def table_log_likelihoods(table: Table) -> dict[str, Any]:
    """Read a column for each model; or a line for each, as ``np.savetxt`` writes an array."""
    columns = {name: _numbers(table, name) for name in table.names}
    if table.description.get("header") == "none" and len(columns) > len(table):
        return by_name(np.column_stack(list(columns.values())))
    return columns


def table_votes(table: Table, target: str) -> tuple[dict[str, Any], Array]:
    """Read a column of labels for each model, and the column of true ones, as class numbers."""
    target = table.find(target)
    # One long column, so that "1" and "1.0" are the same label wherever they stand.
    labels = [cell for name in table.names for cell in without_codes(table, name).text(name)]
    joined = as_table({"label": labels})
    codes = infer_column(joined, "label", "category").parse(joined).reshape(len(table.names), -1)
    columns = dict(zip(table.names, codes, strict=True))
    for name, column in columns.items():
        _refuse(table, name, column < 0, "a label")
    truth = columns.pop(target)
    return columns, truth


def _numbers(table: Table, name: str) -> Array:
    cells = without_codes(table, name).cells(name)
    if cells.dtype.kind in "fiu":
        values = cells.astype(float)
    else:
        finite = ~np.isin([cell.lower() for cell in table.text(name)], _MINUS_INFINITY)
        values, rest = np.full(len(table), -np.inf), table.take(finite)
        column = infer_column(rest, name)
        _refuse(table, name, finite & (column.kind != "number"), "a log-likelihood")
        values[finite] = column.parse(rest)
    _refuse(table, name, ~(values < np.inf), "a log-likelihood")
    return values


def _refuse(table: Table, name: str, bad: Array, expected: str) -> None:
    if bad.any():
        row = int(np.argmax(bad))
        raise InputError(
            f"{table.where(row)}: column {quote(name)} has {quote(table.text(name)[row])} where "
            f"{expected} is needed; correct it, or remove the row or the column"
        )
