"""Turn data frames, arrays and lists into columns of cells, without copying numbers."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd

from pacsquared._reading.limits import check_shape
from pacsquared._reading.messages import quote
from pacsquared._reading.values.text import TEXT, Cells, spell
from pacsquared.errors import InputError


class Given(NamedTuple):
    """A column as it was given."""

    label: object  # None if it has no name
    values: Any
    categorical: bool = False


def split_columns(data: Any, source: str) -> list[Given]:
    """The columns of any table-like object."""
    if isinstance(data, pd.Series | pd.Index | pd.Categorical):
        return [_from_pandas(getattr(data, "name", None), pd.Series(data))]
    if isinstance(data, pd.DataFrame):
        check_shape(source, 0, data.shape[1])
        return [_from_pandas(label, series) for label, series in data.items()]
    if hasattr(data, "toarray"):  # before mappings, as one sparse format is a dict
        raise InputError(f"{source} is sparse, which is not supported: pass {source}.toarray()")
    if isinstance(data, Mapping):
        return [
            column._replace(label=label)
            for label, values in data.items()
            for column in split_columns(values, source)
        ]
    try:
        frame = nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise InputError(f"{source} has two columns of the same name: rename one") from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.Series):
        return [_from_narwhals(frame)]
    if isinstance(frame, nw.DataFrame):
        return [_from_narwhals(series) for series in frame.iter_columns()]
    return _from_array(data, source)


def _from_pandas(label: object, series: Any) -> Given:
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_convert(None)
    plain = isinstance(series.dtype, np.dtype)
    values = series.to_numpy() if plain else series.astype(object).to_numpy()
    return Given(label, values, isinstance(series.dtype, pd.CategoricalDtype))


def _from_narwhals(series: Any) -> Given:
    dtype = series.dtype
    if dtype == nw.Datetime and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    whole = (dtype.is_integer() or dtype == nw.Boolean) and not series.null_count()
    if whole or dtype.is_float() or dtype in (nw.Datetime, nw.Duration):
        values = series.to_numpy()
    else:
        values = np.fromiter(series.to_list(), dtype=object, count=len(series))
    return Given(series.name or None, values, dtype in (nw.Categorical, nw.Enum))


def _from_array(data: Any, source: str) -> list[Given]:
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        if data and all(isinstance(row, Mapping) for row in data):
            return split_columns(pd.DataFrame(data), source)
        if (
            len({len(row) if isinstance(row, list | tuple | np.ndarray) else -1 for row in data})
            > 1
        ):
            raise InputError(f"the rows of {source} differ in length: fill the gaps with None")
        array = np.array(data, dtype=object)
    elif np.ma.isMaskedArray(data):
        array = np.where(np.ma.getmaskarray(data), np.array(None), np.ma.getdata(data))
    else:
        array = np.asarray(data)
    if array.ndim not in (1, 2):
        found = f"has {array.ndim} dimensions" if array.ndim else f"is a {type(data).__name__}"
        raise InputError(f"{source} {found}: pass a data frame or an array of rows and columns")
    if array.dtype.names:
        return [Given(name, array[name]) for name in array.dtype.names]
    columns = array[np.newaxis] if array.ndim == 1 else array.T
    check_shape(source, 0, len(columns))
    return [Given(None, column) for column in columns]


def as_cells(values: Any, source: str, name: str) -> Cells:
    """Numbers, booleans and dates keep their type; everything else becomes text."""
    cells: Cells = np.asarray(values)
    kind = cells.dtype.kind
    if kind == "c":
        raise InputError(
            f"Complex data not supported: split column {quote(name)} of {source} in two"
        )
    if cells.ndim == 1 and kind in "fiubMm":
        cells = cells.astype(cells.dtype.newbyteorder("="), copy=False)
        if kind == "f" and cells.itemsize not in (4, 8):
            return cells.astype(np.float64)
        return cells / np.timedelta64(1, "D") if kind == "m" else cells
    cells = cells.astype(object)
    empty = pd.isna(cells)
    content = pd.api.types.infer_dtype(cells[~empty])
    if content in ("floating", "integer", "mixed-integer-float", "decimal"):
        numbers = _as_numbers(cells, empty, whole=content == "integer")
        if numbers is not None:
            return numbers
    if content == "string":
        cells[empty] = ""
        texts = cells.tolist()
    else:
        for row, cell in enumerate(cells):
            if isinstance(cell, list | tuple | dict | set | np.ndarray | complex):
                raise InputError(
                    f"{source}, row {row}: column {quote(name)} holds a {type(cell).__name__}: "
                    "give each cell one number, date or text"
                )
        texts = [spell(cell) for cell in cells]
    try:
        return np.array(texts, dtype=TEXT)
    except (UnicodeError, TypeError):  # lone surrogates, from text that was decoded badly
        return np.array([text.encode(errors="replace").decode() for text in texts], dtype=TEXT)


def _as_numbers(cells: Cells, empty: Cells, whole: bool) -> Cells | None:
    """Python numbers as an array, or None if floats would lose the digits of long integers."""
    try:
        numbers = np.where(empty, np.nan, cells).astype(np.float64)
    except OverflowError:
        return None
    return None if whole and (np.abs(numbers) >= 2**53).any() else numbers
