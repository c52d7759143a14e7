"""A column of texts or vectors as a few numbers a row, by one stored linear map."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # Its sparse module loads on first use.

from pacsquared._arrays import Array
from pacsquared._reading.messages import quote
from pacsquared._reading.table import Table
from pacsquared._reading.values import vectors
from pacsquared._reading.values.text import MISSING_LABELS, Cells, as_text
from pacsquared._reading.wide import ngrams
from pacsquared._storage.codec import Stored
from pacsquared.errors import InputError

_MOST_CHARACTERS = 5000  # Of a cell. The rest is not read.
_BLOCK = 300_000  # Characters or values that are read at once.


@dataclass(frozen=True, eq=False)
class Summary(Stored, kind="summary"):
    """Terms are the n-grams of a text, or the places of a vector. It knows only common ones.

    Attributes:
        size: That of a vector; 0 for text.
        terms: Their hashes or places, rising.
        scales: The factor on each. Of text, its inverse document frequency.
        loadings: ``[terms, numbers]``.
    """

    name: str
    size: int
    terms: Array
    scales: Array
    loadings: Array

    @property
    def width(self) -> int:
        return int(self.loadings.shape[1]) + (not self.size)

    def __call__(self, table: Table) -> list[Array]:
        """Return the numbers, and of text its first character, which often tells its kind."""
        cells = wide_cells(table, self.name, self.size)
        parts = [self.weighted(block) @ self.loadings for block in term_blocks(cells, self.size)]
        found = list(np.vstack([self.loadings[:0], *parts]).T)
        if not self.size:
            found.append(np.array([min(ord(x[:1] or " "), 128) for x in cells], np.float32))
        return found

    def weighted(self, block: Any) -> "scipy.sparse.csr_array":
        """Keep the known terms. Of text, words have a length of 1 together, and so have runs."""
        places = np.searchsorted(self.terms, block.indices).astype(np.int32)
        known = np.r_[self.terms, -1][places] == block.indices
        starts = np.cumsum(np.r_[0, known], dtype=np.int32)[block.indptr]
        values, places = block.data[known], places[known]
        values = (values if self.size else 1 + np.log(values)) * self.scales[places]
        if not self.size:
            rows = np.repeat(np.arange(block.shape[0]), np.diff(starts))
            parts = 2 * rows + self.terms[places] % 2
            values /= np.sqrt(np.bincount(parts, values**2))[parts]
        return scipy.sparse.csr_array((values, places, starts), (block.shape[0], len(self.terms)))


def wide_cells(table: Table, name: str, size: int | None) -> Cells:
    """Return texts if ``size`` is 0, and otherwise vectors, of that size if it is given."""
    cells = table.cells(name)
    if size == 0 and cells.dtype.kind != "O":
        texts = ("" if x.strip() in MISSING_LABELS else x.strip() for x in as_text(cells))
        cut = (unicodedata.normalize("NFC", x)[:_MOST_CHARACTERS] for x in texts)
        return np.fromiter(cut, object, len(cells))
    if cells.dtype.kind != "O":
        cells = np.array([x or None for x in as_text(cells)], object)
    for row, cell in enumerate(cells):
        if cell and not (isinstance(cell, vectors.Vector) and size in (None, cell.size)):
            wanted = "text" if size == 0 else f"a list of {size or 'several'} numbers"
            raise InputError(
                f"{table.where(row)}: column {quote(name)} must hold {wanted}, like its other "
                "rows and those of the fit; correct or empty the cell"
            )
    return cells


def magnitudes(table: Table, name: str, text: bool) -> Array:
    """A text has its characters, and a vector a norm so rough that all unit vectors share it."""
    cells = wide_cells(table, name, 0 if text else None)
    if text:
        return np.array([len(x) or np.nan for x in cells], float)
    known = (x.values[np.isfinite(x.values)].astype(float) if x else [np.nan] for x in cells)
    norms = map(np.linalg.norm, known)
    return np.array([f"{norm:.2g}" for norm in norms], float)


def lengths(cells: Cells) -> Array:
    """The characters in each text, or the values in each vector."""
    return np.array([len(x if isinstance(x, str) else x.values) if x else 0 for x in cells], int)


def term_blocks(cells: Cells, size: int) -> Iterator[Any]:
    """Yield sparse ``[rows, terms]`` of a bounded size."""
    cuts = np.flatnonzero(np.diff(np.cumsum(lengths(cells) + 1) // _BLOCK)) + 1
    for part in np.split(cells, cuts) if len(cells) else ():
        yield vectors.matrix(part, size) if size else ngrams.counted(part.tolist())
