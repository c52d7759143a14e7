"""A table's usable rows, read by their roles, and the part that each plays in a fit."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.adjustments.base import Adjustment
from pacsquared._core.likelihoods import BY_NAME
from pacsquared._core.likelihoods.base import Numeric
from pacsquared._core.likelihoods.scaling import is_wild
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.registry import ADJUSTMENTS, SCORES, TARGETS, named
from pacsquared._core.validation.folds import last_rows, shuffled_units
from pacsquared._reading.messages import counted, listing, warn
from pacsquared._reading.schema import Column, infer_column
from pacsquared._reading.table import Table
from pacsquared._tables import targets as read
from pacsquared._tables.outcomes import read_outcomes, without_open_ends
from pacsquared._tables.settings import Roles, Settings
from pacsquared.errors import InputError
from pacsquared.objectives import Score

_LEAST_ROWS = 4
_CALIBRATION_SHARE, _MOST_CALIBRATION_ROWS = 0.2, 5000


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

    def take(self, rows: Any) -> Self:
        return replace(self, table=self.table.take(rows), outcomes=self.outcomes.take(rows))


@dataclass(frozen=True, eq=False)
class Rows:
    """All labelled rows, and their parts.

    Attributes:
        seen: Those that train, or choose among members.
        picked, calibration: The numbers of those, and of the rows that are set aside.
        order: Each seen row's time, group or own number.
        validation: The user's own held-out rows.
    """

    labelled: Labelled
    seen: Labelled
    picked: Array | slice
    calibration: Array
    order: Array
    validation: Labelled | None


def read_rows(table: Table, roles: Roles, settings: Settings, validation: Table | None) -> Rows:
    _check_names(settings)
    rows = labelled_rows(table, roles, settings)
    _check_censoring(rows, settings)
    order = _order(rows.table, roles)
    calibration = _calibration_rows(order, roles, settings)
    left_out = np.union1d(calibration, _wild_rows(rows, calibration))
    picked = np.delete(np.arange(len(order)), left_out) if len(left_out) else slice(None)
    seen = rows.take(picked) if len(left_out) else rows  # A large table is not copied.
    for column, outcomes in zip(rows.targets, seen.outcomes.y.T, strict=True):
        read.check_spread(seen.table, column, outcomes)
    own = validation and labelled_rows(validation, roles, settings, like=rows)
    return Rows(rows, seen, picked, calibration, order[picked], own or None)


def labelled_rows(
    table: Table, roles: Roles, settings: Settings, like: Labelled | None = None
) -> Labelled:
    """Read training rows, or given those as ``like``, the user's own validation rows."""
    weights = np.ones(len(table))
    if roles.weight is not None and (like is None or table.matches(roles.weight)):
        column = infer_column(table, roles.weight, "number")
        if not (weights := read.read_amounts(table, column, or_zero=True)).any():
            raise InputError(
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
    _check_support(table, targets, outcomes, settings)
    return Labelled(
        table, targets, reason, replace(outcomes, weights=weights / weights.mean()), ordered
    )


def _check_names(settings: Settings) -> None:
    """A slip is reported before any work is done."""
    named("objective", settings.objective, {"auto": None, **SCORES}, Score)
    named("likelihood", settings.likelihood, {"auto": None, **TARGETS}, Numeric)
    for each in settings.adjustments:
        named("each of adjustments", each, ADJUSTMENTS, Adjustment)


def _check_rows(table: Table) -> None:
    if len(table) < _LEAST_ROWS:
        raise InputError(
            f"{table.source} has {counted(len(table), 'usable row')} (n_samples={len(table)}); "
            f"at least {_LEAST_ROWS} are needed, to hold some out"
        )


def _check_task(targets: tuple[Column, ...], roles: Roles, settings: Settings) -> None:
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
    given, (low, high) = settings.likelihood, settings.declared
    likelihood = BY_NAME.get(given, BY_NAME["normal"]) if isinstance(given, str) else given
    for column, values in zip(targets, outcomes.y.T, strict=True):
        if (outside := ~likelihood.in_support(values) & outcomes.exact).any():
            read.refuse(
                table, column.name, outside, f"one of the {likelihood.support} that {given} allows"
            )
        least, most = (values, values) if outcomes.ends is None else outcomes.ends.T
        if (outside := (most < low) | (least > high)).any():
            read.refuse(
                table, column.name, outside, f"a number within the bounds {low:g} to {high:g}"
            )


def _check_censoring(rows: Labelled, settings: Settings) -> None:
    if (ends := rows.outcomes.ends) is None:
        return
    if not np.isfinite(ends[:, 1]).any() or not np.isfinite(ends[:, 0]).any():
        raise InputError(
            f"{rows.table.source} has no observed event: every outcome is censored on the "
            "same side; add rows whose event was seen"
        )
    if settings.conformal:
        raise InputError(
            "conformal intervals need outcomes that were seen; leave it out for a censored target"
        )


def _order(table: Table, roles: Roles) -> Array:
    """Each row's time, group or own number."""
    if roles.time is not None:
        return read.read_order(table, roles.time, times=True)
    return (
        np.arange(len(table))
        if roles.group is None
        else read.read_order(table, roles.group, times=False)
    )


def _calibration_rows(order: Array, roles: Roles, settings: Settings) -> Array:
    """The latest rows, or units drawn uniformly: the guarantee allows no look at the outcomes."""
    if not settings.conformal:
        return np.arange(0)
    units = order if roles.time is not None else shuffled_units(order, settings.seed)
    return last_rows(units, min(round(_CALIBRATION_SHARE * len(order)), _MOST_CALIBRATION_ROWS))


def _wild_rows(rows: Labelled, calibration: Array) -> Array:
    """Rows whose target is so far from all others that it would rule every mean and sd."""
    if rows.labels is not None:
        return np.arange(0)
    for column, values in zip(rows.targets, rows.outcomes.y.T, strict=True):
        read.check_spread(rows.table, column, values)
    seen = np.delete(np.arange(len(rows.outcomes.y)), calibration)
    wild = seen[np.any([is_wild(column) for column in rows.outcomes.y[seen].T], axis=0)]
    if len(wild):
        y, place = rows.outcomes.y, rows.table.position
        shown = [f"{max(y[row], key=abs):g} ({place(row)})" for row in wild[:3]]
        warn(
            f"{rows.table.source}: left out {counted(len(wild), 'row')} with a target far beyond "
            f"all others: {listing(shown, len(wild))}; if such outcomes are real, "
            "allow for them in any total"
        )
    return wild
