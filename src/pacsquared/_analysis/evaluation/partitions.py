"""Ways to divide rows into named segments. None looks at the outcomes."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pacsquared._arrays import Array
from pacsquared._reading.messages import quote
from pacsquared._reading.schema import Column, infer_column
from pacsquared._reading.table import Table

_FIFTHS, _THIRDS, _TAILS = (0.2, 0.4, 0.6, 0.8), (1 / 3, 2 / 3), (0.1, 0.5, 0.9)
_FEW_VALUES, _MOST_LEVELS, _MOST_PAIRED_LEVELS, _MOST_PAIRED_COLUMNS = 12, 50, 4, 12


@dataclass(frozen=True, eq=False)
class Partition:
    """``codes`` gives each row's place in ``names``, or -1 for none."""

    names: Sequence[str]
    codes: Array

    def crossed(self, other: "Partition") -> "Partition":
        names = [" and ".join(pair) for pair in itertools.product(self.names, other.names)]
        codes = self.codes * len(other.names) + other.codes
        return Partition(names, np.where((self.codes < 0) | (other.codes < 0), -1, codes))


@dataclass(frozen=True, eq=False)
class Variable:
    """A column with its parsed values, in which a category's are numbered and NaN is missing."""

    column: Column
    values: Array

    @classmethod
    def read(cls, table: Table, name: str, known: Sequence[Column]) -> "Variable":
        """Read a column as the model does, except that labels are those of this table."""
        name = table.find(name)
        column = next((each for each in known if table.matches(each.name) == [name]), None)
        if column is None or column.kind == "category":
            column = infer_column(table, name, None if column is None else "category")
        values = column.parse(table).astype(float)
        return cls(column, np.where((values < 0) & (column.kind == "category"), np.nan, values))

    def whole(self) -> Partition:
        """Each label or value, or if numbers are many, their fifths."""
        return self._divided(_FIFTHS, _FEW_VALUES, _MOST_LEVELS)

    def finer(self) -> list[Partition]:
        """For a search: that partition, and for many numbers also their ends and their thirds."""
        if self.column.levels or len(np.unique(self.values)) <= _FEW_VALUES:
            return [self.whole()]
        return [self.whole(), self.coarse(), self._divided(_TAILS, 0, 0)]

    def coarse(self) -> Partition:
        return self._divided(_THIRDS, _MOST_PAIRED_LEVELS, _MOST_PAIRED_LEVELS)

    def _divided(self, cuts: Sequence[float], few: int, most_levels: int) -> Partition:
        name, known = self.column.name, ~np.isnan(self.values)
        values = self.values[known]
        distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        if self.column.levels or len(distinct) <= few:
            kept = np.sort(np.argsort(-counts, kind="stable")[: max(most_levels, few)])
            if self.column.levels:
                kept = kept[np.argsort([self._written(v) for v in distinct[kept]])]
            names = [f"{name} = {self._written(value)}" for value in distinct[kept]]
            names += [f"{name} is any other"] * (len(kept) < len(distinct))
            places = np.full(len(distinct), len(kept))
            places[kept] = np.arange(len(kept))
            codes = places[codes]
        else:
            edges = self._edges(values, cuts)
            names, codes = self._ranges(edges), np.searchsorted(edges, values, side="right")
        everywhere = np.full(len(known), len(names), np.int16)
        everywhere[known] = codes
        return Partition(names + [f"{name} is missing"] * (not known.all()), everywhere)

    def _edges(self, values: Array, cuts: Sequence[float]) -> Array:
        """Round numbers near the quantiles, so that a segment's name is short and exact."""
        edges = np.quantile(values, cuts, method="higher")
        above = values[values > values.min()]
        edges = np.maximum(edges, above.min())  # A pile at the bottom is a segment of its own.
        span = np.ptp(np.quantile(values, (0.1, 0.9))) or np.ptp(values)
        digits = 2 - int(np.floor(np.log10(span)))
        if self.column.kind == "date":
            return np.unique(np.floor(edges) if span > 10 else np.floor(edges * 1440) / 1440)
        rounded = np.array([round(edge, digits) for edge in edges.tolist()])
        return np.unique(np.where(rounded > values.min(), rounded, edges))

    def _ranges(self, edges: Array) -> list[str]:
        name, written = self.column.name, [self._written(edge) for edge in edges]
        inner = [f"{low} <= {name} < {high}" for low, high in itertools.pairwise(written)]
        return [f"{name} < {written[0]}", *inner, f"{name} >= {written[-1]}"]

    def _written(self, value: float) -> str:
        if self.column.levels:
            return quote(self.column.levels[int(value)])
        if self.column.kind == "date":
            moment = np.datetime64(round(value * 86400), "s")
            return str(moment).removesuffix("T00:00:00").removesuffix(":00").replace("T", " ")
        if self.column.kind == "boolean":
            return "yes" if value else "no"
        return f"{value + 0.0:.12g}"


def pairs(variables: Sequence[Variable], centres: Array) -> list[Partition]:
    """Cross the columns two at a time: if they are many, those that predictions vary most with."""
    coarse = [variable.coarse() for variable in variables]
    coarse = [each for each in coarse if np.ptp(each.codes)]
    ranks = np.argsort(np.argsort(centres)) - len(centres) / 2

    def explained(each: Partition) -> float:
        return np.sum(np.bincount(each.codes, ranks) ** 2 / np.bincount(each.codes).clip(1))

    chosen = np.sort(np.argsort([-explained(each) for each in coarse])[:_MOST_PAIRED_COLUMNS])
    return [coarse[i].crossed(coarse[j]) for i, j in itertools.combinations(chosen, 2)]
