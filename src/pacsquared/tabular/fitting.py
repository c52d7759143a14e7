"""Fitting a table: read its roles, hold rows out, train, blend and calibrate."""

import time
from dataclasses import replace

import jax
import numpy as np

from pacsquared.core.likelihoods import Counts
from pacsquared.core.trees import size, take_rows
from pacsquared.errors import InputError
from pacsquared.predictive.conformal import conformity
from pacsquared.predictive.families import Floats
from pacsquared.tabular import targets as read
from pacsquared.tabular.fingerprints import row_digests, sketch
from pacsquared.tabular.messages import counted
from pacsquared.tabular.model import Layout, TableModel
from pacsquared.tabular.recipe import folds
from pacsquared.tabular.recipe.blend import HeldOut, blend
from pacsquared.tabular.recipe.encoding import Encoder
from pacsquared.tabular.recipe.heads import LIKELIHOODS, ClassHead, Head, NumericHead
from pacsquared.tabular.recipe.runs import train_runs
from pacsquared.tabular.schema import Column, Schema, infer_column
from pacsquared.tabular.settings import MAX_PARAMETERS, Roles, Settings
from pacsquared.tabular.table import Table

_LEAST_ROWS = 4
_CALIBRATION_SHARE, _MOST_CALIBRATION_ROWS = 0.2, 5000


def fit_table(
    table: Table,
    roles: Roles,
    settings: Settings,
    *,
    validation: Table | None = None,
    progress: bool = False,
) -> TableModel:
    """Fit the default recipe to a table.

    Args:
        table: The features and every column that ``roles`` names.
        validation: Held-out rows to use instead of folds, so that all of ``table`` trains.
    """
    deadline = settings.time_budget and time.monotonic() + 0.9 * settings.time_budget
    table, weights = _weighted_rows(table, roles.weight)
    _check_rows(table)
    task, reason = read.choose_task(table, roles, settings)
    targets = read.infer_targets(table, roles.targets, task)
    table, y, weights = _labelled_rows(table, targets, weights, settings)
    _check_rows(table)
    order, units = _ordered_rows(table, roles, y, task, settings.seed)
    calibration = order[:0]
    if settings.conformal:
        wanted = min(round(_CALIBRATION_SHARE * len(order)), _MOST_CALIBRATION_ROWS)
        cut = folds.cut_off(units, wanted)
        order, units, calibration = order[:cut], units[:cut], order[cut:]
    layout, values = _lay_out(table, roles, settings, targets, y, weights, calibration)
    x = layout.inputs(table, values)
    digests = [row_digests(values, y)]

    trains = np.ones(len(y)) if weights is None else weights.copy()
    trains[calibration] = 0
    if validation is None:
        held = folds.held_out_folds(order, units, latest=roles.time is not None)
        fold_weights = [np.where(np.isin(np.arange(len(y)), rows), 0, trains) for rows in held]
        rows = np.concatenate(held)
        inputs = [take_rows(x, fold) for fold in held]
        held_out = HeldOut(inputs, y[rows], None if weights is None else weights[rows])
    else:
        held_out, seen = _own_validation(validation, layout, roles, settings)
        fold_weights, digests = [trains], [*digests, seen]

    data = (x, layout.head.scaled(y))
    runs = train_runs(layout.model, data, fold_weights, settings, deadline, progress)
    committee, selection = blend(layout.model, layout.head, runs, held_out)
    fingerprints = sketch(np.concatenate(digests))
    by = "group" if roles.group is not None else "time" if roles.time is not None else None
    model = TableModel(layout, settings, committee, selection, reason, None, fingerprints, by)
    if not settings.conformal:
        return model
    predicted = model.predict_inputs(take_rows(x, calibration))
    return replace(model, calibration=conformity(predicted, y[calibration]))


def _check_rows(table: Table) -> None:
    if len(table) < _LEAST_ROWS:
        raise InputError(
            f"{table.source} has {counted(len(table), 'usable row')} (n_samples={len(table)}); "
            f"at least {_LEAST_ROWS} are needed, to hold some out"
        )


def _weighted_rows(table: Table, name: str | None) -> tuple[Table, Floats | None]:
    """Drop rows of weight 0 before anything looks at them."""
    if name is None:
        return table, None
    weights = read.read_amounts(table, infer_column(table, name, "number"), or_zero=True)
    if not weights.any():
        raise InputError(f"{table.source}: all weights are zero; at least one must be above zero")
    return (table, weights) if weights.all() else (table.take(weights > 0), weights[weights > 0])


def _labelled_rows(
    table: Table, targets: tuple[Column, ...], weights: Floats | None, settings: Settings
) -> tuple[Table, Floats, Floats | None]:
    """Keep the rows that have targets, with weights that average 1."""
    labelled, y = read.read_targets(table, targets)
    table = table if labelled.all() else table.take(labelled)
    likelihood = LIKELIHOODS[settings.likelihood]
    for column, values in zip(targets, y.T, strict=True):
        if column.kind != "category" and (outside := ~likelihood.admits(values)).any():
            expected = f"one of the {likelihood.support} that {settings.likelihood} allows"
            read.refuse(table, column.name, outside, expected)
    return table, y, None if weights is None else weights[labelled] / weights[labelled].mean()


def _ordered_rows(
    table: Table, roles: Roles, y: Floats, task: str, seed: int
) -> tuple[Floats, Floats]:
    if roles.time is not None:
        return folds.in_time(read.read_order(table, roles.time, times=True))
    groups = None if roles.group is None else read.read_order(table, roles.group, times=False)
    strata = y[:, 0] if task == "classification" else None
    return folds.shuffled(len(y), groups, strata, np.random.default_rng(seed))


def _lay_out(
    table: Table,
    roles: Roles,
    settings: Settings,
    targets: tuple[Column, ...],
    y: Floats,
    weights: Floats | None,
    unseen: Floats,
) -> tuple[Layout, list[Floats]]:
    """Learn the encoding from all rows but ``unseen``. Also return the parsed features."""
    others = [name for name in (roles.weight, roles.exposure, roles.group) if name is not None]
    reserved = [table.find(name) for name in (*roles.targets, *others)]
    if len(set(reserved)) < len(reserved):
        raise InputError("a column is named twice among the targets, weight, exposure and group")
    keep = roles.keep if roles.time is None else (*roles.keep, roles.time)
    schema = Schema.infer(table, (*reserved, *roles.drop), roles.categorical, keep)
    if not schema.columns:
        raise InputError(f"{table.source} has no columns left to predict from; add a feature")
    values = schema.parse(table)
    seen = np.setdiff1d(np.arange(len(y)), unseen) if len(unseen) else slice(None)
    exposure = None if roles.exposure is None else infer_column(table, roles.exposure, "number")
    head: Head
    if targets[0].kind == "category":
        if exposure is not None or settings.likelihood != "normal":
            raise InputError("classification takes no likelihood or exposure; leave them out")
        shares = None if weights is None else weights[seen]
        head = ClassHead.fit(y[seen], len(targets[0].levels), shares)
    else:
        if exposure is not None and not isinstance(LIKELIHOODS[settings.likelihood], Counts):
            raise InputError("an exposure needs a count likelihood, such as poisson")
        for column, outcomes in zip(targets, y[seen].T, strict=True):
            read.check_spread(table.take(seen), column, outcomes)
        amounts = read.read_amounts(table, exposure, or_zero=False)[seen] if exposure else None
        head = NumericHead.fit(settings.likelihood, y[seen], amounts)
    encoder = Encoder.fit(schema.columns, [column[seen] for column in values])
    layout = Layout(schema, targets, exposure, encoder, head, settings.hidden)
    count = settings.members * size(jax.eval_shape(layout.model.init, np.zeros(2, np.uint32)))
    if count > MAX_PARAMETERS:
        raise InputError(
            f"the members would have {count:,} parameters, and the limit is {MAX_PARAMETERS:,}; "
            "use fewer members, narrower hidden layers or fewer columns"
        )
    return layout, values


def _own_validation(
    table: Table, layout: Layout, roles: Roles, settings: Settings
) -> tuple[HeldOut, Floats]:
    weighted = roles.weight is not None and table.matches(roles.weight)
    table, weights = _weighted_rows(table, roles.weight if weighted else None)
    table, y, weights = _labelled_rows(table, layout.targets, weights, settings)
    values = layout.schema.parse(table)
    return HeldOut([layout.inputs(table, values)], y, weights), row_digests(values, y)
