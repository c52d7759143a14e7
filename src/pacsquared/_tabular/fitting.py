"""Fitting a table: read its roles, encode, hold rows out, train, blend and calibrate."""

from dataclasses import replace

import numpy as np

from pacsquared._arrays import Array
from pacsquared._engine.executor import Executor
from pacsquared._learners.baseline import Baseline
from pacsquared._learners.learner import Fold, Problem, TableLearner
from pacsquared._learners.member import Features
from pacsquared._learners.network.ensembles import Ensembles
from pacsquared._predictive.conformal import conformity
from pacsquared._reading.table import Table
from pacsquared._tabular.blend import blend
from pacsquared._tabular.fingerprints import row_digests, sketch
from pacsquared._tabular.holding_out import held_out_rows, is_plenty
from pacsquared._tabular.model import TableModel
from pacsquared._tabular.preparing import encode, labelled_rows
from pacsquared._tabular.settings import Execution, Roles, Settings
from pacsquared._tabular.targets import read_exposure, read_order
from pacsquared._validation.folds import last_rows, shuffled_units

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
    executor = Executor.start(execution.devices, execution.checkpoint, settings.time_budget)
    shapes = [(each.names, len(each)) for each in (table, validation) if each is not None]
    executor.placement.require_same(repr((shapes, roles, settings)))
    rows = labelled_rows(table, roles, settings)
    y, weights, in_time = rows.y, rows.weights, roles.time is not None
    units = _units(rows.table, roles, settings.seed)
    calibration = np.arange(0)
    if settings.conformal:
        wanted = min(round(_CALIBRATION_SHARE * len(y)), _MOST_CALIBRATION_ROWS)
        calibration = last_rows(units, wanted)
    seen = np.delete(np.arange(len(y)), calibration)
    coded = encode(rows, roles, settings, seen if settings.conformal else slice(None))
    features, digests = coded.features, [row_digests(coded.values, y)]
    coded.values.clear()  # As large as all the features, and not needed while training.

    labels = None if rows.labels is None else rows.labels[seen]
    plenty = is_plenty(len(seen), labels)
    if validation is None:
        dealt = units[seen] if in_time else shuffled_units(units[seen], settings.seed, labels)
        held = held_out_rows(dealt, in_time, plenty, coded.response.baseline.size)
        held = [seen[each] for each in held]
    else:
        own = labelled_rows(validation, roles, settings, like=rows)
        values, exposure = coded.schema.parse(own.table), read_exposure(own.table, coded.exposure)
        added = coded.encoder.encode(coded.schema.columns, values, exposure)
        features = Features(*map(np.concatenate, zip(features, added, strict=True)))
        held = [len(y) + np.arange(len(own.y))]
        digests.append(row_digests(values, own.y))
        y, weights = np.concatenate([y, own.y]), np.concatenate([weights, own.weights])
        units = np.arange(len(y))
    every = np.arange(len(y))
    folds = [Fold(weights * ~np.isin(every, [*each, *calibration]), each) for each in held]
    response, embedded = coded.response, coded.encoder.sizes[3]
    problem = Problem(
        features, response.scaled(y), response, folds, embedded, plenty, settings.seed, executor
    )
    with executor.running(execution.progress):
        candidates = [each for learner in _learners(settings) for each in learner.train(problem)]
    mixture, selection = blend(problem, candidates, y, weights, every if in_time else units)
    model = TableModel(
        *(coded.schema, rows.targets, coded.exposure, coded.encoder, settings, mixture, selection),
        task_reason=rows.task_reason,
        fingerprints=sketch(np.concatenate(digests)),
        held_out_by="time" if in_time else None if roles.group is None else "group",
        interrupted=executor.stop.is_set(),
    )
    if not settings.conformal:
        return model
    blocks = model.predict_blocks(features.take(calibration))
    scores = [conformity(predicted, y[calibration[block]]) for block, predicted in blocks]
    return replace(model, calibration=np.concatenate(scores))


def _units(table: Table, roles: Roles, seed: int) -> Array:
    """Each row's time, or the number of its unit in a random order."""
    if roles.time is not None:
        return read_order(table, roles.time, times=True)
    lone = roles.group is None
    groups = np.arange(len(table)) if lone else read_order(table, str(roles.group), times=False)
    return shuffled_units(groups, seed)


def _learners(settings: Settings) -> list[TableLearner]:
    s = settings
    networks = Ensembles(
        s.objective,
        s.posterior,
        s.members,
        s.layers,
        s.steps,
        s.learning_rate,
        s.batch_size,
        s.kept,
    )
    asked = ("network",) if s.learners == "auto" else s.learners
    return [Baseline(), *(networks if isinstance(each, str) else each for each in asked)]
