"""Fitting a table: read its roles, encode, hold rows out, train, blend and calibrate."""

from dataclasses import replace

import numpy as np

from pacsquared._arrays import Array, single_threaded
from pacsquared._core.adjustments.conformal import conformity
from pacsquared._core.likelihoods.scaling import is_wild
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.validation.folds import last_rows, shuffled_units
from pacsquared._reading.messages import counted, listing, warn
from pacsquared._reading.table import Table
from pacsquared._tables import holding_out, lineup, pilot, trend
from pacsquared._tables.blend import blend
from pacsquared._tables.familiarity.profile import Profile
from pacsquared._tables.findings import examine
from pacsquared._tables.fingerprints import row_digests, sketch
from pacsquared._tables.learners.executor import Executor
from pacsquared._tables.learners.learner import Fold, Problem
from pacsquared._tables.marginal import marginal_quantiles
from pacsquared._tables.model import TableModel
from pacsquared._tables.preparing import Encoded, Labelled, encode, labelled_rows
from pacsquared._tables.responses import responses, training_targets
from pacsquared._tables.settings import Execution, Roles, Settings
from pacsquared._tables.targets import check_spread, read_exposure, read_order
from pacsquared.errors import InputError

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
    executor = Executor.start(
        execution.devices, execution.checkpoint, settings.time_budget, execution.n_jobs
    )
    if execution.devices is not None:
        shapes = [(each.names, len(each)) for each in (table, validation) if each is not None]
        executor.placement.require_same(repr((shapes, roles, settings)))
    rows = labelled_rows(table, roles, settings)
    _check_censoring(rows, settings)
    order = _order(rows.table, roles)
    calibration = _calibration_rows(order, roles, settings)
    left_out = np.union1d(calibration, _wild_rows(rows, calibration))
    seen = np.delete(np.arange(len(rows.y)), left_out)
    picked = seen if len(left_out) else slice(None)  # A slice copies nothing.
    coded = encode(rows, roles, settings, picked)
    values, digests = [column[picked] for column in coded.values], row_digests(coded.values, rows.y)
    outcomes, features = rows.outcomes.take(seen), coded.features.take(picked)
    labels = None if rows.labels is None else rows.labels[seen]
    if validation is None:
        folds, units = _folds(order[seen], values, outcomes, labels, coded, roles, settings)
    else:
        own = labelled_rows(validation, roles, settings, like=rows)
        parsed, amounts = coded.schema.parse(own.table), read_exposure(own.table, coded.exposure)
        digests = np.concatenate([digests, row_digests(parsed, own.y)])
        features = features.followed_by(coded.encoder.encode(coded.schema.columns, parsed, amounts))
        folds = [Fold(np.r_[outcomes.weights, 0 * own.weights], len(seen) + np.arange(len(own.y)))]
        outcomes, units = outcomes.followed_by(own.outcomes), np.arange(features.rows)
    problem = Problem(
        features,
        outcomes.y,
        coded.response,
        folds,
        coded.encoder.sizes[3],
        holding_out.is_plenty(len(seen), labels),
        settings.seed,
        executor,
        outcomes.weights,
        censored=roles.censored,
    )
    encoder, time = coded.encoder, roles.time and rows.table.find(roles.time)
    set_aside = [column[calibration] for column in coded.values]
    with executor.running(execution.progress), single_threaded():
        likelihood, findings = None, tuple[str, ...]()
        if labels is None:
            problem, likelihood, findings = _with_response(
                problem, outcomes, len(seen), roles, settings
            )
        if time is not None and validation is None:
            problem, encoder = trend.with_trend_or_not(problem, outcomes, coded, values, time)
        profile = Profile.fit(coded.schema.columns, values, encoder.levels, time)
        del values
        coded.values.clear()  # As large as all the features, and not needed while training.
        mixture, selection = blend(problem, lineup.train(problem, settings), outcomes, units)
        if encoder.muted >= 0 and labels is None:
            mixture = trend.levelled(mixture, problem, outcomes)
    model = TableModel(
        *(coded.schema, rows.targets, coded.exposure, encoder, settings, mixture),
        selection=replace(selection, likelihood=likelihood, findings=findings),
        task_reason=rows.task_reason,
        fingerprints=sketch(digests),
        held_out_by="time" if roles.time is not None else None if roles.group is None else "group",
        interrupted=executor.stop.is_set(),
        roles=roles,
        profile=profile,
        marginal=None if labels is not None else marginal_quantiles(rows.outcomes.take(seen)),
    )
    if not settings.conformal:
        return model
    features = model.encode(set_aside, np.exp(coded.features.log_exposure[calibration]))
    y, blocks = rows.y[calibration], model.predict_blocks(features)
    scores = [conformity(predicted, y[block]) for block, predicted in blocks]
    return replace(model, calibration=np.concatenate(scores))


def _folds(
    order: Array,
    values: list[Array],
    outcomes: Outcomes,
    labels: Array | None,
    coded: Encoded,
    roles: Roles,
    settings: Settings,
) -> tuple[list[Fold], Array]:
    """Return the folds, and a number for each row that it shares with those it depends on."""
    if roles.time is not None:
        return holding_out.rolling_folds(order, outcomes.weights), np.arange(len(order))
    units = holding_out.copies(values, outcomes.y) if roles.group is None else order
    units = shuffled_units(units, settings.seed, labels)
    width, most = coded.response.baseline.size, 3 if lineup.separate_networks(settings) else 5
    return holding_out.dealt_folds(units, outcomes.weights, width, most), units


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
        return read_order(table, roles.time, times=True)
    return (
        np.arange(len(table))
        if roles.group is None
        else read_order(table, roles.group, times=False)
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
    for column, values in zip(rows.targets, rows.y.T, strict=True):
        check_spread(rows.table, column, values)
    seen = np.delete(np.arange(len(rows.y)), calibration)
    wild = seen[np.any([is_wild(column) for column in rows.y[seen].T], axis=0)]
    if len(wild):
        shown = [
            f"{rows.y[row].flat[np.abs(rows.y[row]).argmax()]:g} ({rows.table.position(row)})"
            for row in wild[:3]
        ]
        warn(
            f"{rows.table.source}: left out {counted(len(wild), 'row')} with a target far beyond "
            f"all others: {listing(shown, len(wild))}; if such outcomes are real, "
            "allow for them in any total"
        )
    return wild


def _with_response(
    problem: Problem, outcomes: Outcomes, training_rows: int, roles: Roles, settings: Settings
) -> tuple[Problem, str, tuple[str, ...]]:
    """Pose a numeric target's problem under the likelihood that was named, or that suits it."""
    seen, log_exposure = (
        outcomes.take(slice(training_rows)),
        problem.features.log_exposure[:training_rows],
    )
    found = examine(seen, settings)
    options = responses(seen, log_exposure, found, settings, roles.exposure is not None)
    problems = []
    for response in options.values():
        y, ends = training_targets(response, outcomes)
        problems.append(replace(problem, y=y, response=response, ends=ends))
    best = pilot.choose(problems, outcomes)
    return (
        problems[best],
        list(options)[best],
        found.phrases if settings.likelihood == "auto" else (),
    )
