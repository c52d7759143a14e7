"""The table that every command and estimator takes: named columns of raw cells."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pacsquared._reading.frames import as_cells, split_columns
from pacsquared._reading.messages import listing, quote
from pacsquared._reading.values.amounts import read_amount
from pacsquared._reading.values.conventions import Conventions
from pacsquared._reading.values.dates import read_date
from pacsquared._reading.values.labels import match_levels
from pacsquared._reading.values.text import FEWEST_ROWS, Cells, as_text, fold
from pacsquared.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Cells as they were given, and where each row came from. A `Schema` says what they mean."""

    columns: Mapping[str, Cells]
    source: str
    positions: NDArray[np.int64]  # each row's line or row number in the source
    counted_in: str = "row"
    notices: tuple[str, ...] = ()
    description: dict[str, str] = field(default_factory=dict)
    conventions: Conventions = field(default_factory=Conventions)
    categorical: frozenset[str] = frozenset()  # the columns whose own type is categorical
    ordered: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # their levels, if ranked
    strict: bool = False  # whether an unreadable cell refuses its row, or is read as missing
    stored: Callable[[str, Any], Any] | None = None  # Parquet's own column, at some positions

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return f"<Table {self.source}: {len(self)} rows, {len(self.columns)} columns>"

    @property
    def names(self) -> tuple[str, ...]:
        """The column names, in order."""
        return tuple(self.columns)

    def position(self, row: int) -> str:
        """A row's place in the source, such as "line 17"."""
        return f"{self.counted_in} {self.positions[row]}"

    def where(self, row: int) -> str:
        """A row's source and place, such as "sales.csv, line 17"."""
        return f"{self.source}, {self.position(row)}"

    def show(self, name: str, row: int) -> str:
        """A cell of text with its place, for a message."""
        return f"{self.where(row)}: {quote(self.cells(name)[row])} in column {quote(name)}"

    def matches(self, name: str) -> list[str]:
        """The headers that `name` could mean: itself, or else those like it in case and spacing."""
        return [name] if name in self.columns else self._by_key.get(_name_key(str(name)), [])

    def find(self, name: str) -> str:
        """The one header that matches `name` up to case and spacing."""
        if len(matches := self.matches(name)) == 1:
            return matches[0]
        name = str(name)
        if matches:
            choices = listing([quote(match) for match in matches])
            raise InputError(f"{self.source}: {quote(name)} could be {choices}: spell it exactly")
        remedy = "its columns are " + listing([quote(header) for header in self.columns], most=8)
        if nearest := difflib.get_close_matches(_name_key(name), self._by_key, n=1):
            remedy = f"did you mean {quote(self._by_key[nearest[0]][0])}?"
        raise InputError(f"{self.source} has no column {quote(name)}: {remedy}")

    def cells(self, name: str) -> Cells:
        """One column's raw cells."""
        return self.columns[self.find(name)]

    def text(self, name: str) -> list[str]:
        """One column as the user wrote it, with "" for an empty cell."""
        return as_text(self.cells(name))

    def take(self, rows: ArrayLike | slice) -> "Table":
        """The rows chosen by indices, a mask or a slice. They keep their line numbers."""
        index = rows if isinstance(rows, slice) else np.asarray(rows) if np.size(rows) else slice(0)
        columns = {name: cells[index] for name, cells in self.columns.items()}
        return replace(self, columns=columns, positions=self.positions[index])

    @cached_property
    def private_codes(self) -> tuple[str, ...]:
        """The declared missing codes that are words, and that some rows hold but only a few."""
        words = [x for x in self.conventions.missing if not (read_amount(x) or read_date(x))]
        texts = [cells for cells in self.columns.values() if cells.dtype.kind == "T"]
        held = (np.any([match_levels(cells, [x]) == 0 for cells in texts], axis=0) for x in words)
        return tuple(x for x, rows in zip(words, held, strict=True) if 0 < rows.sum() < FEWEST_ROWS)

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        headers = defaultdict(list)
        for name in self.columns:
            headers[_name_key(name)].append(name)
        return dict(headers)


def _name_key(name: str) -> str:
    return " ".join(fold(name).replace("_", " ").split())


def check_names(names: Sequence[str], source: str) -> None:
    """Refuse a header that repeats a name."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{source} has {count} columns called {quote(name)}: rename them")


def as_table(data: Any, source: str = "X") -> Table:
    """Wrap a data frame, a series, an array or a list of rows. Rows are counted from 0."""
    if isinstance(data, Table):
        return data
    if not (given := split_columns(data, source)):
        raise InputError(f"{source} has no columns: pass at least one")
    names = [f"x{i}" if label is None else str(label) for i, (label, _) in enumerate(given)]
    check_names(names, source)
    named = {name: values for name, (_, values) in zip(names, given, strict=True)}
    columns = {name: as_cells(values, source, name) for name, values in named.items()}
    declared = frozenset(x for x in names if isinstance(named[x].dtype, pd.CategoricalDtype))
    ranked = {x: named[x].dtype.categories.to_series() for x in declared if named[x].dtype.ordered}
    ordered = {name: tuple(as_text(as_cells(x, source, name))) for name, x in ranked.items()}
    if len(lengths := {len(cells) for cells in columns.values()}) > 1:
        raise InputError(f"the columns of {source} differ in length: fill the gaps with None")
    return Table(columns, source, np.arange(*lengths), categorical=declared, ordered=ordered)
