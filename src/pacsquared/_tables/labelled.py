"""The rows of a table that have outcomes, read by their roles."""

from dataclasses import dataclass, replace

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.likelihoods import BY_NAME
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.targets.oddities import few
from pacsquared._reading.messages import counted, listing, warn
from pacsquared._reading.schema import Column, infer_column
from pacsquared._reading.table import Table
from pacsquared._tables import targets as read
from pacsquared._tables.outcomes import read_outcomes, without_open_ends
from pacsquared._tables.settings import Roles, Settings
from pacsquared.errors import InputError

_LEAST_ROWS = 4
_FLOAT_ERROR = 1e-12


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows that have targets and a weight above 0. The weights average about 1."""

    table: Table
    targets: tuple[Column, ...]
    task_reason: str
    outcomes: Outcomes
    ordered: bool

    @property
    def labels(self) -> Array | None:
        return self.outcomes.y[:, 0] if self.targets[0].levels else None


def labelled_rows(
    table: Table, roles: Roles, settings: Settings, like: Labelled | None = None
) -> Labelled:
    """Read training rows, or given those as ``like``, the user's own validation rows."""
    weights = np.ones(len(table))
    if roles.weight is not None and (like is None or table.matches(roles.weight)):
        column = infer_column(table, roles.weight, "number")
        if not (weights := read.read_amounts(table, column, or_zero=True)).any():
            raise read.NoRowsError(
                f"{table.source}: all weights are zero; at least one must be above zero"
            )
        if not weights.all():  # They go before anything looks at them.
            table, weights = table.take(weights > 0), weights[weights > 0]
    if like is None:
        _check_rows(table)
        task, reason = read.choose_task(table, roles, settings)
        order = settings.ordered or table.ordered.get(table.find(roles.targets[0]))
        targets = read.infer_targets(without_open_ends(table, roles), roles.targets, task, order)
        ordered = order is not None and task != "regression"
        _check_task(targets, roles, settings)
    else:
        targets, reason, ordered = like.targets, like.task_reason, like.ordered
    labelled, outcomes = read_outcomes(table, targets, roles)
    table, weights = table if labelled.all() else table.take(labelled), weights[labelled]
    if like is None:
        _check_rows(table)
    for column, values in zip(targets, outcomes.y.T, strict=True) if like is None else ():
        read.check_spread(table, column, values)
    if settings.likelihood == "auto" and not targets[0].levels:
        outcomes = _tidied(outcomes, table)
    _check_support(table, targets, outcomes, settings)
    return Labelled(
        table, targets, reason, replace(outcomes, weights=weights / weights.mean()), ordered
    )


def _check_rows(table: Table) -> None:
    if len(table) < _LEAST_ROWS:
        raise InputError(
            f"{table.source} has {counted(len(table), 'usable row')} (n_samples={len(table)}); "
            f"at least {_LEAST_ROWS} are needed, to hold some out"
        )


def _check_task(targets: tuple[Column, ...], roles: Roles, settings: Settings) -> None:
    names = [column.name for column in targets]
    if isinstance(settings.bounds, dict) and (unknown := settings.bounds.keys() - set(names)):
        raise InputError(f"bounds names {unknown.pop()!r}, which is not among the targets {names}")
    if not targets[0].levels:
        if settings.ordered is not None:
            raise InputError("only classes have an order; ask for classification, or leave it out")
    elif roles.exposure is not None or settings.likelihood not in ("auto", "normal"):
        raise InputError("classification takes no likelihood or exposure; leave them out")
    elif settings.bounds not in ("auto", None):
        raise InputError("classification takes no bounds; leave them out")


def _check_support(
    table: Table, targets: tuple[Column, ...], outcomes: Outcomes, settings: Settings
) -> None:
    given = settings.likelihood
    likelihood = BY_NAME.get(given, BY_NAME["normal"]) if isinstance(given, str) else given
    for column, values in zip(targets, outcomes.y.T, strict=True):
        if (outside := ~likelihood.in_support(values) & outcomes.exact).any():
            read.refuse(
                table, column.name, outside, f"one of the {likelihood.support} that {given} allows"
            )
        low, high = settings.declared(column.name)
        least, most = (values, values) if outcomes.ends is None else outcomes.ends.T
        if (outside := (most < low) | (least > high)).any():
            read.refuse(
                table, column.name, outside, f"a number within the bounds {low:g} to {high:g}"
            )


def _tidied(outcomes: Outcomes, table: Table) -> Outcomes:
    """Take a float's rounding error for zero, and round a stray fraction among counts."""
    y = outcomes.y.copy()
    for column in y.T if outcomes.ends is None else ():
        if (column == 0).any():
            column[np.abs(column) < _FLOAT_ERROR * np.quantile(np.abs(column), 0.99)] = 0
        fractions = np.flatnonzero(column % 1)
        if (
            0 < len(fractions) <= few(len(column))
            and np.mean(column % 1 == 0, where=column != 0) > 0.9
        ):
            announce(table, "rounded {} among whole numbers", fractions, column)
            column[:] = np.round(column)
    return replace(outcomes, y=y)


def announce(table: Table, what: str, rows: Array, y: Array, remedy: str = "") -> None:
    """Give a notice of some rows' outcomes. ``what`` has a place for their count."""
    shown = listing([f"{y[row]:g} ({table.position(row)})" for row in rows[:3]], len(rows))
    warn(f"{table.source}: {what.format(counted(len(rows), 'row'))}: {shown}{remedy}")
