"""What an evaluation is given: the rows, their predictions, and what is known of the fit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from pacsquared._analysis.evaluation.partitions import Variable
from pacsquared._analysis.evaluation.stretches import runs
from pacsquared._arrays import Array, blocks
from pacsquared._core.distributions.classes import Predicted
from pacsquared._core.outcomes import Outcomes
from pacsquared._reading.messages import counted, quote
from pacsquared._reading.schema import Column
from pacsquared._reading.table import Table, as_table
from pacsquared.errors import InputError

_AGREE_BY_CHANCE = 30  # Rows.


@dataclass(frozen=True, eq=False)
class Predictions:
    """Distributions of rows, which are made a block at a time.

    Attributes:
        predict: Maps some of ``x`` to its distributions, with any classes numbered from 0.
        x: Whatever stands for the rows, and has ``take``.
        targets, classes: Their names. A lone target may have none.
    """

    predict: Callable[[Any], Any]
    x: Any
    block_rows: int
    targets: Sequence[str]
    classes: Sequence[str] = ()

    def blocks(self, rows: int) -> Iterator[tuple[slice, Any]]:
        for block in blocks(rows, self.block_rows):
            yield block, self.predict(self.x.take(np.r_[block]))


@dataclass(frozen=True, eq=False)
class Provenance:
    """What a model knows of its fit. A bare distribution knows none of it.

    Attributes:
        marginal: Evenly spaced quantiles of the training targets, as ``[quantiles, targets]``.
        plain: Predicts as ``Predictions.predict`` does, but ignores the features.
        drift: A record for each column that has moved since training.
        seen: The share of the rows that the model was fitted to.
        summary, curves: The fit in a line, and its learning curves, for a report.
        ahead: How many steps each row lies after its series' latest outcome.
    """

    marginal: Array | None = None
    plain: Callable[[Any], Predicted] | None = None
    drift: Sequence[dict[str, Any]] = ()
    seen: float = 0.0
    notes: Sequence[str] = ()
    summary: str = ""
    curves: Mapping[str, Any] = field(default_factory=dict)
    ahead: Array | None = None


@dataclass(frozen=True, eq=False)
class Cases:
    """The rows that count: those that have an outcome and a weight above 0.

    Attributes:
        kept: Marks them among the rows that were given.
        variables: The columns to make segments of.
        search: Whether to look for the worst segments, instead of showing all.
        units: Rows that share a number may depend on each other; None if none do.
    """

    kept: Array
    outcomes: Outcomes
    variables: Sequence[Variable]
    search: bool
    units: Array | None
    time: Variable | None
    entity: Variable | None
    source: str
    notes: Sequence[str]

    @classmethod
    def read(
        cls,
        labelled: Array,
        outcomes: Outcomes,
        table: Table | None,
        after: Mapping[str, Array],
        *,
        by: Any,
        groups: Any,
        weights: Any,
        columns: Sequence[Column] | None = None,
        time: str | None = None,
        entity: str | None = None,
    ) -> Self:
        """Read an evaluation's arguments.

        Args:
            labelled, outcomes: Which rows have an outcome, and those rows' outcomes.
            after: The cells, by name, of what is known only after the outcome.
            by, groups, weights: As for ``evaluate``.
            columns: Those to search, as the model reads them; by default all the table's.
        """
        kept = labelled.copy()
        if weights is not None:
            shares = _weights(one_column(weights, "weights", len(kept)).take(labelled))
            outcomes, kept[labelled] = (
                replace(outcomes, weights=shares).take(shares > 0),
                shares > 0,
            )

        def variable(source: Table, name: str) -> Variable:
            own = columns if columns is not None and source is table else ()
            return Variable.read(source if kept.all() else source.take(kept), name, own)

        asked = _asked(table, by, len(kept))
        for source, name in asked:
            if _is_outcome(source, name, after):
                raise InputError(
                    f"segments of the outcome {quote(name)} make even a right model look biased; "
                    "split by a column that is known beforehand"
                )
        searched = []
        if table is not None and not asked:
            names = table.names if columns is None else [table.find(c.name) for c in columns]
            searched = [(table, name) for name in names if not _is_outcome(table, name, after)]
        order = None if table is None or time is None else variable(table, time)
        units, notes = None, []
        if groups is not None or order is not None:
            if order is None or groups is not None:
                units, what = _units(one_column(groups, "groups", len(kept)).take(kept)), "group"
            else:
                units, what = runs(order.values), "run"
            within = counted(len(np.unique(units)), what) + " of rows in time" * (what == "run")
            notes.append(f"Standard errors allow for dependence within {within}.")
        variables = [variable(*each) for each in asked or searched]
        origin = "" if table is None or not table.description else table.source
        whose = None if table is None or entity is None else variable(table, entity)
        return cls(kept, outcomes, variables, not asked, units, order, whose, origin, notes)


def one_column(values: Any, source: str, rows: int) -> Table:
    """Read an argument that has a value for each row."""
    table = as_table(values, source)
    if len(table.names) != 1:
        raise InputError(f"{source} must have one value for each row")
    if len(table) != rows:
        raise InputError(f"there are {rows} rows but {source} has {len(table)}; pass one for each")
    return table


def _asked(table: Table | None, by: Any, rows: int) -> list[tuple[Table, str]]:
    if hasattr(by, "__array__") and np.ndim(by):
        name = name if isinstance(name := getattr(by, "name", None), str) and name else "segment"
        given = one_column(by, "by", rows)
        categorical = frozenset(name for _ in given.categorical)
        cells = given.cells(given.names[0])
        return [(replace(given, columns={name: cells}, categorical=categorical), name)]
    listed = [] if by is None else by if isinstance(by, list | tuple) else [by]
    if table is None:
        if listed:
            raise InputError("by names columns, so pass features=; or pass an array as by")
        return []
    count = len(table.names)
    for column in listed:
        if isinstance(column, Integral) and not -count <= int(column) < count:
            raise InputError(f"{table.source} has no column {column}: it has {count}, from 0")
    names = (table.names[int(x)] if isinstance(x, Integral) else table.find(x) for x in listed)
    return [(table, name) for name in dict.fromkeys(names)]


def _is_outcome(table: Table, name: str, after: Mapping[str, Array]) -> bool:
    """By its name, or by its cells, unless they are so few that they may agree by chance."""
    cells = table.cells(name)
    return name in after or any(
        len(cells) > _AGREE_BY_CHANCE and _same(cells, each) for each in after.values()
    )


def _same(cells: Array, other: Array) -> bool:
    numbers = cells.dtype.kind in "biuf" and other.dtype.kind in "biuf"
    comparable = numbers or cells.dtype.kind == other.dtype.kind
    return comparable and np.array_equal(cells, other, equal_nan=numbers)


def _weights(table: Table) -> Array:
    """Their mean is 1."""
    values = Variable.read(table, table.names[0], ())
    usable = (values.values >= 0) & (values.column.kind in ("number", "boolean"))
    _refuse(table, ~usable, "a weight of at least 0")
    if not values.values.any():
        raise InputError("every row with an outcome has a weight of 0; give some a weight")
    shares = values.values / values.values.max()
    return shares / shares[shares > 0].mean()


def _units(table: Table) -> Array:
    name = table.names[0]
    codes = Variable.read(table, name, [Column(name, "category")]).values
    _refuse(table, np.isnan(codes), "a group")
    return codes.astype(np.int64)


def _refuse(table: Table, bad: Array, expected: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        cell = quote(table.take([row]).text(table.names[0])[0])
        raise InputError(f"{table.where(row)} has {cell} where {expected} is needed; correct it")
