"""Fitting a table: read, encode, train, blend and adjust."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime

import joblib

import pacsquared
from pacsquared._arrays import single_threaded
from pacsquared._reading.table import Table
from pacsquared._tables import lineup
from pacsquared._tables.adjusting import adjust, completed, own_adjustments
from pacsquared._tables.basing.errors import Refit, announce_in_sample, cross_fitted
from pacsquared._tables.basing.keeping import keep
from pacsquared._tables.blend import assembled, blend
from pacsquared._tables.fingerprints import Sketch
from pacsquared._tables.learners.executor import Executor
from pacsquared._tables.marginal import marginal_quantiles
from pacsquared._tables.memory.anchoring import relative, runs
from pacsquared._tables.memory.learning import absolute, with_sharing
from pacsquared._tables.model import TableModel
from pacsquared._tables.monotone import described
from pacsquared._tables.posing import pose
from pacsquared._tables.preparing import encode, split_rows
from pacsquared._tables.rows import read_rows
from pacsquared._tables.selection import account, audited
from pacsquared._tables.settings import Execution, Roles, Settings
from pacsquared._tables.streaming import has_networks, spill
from pacsquared.errors import InputError

_MOST_AUDITED = 6000


def fit_table(
    table: Table,
    roles: Roles,
    settings: Settings,
    *,
    validation: Table | None = None,
    refit: Refit | None = None,
    rest: Iterable[Table] | None = None,
    execution: Execution = Execution(),  # noqa: B008
) -> TableModel:
    """Fit the default recipe to a table.

    Args:
        table: The features and every column that ``roles`` names.
        validation: Held-out rows to use instead of folds, so that all of ``table`` trains.
        refit: A base to fit, whose predictions then replace the cells of ``roles.base``.
        rest: If ``table`` is a random sample, the other rows. Only networks learn from them.
    """
    executor = Executor.start(
        execution.devices, execution.checkpoint, settings.time_budget, execution.n_jobs
    )
    executor.require_same(
        [(each.names, len(each)) for each in (table, validation) if each], roles, settings
    )
    if refit is not None and rest is not None:
        raise InputError("a base cannot be fitted in parts; fit it first, and pass it frozen")
    rows = read_rows(table, roles, settings, validation)
    split = split_rows(rows, roles, settings)
    if refit is not None:
        rows = cross_fitted(rows, split, refit)
    elif roles.base is not None:
        announce_in_sample(rows)
    coded, kept = encode(rows, split, roles, settings), None
    with executor.running(execution.progress), single_threaded():
        posed = pose(rows, coded, settings, executor)
        problem, outcomes, features, memory = posed.problem, coded.outcomes, coded.features, None
        if coded.course is not None:
            memory, features = coded.course.remember(problem, outcomes)
            problem, outcomes = relative(problem, features, outcomes)
        spilled, sketches = None, list[Sketch]()
        if rest is not None and has_networks(settings):
            spilled, sketches = spill(rest, rows, problem, coded.encoder, roles, settings)
        # No other process can read the spilled rows.
        with joblib.parallel_config("threading") if spilled else nullcontext():
            candidates = lineup.train(replace(problem, spilled=spilled), settings)
        mixture, learned = blend(
            problem, candidates, outcomes, runs(posed.problem.response, features)
        )
        held = absolute(learned, memory, features, coded.outcomes)
        adjustments, adjusted = adjust(learned, held, settings, bool(memory and memory.clock))
        if (means := features.base) is not None:
            means, ends = rows.rare.ordinary(means[held.rows]), posed.problem.response.ends
            own, gain = own_adjustments(settings), held.gain * (refit is not None)
            adjustments, adjusted, kept = keep(held, means, ends, own, adjusted, gain)
        selection = account(candidates, held, adjusted)
        if memory is not None and coded.course is not None:
            memory = with_sharing(
                coded.course.retuned(memory, posed.problem, coded.outcomes), learned
            )
            selection = replace(selection, memory=str(memory))
    today, version = datetime.now(UTC).date().isoformat(), pacsquared.__version__
    selection = replace(selection, fitted_on=today, fitted_by=version)
    selection = replace(selection, base=kept, monotone=described(roles, rows.labelled.targets))
    if rest is not None:
        selection = replace(selection, sampled=(len(table), spilled.rows if spilled else 0))
    model = TableModel(
        *(rows.schema, rows.labelled.targets, rows.exposure, coded.encoder, settings, mixture),
        selection=replace(selection, likelihood=posed.likelihood, findings=posed.findings),
        task_reason=rows.labelled.task_reason,
        sketches=(rows.sketch, *sketches),
        held_out_by=coded.held_out_by,
        adjustments=adjustments,
        roles=roles,
        profile=coded.profile,
        marginal=None if posed.problem.classifies else marginal_quantiles(rows.seen.outcomes),
        memory=memory,
    )
    if len(audit := split.audit[:: 1 + len(split.audit) // _MOST_AUDITED]):
        earlier = replace(model, blend=assembled(problem, candidates, [0], learned.pooling))
        predicted, known = earlier.predict(features.take(audit)), coded.outcomes.take(audit)
        model = replace(model, selection=audited(model.selection, predicted, known))
    return completed(model, rows, features, coded.outcomes)
