"""Columns whose every cell is a vector: an embedding, or a row of a sparse matrix."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import scipy  # Its sparse module loads on first use.

from pacsquared._arrays import Array

MOST_PLAIN = 256  # A sparse matrix of no more columns is read as a dense one.


@dataclass(frozen=True, eq=False, slots=True)
class Vector:
    """The ``values`` at some ``places`` of so many; or at all, if ``places`` is None."""

    values: Array
    places: Array | None
    size: int

    def __bool__(self) -> bool:
        return self.size > 0

    def __str__(self) -> str:
        return str(self.values.tolist())


def sparse_rows(given: Any) -> Array:
    rows = scipy.sparse.csr_array(given, dtype=np.float32, copy=True)
    rows.sum_duplicates()
    each = (
        Vector(rows.data[a:b], rows.indices[a:b], rows.shape[1]) for a, b in pairwise(rows.indptr)
    )
    return np.fromiter(each, object, rows.shape[0])


def as_vector(cell: Any) -> Vector | None:
    """Return None unless the cell lists numbers."""
    if isinstance(cell, Vector):
        return cell
    try:
        values = np.asarray(cell)
    except ValueError:
        return None
    fits = values.ndim == 1 and values.dtype.kind in "fiu"
    return Vector(values, None, len(values)) if fits else None


def sizes(cells: Array) -> set[int]:
    return {cell.size for cell in cells if cell}


def matrix(cells: Array, size: int) -> "scipy.sparse.csr_array":
    """An empty cell is a row of zeros, and a value that is not finite is a zero."""
    every, none = np.arange(size * any(x and x.places is None for x in cells)), np.zeros(0, int)
    places = [none if not x else every if x.places is None else x.places for x in cells]
    values = np.concatenate([none, *(x.values for x in cells if x)], dtype=np.float32)
    parts = np.nan_to_num(values, posinf=0, neginf=0), np.concatenate([none, *places])
    return scipy.sparse.csr_array((*parts, np.cumsum([0, *map(len, places)])), (len(cells), size))
