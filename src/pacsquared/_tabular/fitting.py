"""Fitting a table: read its roles, hold rows out, train, blend and calibrate."""

from dataclasses import replace

import numpy as np

from pacsquared._arrays import Array
from pacsquared._engine.trees import take_rows
from pacsquared._predictive.conformal import conformity
from pacsquared._reading.table import Table
from pacsquared._tabular import targets as read
from pacsquared._tabular.executor import Executor
from pacsquared._tabular.fingerprints import row_digests, sketch
from pacsquared._tabular.model import Layout, TableModel
from pacsquared._tabular.preparing import check_rows, labelled_rows, lay_out, weighted_rows
from pacsquared._tabular.recipe import folds
from pacsquared._tabular.recipe.blend import HeldOut, blend
from pacsquared._tabular.recipe.runs import train_runs
from pacsquared._tabular.settings import Execution, Roles, Settings

_CALIBRATION_SHARE, _MOST_CALIBRATION_ROWS = 0.2, 5000


def fit_table(
    table: Table,
    roles: Roles,
    settings: Settings,
    *,
    validation: Table | None = None,
    execution: Execution = Execution(),  # noqa: B008
) -> TableModel:
    """Fit the default recipe to a table.

    Args:
        table: The features and every column that ``roles`` names.
        validation: Held-out rows to use instead of folds, so that all of ``table`` trains.
    """
    executor = Executor.start(execution, settings.time_budget)
    shapes = [(each.names, len(each)) for each in (table, validation) if each is not None]
    executor.placement.require_same(repr((shapes, roles, settings)))
    table, weights = weighted_rows(table, roles.weight)
    check_rows(table)
    task, reason = read.choose_task(table, roles, settings)
    targets = read.infer_targets(table, roles.targets, task)
    table, y, weights = labelled_rows(table, targets, weights, settings)
    check_rows(table)
    order, units = _ordered_rows(table, roles, y, task, settings.seed)
    calibration = order[:0]
    if settings.conformal:
        wanted = min(round(_CALIBRATION_SHARE * len(order)), _MOST_CALIBRATION_ROWS)
        cut = folds.cut_off(units, wanted)
        order, units, calibration = order[:cut], units[:cut], order[cut:]
    layout, values = lay_out(table, roles, settings, targets, y, weights, calibration)
    x = layout.inputs(table, values)
    digests = [row_digests(values, y)]
    del values  # As large as all the inputs, and not needed while training.

    trains = np.ones(len(y)) if weights is None else weights.copy()
    trains[calibration] = 0
    data = (x, layout.head.scaled(y))
    plenty = folds.is_plenty(len(order), y[order, 0] if task == "classification" else None)
    if validation is None:
        single, width = plenty or roles.time is not None, layout.head.background.size
        held = folds.held_out_folds(order, units, single, width)
        fold_weights = [np.where(np.isin(np.arange(len(y)), rows), 0, trains) for rows in held]
        runs = train_runs(layout.model, data, fold_weights, plenty, settings, executor)
        held = held[: min(map(len, runs.values()))]
        rows, inputs = np.concatenate(held), [take_rows(x, fold) for fold in held]
        held_out = HeldOut(inputs, y[rows], None if weights is None else weights[rows])
    else:
        held_out, seen = _own_validation(validation, layout, roles, settings)
        digests.append(seen)
        runs = train_runs(layout.model, data, [trains], plenty, settings, executor)

    committee, selection = blend(layout.model, layout.head, runs, held_out)
    fingerprints = sketch(np.concatenate(digests))
    by = "group" if roles.group is not None else "time" if roles.time is not None else None
    model = TableModel(layout, settings, committee, selection, reason, None, fingerprints, by)
    if not settings.conformal:
        return model
    blocks = model.predict_blocks(take_rows(x, calibration))
    scores = [conformity(predicted, y[calibration[rows]]) for rows, predicted in blocks]
    return replace(model, calibration=np.concatenate(scores))


def _ordered_rows(
    table: Table, roles: Roles, y: Array, task: str, seed: int
) -> tuple[Array, Array]:
    if roles.time is not None:
        return folds.in_time(read.read_order(table, roles.time, times=True))
    groups = None if roles.group is None else read.read_order(table, roles.group, times=False)
    strata = y[:, 0] if task == "classification" else None
    return folds.shuffled(len(y), groups, strata, np.random.default_rng(seed))


def _own_validation(
    table: Table, layout: Layout, roles: Roles, settings: Settings
) -> tuple[HeldOut, Array]:
    weighted = roles.weight is not None and table.matches(roles.weight)
    table, weights = weighted_rows(table, roles.weight if weighted else None)
    table, y, weights = labelled_rows(table, layout.targets, weights, settings)
    values = layout.schema.parse(table)
    return HeldOut([layout.inputs(table, values)], y, weights), row_digests(values, y)
