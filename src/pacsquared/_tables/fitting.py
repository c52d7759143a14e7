"""Fitting a table: read, encode, train, blend and adjust."""

from collections.abc import Iterable

from pacsquared._arrays import single_threaded
from pacsquared._reading.table import Table
from pacsquared._tables.adjusting import adjust
from pacsquared._tables.assembling import assemble_model
from pacsquared._tables.basing.errors import Refit, with_honest_base
from pacsquared._tables.blend import blend
from pacsquared._tables.learners.executor import Executor
from pacsquared._tables.model import TableModel
from pacsquared._tables.posing import pose
from pacsquared._tables.preparing import encode, split_rows
from pacsquared._tables.rows import read_rows
from pacsquared._tables.settings import Execution, Roles, Settings
from pacsquared._tables.streaming import train
from pacsquared.errors import InputError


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
    rows = rows if roles.base is None else with_honest_base(rows, split, refit)
    coded = encode(rows, split, roles, settings)
    with executor.running(execution.progress), single_threaded():
        posed = pose(rows, coded, settings, executor)
        trained = train(rows, posed, rest, roles, settings)
        blended = blend(posed.problem, trained.candidates, posed.outcomes, posed.runs)
        adjusted = adjust(blended[1], rows, posed, settings, refitted=refit is not None)
        return assemble_model(rows, posed, trained, blended, adjusted, roles, settings)
