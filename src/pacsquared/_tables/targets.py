"""The columns that are not features: targets, weights, exposures, groups and times."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pacsquared._arrays import Array
from pacsquared._reading.column import bad_rows
from pacsquared._reading.messages import counted, listing, quote, warn
from pacsquared._reading.schema import Column, infer_column
from pacsquared._reading.table import Table, as_table
from pacsquared._reading.values.labels import match_levels
from pacsquared._tables.settings import MAX_CLASSES, Roles, Settings, Task
from pacsquared.errors import InputError

_MOST_NUMBERED_CLASSES = 10
_LARGEST, _SMALLEST = 1e100, 1e-100


class NoRowsError(InputError):
    """No row has both a target and a weight."""


def choose_task(table: Table, roles: Roles, settings: Settings) -> tuple[Task, str]:
    """Return the task, and a phrase that says why."""
    if roles.task is not None:
        return roles.task, "as asked"
    if len(roles.targets) > 1:
        return "regression", "there are several targets"
    if settings.ordered is not None:
        return "classification", "the classes were given in order"
    if settings.likelihood not in ("auto", "normal"):
        return "regression", f"the likelihood is {settings.likelihood}"
    if roles.base is not None:
        return "regression", "a base is the mean of a number"
    if roles.exposure is not None or roles.censored or settings.bounds not in ("auto", None):
        return "regression", "only a number has an exposure, bounds or censoring"
    column = infer_column(table, roles.targets[0])
    name = quote(column.name)
    if column.kind in ("category", "boolean"):
        return "classification", f"{name} holds labels"
    if column.kind == "date":
        raise InputError(
            f"{table.source}: the target {name} holds dates; predict a number of days instead"
        )
    # Listing a long column's values is slow, and its first rows mostly show that they are many.
    values = infer_column(table.take(slice(1000)), column.name, "category").levels
    if len(values) <= _MOST_NUMBERED_CLASSES:
        values = infer_column(table, column.name, "category").levels
    if 2 <= len(values) <= min(_MOST_NUMBERED_CLASSES, len(table) / 3) and (
        len(values) == 2 or all(value.lstrip("-").removesuffix(".0").isdigit() for value in values)
    ):
        return "classification", f"{name} takes only {len(values)} values"
    return "regression", f"{name} holds numbers"


def infer_targets(
    table: Table, names: Sequence[str], task: Task, order: Sequence[str] | None = None
) -> tuple[Column, ...]:
    """Type the target columns. Classes are put in the given order, or else sorted."""
    if task == "regression":
        return tuple(infer_column(table, name, "number") for name in names)
    if len(names) > 1:
        raise InputError("classification takes one target; fit a model for each")
    column = infer_column(table, names[0], "category")
    count, where = len(column.levels), f"{table.source}: the target {quote(column.name)}"
    if count < 2:
        found = f"only one class, {quote(column.levels[0])}" if count else "no values"
        raise InputError(f"{where} has {found}; add rows of at least two classes")
    if count > MAX_CLASSES or count > max(20, 0.75 * len(table)):
        raise InputError(
            f"{where} has {count:,} different labels in {len(table):,} rows; merge them into at "
            f"most {MAX_CLASSES:,} that recur, or ask for regression if they are numbers"
        )
    if order is None:
        return (replace(column, levels=tuple(sorted(column.levels, key=natural))),)
    codes = match_levels(as_table(list(order)).cells("x0"), column.levels).tolist()
    if left_out := [quote(level) for i, level in enumerate(column.levels) if i not in codes]:
        raise InputError(
            f"{where} has {listing(left_out)}, which the order lacks; list every class"
        )
    # A class that no training row has is kept, and gets a small probability.
    levels = tuple(
        column.levels[code] if code >= 0 else name for code, name in zip(codes, order, strict=True)
    )
    if len(set(levels)) < len(levels):
        raise InputError("the order names a class twice; list each once, from lowest to highest")
    return (replace(column, levels=levels),)


def read_targets(table: Table, targets: Sequence[Column]) -> tuple[Array, Array]:
    """Return which rows have every target, and those rows' targets as ``[rows, targets]``."""
    y = np.column_stack([column.parse(table) for column in targets])
    labels = targets[0].kind == "category"
    if labels and (unseen := y[:, 0] == -2).any():
        refuse(table, targets[0].name, unseen, "a class that the model was fitted on")
    missing = (y == -1 if labels else np.isnan(y)).any(axis=1)
    names = listing([quote(column.name) for column in targets])
    if missing.all():
        raise NoRowsError(f"{table.source} has no row with a value of {names}; add some")
    if missing.any():
        rows = np.flatnonzero(missing)
        places = listing([table.position(row) for row in rows[:3]], len(rows))
        warn(f"{table.source}: left out {counted(len(rows), 'row')} without {names}: {places}")
    return ~missing, y[~missing] if labels else y[~missing].astype(float)


def check_spread(table: Table, column: Column, y: Array) -> None:
    """Refuse a numeric target from which no distribution can be learned in float64."""
    if column.levels:
        return
    if (huge := np.abs(y) > _LARGEST).any():
        refuse(table, column.name, huge, f"a number of size at most {_LARGEST:g}")
    where = f"{table.source}: the target {quote(column.name)}"
    if not np.ptp(y):
        raise InputError(f"{where} is always {y[0]:g}; there is nothing to learn unless it varies")
    if np.ptp(y) < _SMALLEST:
        raise InputError(f"{where} varies by less than {_SMALLEST:g}; use a smaller unit")


def read_amounts(table: Table, column: Column, *, or_zero: bool) -> Array:
    """Read weights or exposures."""
    values = column.parse(table).astype(float)
    if not (usable := (values >= 0 if or_zero else values > 0) & (values < _LARGEST)).all():
        refuse(
            table, column.name, ~usable, "a number " + ("of at least 0" if or_zero else "above 0")
        )
    return values


def read_exposure(table: Table, column: Column | None) -> Array:
    return np.ones(len(table)) if column is None else read_amounts(table, column, or_zero=False)


def read_order(table: Table, name: str, *, times: bool) -> Array:
    """Read groups or times."""
    column = infer_column(table, name, None if times else "category")
    values = column.parse(table)
    if times and column.kind == "category":
        raise InputError(f"{table.source}: column {quote(name)} must hold dates or numbers")
    if (missing := np.isnan(values) if times else values < 0).any():
        refuse(table, column.name, missing, "a time" if times else "a group")
    return values


def refuse(table: Table, name: str, bad: Array, expected: str) -> None:
    """Raise an error that points at the first of the marked cells."""
    rows = np.flatnonzero(bad).tolist()
    raise bad_rows(table, name, rows, f"where {expected} is needed", "correct or remove")


def natural(label: str) -> tuple[float, str]:
    try:
        return float(label), label
    except ValueError:
        return np.inf, label
