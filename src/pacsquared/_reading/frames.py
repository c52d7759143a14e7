"""Turn data frames, arrays and lists into columns of cells, without copying numbers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

import narwhals as nw
import numpy as np
import pandas as pd

from pacsquared._reading.limits import check_shape
from pacsquared._reading.messages import quote
from pacsquared._reading.values.text import TEXT, Cells, spell
from pacsquared._reading.values.vectors import MOST_PLAIN, as_vector, sparse_rows
from pacsquared.errors import InputError

_TIMES = (nw.Datetime, nw.Duration)
_FEW_ROWS, _FLOAT = 100, np.dtype(float)


def split_columns(data: Any, source: str) -> list[tuple[object, Any]]:
    """Each column's label, or None, and its values as an array or a pandas series."""
    if isinstance(data, pd.Series | pd.Index | pd.Categorical):
        return [(getattr(data, "name", None), pd.Series(data))]
    if isinstance(data, pd.DataFrame):
        check_shape(source, 0, data.shape[1])
        # A series for each column would cost more than a few rows' prediction.
        if len(data) <= _FEW_ROWS and all(x is _FLOAT for x in data.dtypes.to_numpy()):
            return list(zip(data.columns.tolist(), data.to_numpy().T, strict=True))
        return list(data.items())
    if hasattr(data, "toarray"):  # before mappings, as one sparse format is a dict
        if data.ndim == 2 and data.shape[1] > MOST_PLAIN:
            return [("x", sparse_rows(data))]
        return _from_array(data.toarray(), source)
    if isinstance(data, Mapping):
        if any(isinstance(x, str | bytes) or not hasattr(x, "__len__") for x in data.values()):
            return [(label, _alone(cell)) for label, cell in data.items()]  # one record
        if all(isinstance(x, Mapping) for x in data.values()):  # as DataFrame.to_dict gives
            return split_columns(pd.DataFrame(data), source)
        return [(key, x) for key in data for _, x in split_columns(data[key], f"{source}[{key!r}]")]
    if isinstance(data, np.ndarray | list):  # narwhals would first search for its plugins
        return _from_array(data, source)
    try:
        frame = nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise InputError(f"{source} has two columns of the same name: rename one") from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.Series | nw.DataFrame):
        columns = [frame] if isinstance(frame, nw.Series) else frame.iter_columns()
        return [(series.name or None, _from_narwhals(series)) for series in columns]
    return _from_array(data, source)


def _alone(cell: object) -> Cells:
    """A record's value as a column. What JSON gives needs no further look."""
    if type(cell) is float or type(cell) is bool or (type(cell) is int and abs(cell) < 2**53):
        return np.array([cell])
    if type(cell) is str and cell.isprintable():
        return np.array([cell], TEXT)
    return np.fromiter([cell], object, 1)


def _from_narwhals(series: Any) -> Any:
    dtype, native = series.dtype, series.to_native()
    if dtype == nw.Enum:
        return pd.Series(series.to_list(), dtype=pd.CategoricalDtype(dtype.categories, True))
    if dtype == nw.Categorical:
        ordered = series.implementation.is_pyarrow() and native.type.ordered
        return pd.Series(native.to_pandas() if ordered else series.to_list(), dtype="category")
    if dtype == nw.Datetime and dtype.time_zone:
        utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.Series(utc).dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    if dtype in (nw.List, nw.Array):  # As arrays, or each number would be an object.
        each = series.to_numpy()
        return np.fromiter(each, dtype=object, count=len(each))
    whole = (dtype.is_integer() and "128" not in str(dtype)) or dtype == nw.Boolean
    if (whole and not series.null_count()) or dtype.is_float() or dtype in _TIMES:
        return series.to_numpy()
    return np.fromiter(series.to_list(), dtype=object, count=len(series))


def _from_array(data: Any, source: str) -> list[tuple[object, Any]]:
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        if data and all(isinstance(row, Mapping) for row in data):
            return split_columns(pd.DataFrame(data), source)
        if len({len(x) if isinstance(x, list | tuple | np.ndarray) else -1 for x in data}) > 1:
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
        return [(name, array[name]) for name in array.dtype.names]
    columns = array[np.newaxis] if array.ndim == 1 else array.T
    check_shape(source, 0, len(columns))
    return [(None, column) for column in columns]


def as_cells(values: Any, source: str, name: str) -> Cells:
    """Numbers, booleans, dates, durations and vectors keep their type; all else becomes text."""
    if isinstance(dtype := values.dtype, type(TEXT)) and dtype == TEXT:
        return cast(Cells, values)
    if isinstance(dtype, pd.CategoricalDtype) and len(dtype.categories):
        labels = as_cells(dtype.categories.to_numpy(object), source, name)
        if labels.dtype == TEXT:  # Each is then read once.
            return cast(Cells, np.append(labels, "")[values.array.codes])
    if isinstance(dtype, pd.DatetimeTZDtype):
        utc = values.dt.tz_convert("UTC").dt.tz_localize(None).to_numpy()
        return cast(Cells, utc.view(np.dtype(utc.dtype.str, metadata={"zone": values.dt.tz})))
    values = values if isinstance(dtype, np.dtype) else values.astype(object)
    cells = np.asarray(getattr(values, "values", values))
    kind = cells.dtype.kind
    if kind == "c":
        raise InputError(f"Complex data not supported: split {source}'s column {quote(name)}")
    if cells.ndim == 1 and kind in "fiubMm":
        cells = cells if cells.dtype.isnative else cells.astype(cells.dtype.newbyteorder("="))
        if kind == "f" and cells.itemsize not in (4, 8):
            return cells.astype(np.float64)
        return cells
    cells = cells.astype(object)
    empty = pd.isna(cells)
    content = pd.api.types.infer_dtype(cells[~empty])
    if content in ("floating", "integer", "mixed-integer-float", "decimal"):
        with suppress(OverflowError):  # Long integers stay text, as floats would lose digits.
            numbers = np.where(empty, np.nan, cells).astype(np.float64)
            if content != "integer" or not (np.abs(numbers) >= 2**53).any():
                return numbers
    if content == "string":
        cells[empty] = ""
        texts = cells.tolist()
    elif not empty.all() and all(as_vector(cell) is not None for cell in cells[~empty]):
        return np.fromiter(map(as_vector, cells), object, len(cells))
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
