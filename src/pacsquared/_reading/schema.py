"""The columns that a model uses, with their types, so that prediction never guesses again."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from pacsquared._reading.codes import find_codes, without_codes
from pacsquared._reading.column import Column, Kind, parse_columns
from pacsquared._reading.identifiers import (
    ENOUGH_ROWS,
    is_called_id,
    is_numbering,
    nearly_all_differ,
)
from pacsquared._reading.inference import infer_column
from pacsquared._reading.limits import MAX_COLUMNS
from pacsquared._reading.messages import listing, quote, warn
from pacsquared._reading.table import Table
from pacsquared._reading.values.labels import match_levels
from pacsquared._reading.values.text import FEWEST_ROWS, Cells, is_missing
from pacsquared._reading.values.vectors import sizes
from pacsquared._reading.wide.summary import Summary
from pacsquared.errors import InputError

__all__ = ["Column", "Kind", "Schema", "infer_column"]

Names = Iterable[str]
_IDENTIFIER, _TEXT, _RARE, _EMPTY = "row identifier", "free text", "rare labels", "no values"
_RAGGED = "lists of several lengths"
_WHY = {
    _RAGGED: _RAGGED,
    _IDENTIFIER: "a different value in nearly every row, like an identifier (see --keep, --text)",
    _TEXT: "free text",
    _RARE: f"no label that {FEWEST_ROWS} rows share",
    _EMPTY: "no values",
}


@dataclass(frozen=True)
class Schema:
    """The feature columns in order, and the reason for each column that was left out.

    Last among them, a column of texts or vectors stands again for each number of its summary.
    """

    columns: tuple[Column, ...]
    skipped: dict[str, str] = field(default_factory=dict)
    summaries: tuple[Summary, ...] = ()

    @property
    def given(self) -> tuple[Column, ...]:
        """Each of the table's columns that is used, once."""
        return self.columns[: len(self.columns) - sum(each.width for each in self.summaries)]

    def with_summary(self, summary: Summary) -> "Schema":
        (column,) = (column for column in self.given if column.name == summary.name)
        columns = self.columns + (column,) * summary.width
        return replace(self, columns=columns, summaries=(*self.summaries, summary))

    @classmethod
    def infer(
        cls,
        table: Table,
        exclude: Names = (),
        categorical: Names = (),
        keep: Names = (),
        y: Cells | None = None,
        pool: bool = False,
        text: Names | None = None,
    ) -> "Schema":
        """Type every column but those in `exclude`, leaving out those that can teach nothing.

        Columns in `categorical` are labels whatever they look like. Neither they nor those in
        `keep` are left out, or searched for missing codes. The targets, `y [rows, targets]`, help
        to tell serial numbers from measurements. `pool` pools rare levels, as a stored schema must.
        Given `text`, those columns are free text, and any other that looks so is left out.
        """
        excluded, labels, kept = (set(map(table.find, x)) for x in (exclude, categorical, keep))
        names = [name for name in table.names if name not in excluded]
        kinds: dict[str, Kind] = dict.fromkeys(map(table.find, text or ()), "text")
        kinds |= dict.fromkeys(labels, "category")
        found = [infer_column(table, x, kinds.get(x), wide=x not in kinds) for x in names]
        columns, skipped = [column.pooled(table) for column in found], dict[str, str]()
        for whole, column in zip(found, columns, strict=True):
            if column.kind == "vector":
                if len(own_sizes := sizes(table.cells(column.name))) != 1:
                    skipped[column.name] = _RAGGED if own_sizes else _EMPTY
            elif column.kind == "text":
                if text is not None and column.name not in kinds:
                    skipped[column.name] = _TEXT
            elif column.name not in kept and column.name not in labels:
                cells = without_codes(table, column.name).cells(column.name)
                if reason := _why_useless(whole, column, cells, y):
                    skipped[column.name] = reason
        if len(skipped) == len(columns):  # With nothing else to go on, a counter is an axis.
            numeric = {x.name for x in columns if x.kind != "category" and not x.is_wide}
            skipped = {
                name: reason
                for name, reason in skipped.items()
                if name not in numeric or (reason == _IDENTIFIER and is_called_id(name))
            }
        for reason, why in _WHY.items():
            if left := listing([quote(x) for x in skipped if skipped[x] == reason], most=8):
                warn(f"{table.source}: left out {left}, for having {why}")
        columns = [column for column in (columns if pool else found) if column.name not in skipped]
        numbers = [x.name for x in columns if x.kind == "number" and x.name not in kept]
        codes = find_codes(table, numbers, adopt=True)
        for i, column in enumerate(columns):
            if own := codes.get(column.name):
                style = replace(column.style, missing=(*column.style.missing, *own))
                columns[i] = replace(column, style=style)
        return cls(tuple(columns), skipped)

    def parse(self, table: Table) -> list[Cells]:
        """One array for each column. The table may hold them in any order, and others too."""
        absent = [column.name for column in self.given if not table.matches(column.name)]
        if len(absent) > 1:
            raise InputError(
                f"{table.source} lacks the columns {listing(list(map(quote, absent)), most=8)}: "
                f"add them (it has {listing(list(map(quote, table.names)), most=8)})"
            )
        claimed: dict[str, str] = {}
        for column in self.columns:
            other = claimed.setdefault(table.find(column.name), column.name)
            if other != column.name:
                raise InputError(
                    f"{table.source} has one column for both {quote(other)} and "
                    f"{quote(column.name)}: add the other, spelt exactly"
                )
        numbers = (values for summary in self.summaries for values in summary(table))
        return [*parse_columns(table, self.given), *numbers]

    def to_json(self) -> dict[str, Any]:
        """Plain JSON values, and any summaries, from which `from_json` rebuilds this schema."""
        columns = [column.to_json() for column in self.given]
        wide = {"summaries": list(self.summaries)} if self.summaries else {}
        return {"columns": columns, "skipped": dict(self.skipped), **wide}

    @classmethod
    def from_json(cls, data: Any) -> "Schema":
        """Rebuild a schema, refusing anything that `to_json` could not have written."""
        match data:
            case {"columns": list(stored), "skipped": dict(skipped)} if len(stored) <= MAX_COLUMNS:
                columns = tuple(map(Column.from_json, stored))
                texts = all(isinstance(text, str) for pair in skipped.items() for text in pair)
                if texts and len({column.name for column in columns}) == len(columns):
                    summaries = data.get("summaries", ())
                    return reduce(Schema.with_summary, summaries, Schema(columns, dict(skipped)))
        raise InputError("the stored list of columns is damaged: fit the model again")


def _why_useless(whole: Column, pooled: Column, cells: Cells, y: Cells | None) -> str | None:
    if not whole.levels:
        if _is_empty(cells):
            return _EMPTY
        plain = whole.kind == "number" and not whole.style.unit
        return _IDENTIFIER if plain and is_numbering(whole.name, cells, y) else None
    if len(whole.levels) < (3 if is_called_id(whole.name) else ENOUGH_ROWS):
        return None
    labelled = int(np.count_nonzero(match_levels(cells, whole.levels) >= 0))
    if (unique := nearly_all_differ(len(whole.levels), labelled)) or not pooled.levels:
        return _IDENTIFIER if unique else _RARE
    return None


def _is_empty(cells: Cells) -> bool:
    if cells.dtype.kind == "T":
        return all(map(is_missing, cells))
    return bool(np.all(pd.isna(cells[:1])) and np.all(pd.isna(cells)))
