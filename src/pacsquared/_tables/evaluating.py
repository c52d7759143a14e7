"""Evaluating a table model: reading its outcomes, and telling what it knows of its fit."""

import warnings
from dataclasses import asdict, replace
from typing import Any

from pacsquared._analysis.evaluation.cases import Cases, Predictions, Provenance
from pacsquared._analysis.evaluation.judging import judge
from pacsquared._analysis.evaluation.result import Evaluation
from pacsquared._reading.messages import quote, warn
from pacsquared._reading.table import Table
from pacsquared._tables.model import TableModel
from pacsquared._tables.outcomes import read_outcomes
from pacsquared._tables.predictor import constant, rows_seen
from pacsquared._tables.settings import Roles
from pacsquared.bounds.arguments import check_fraction
from pacsquared.errors import DataWarning, InputError


def evaluate_table(
    model: TableModel,
    table: Table,
    *,
    by: Any = None,
    level: float = 0.9,
    groups: Any = None,
    weights: Any = None,
    event: str | None = None,
    upper: str | None = None,
) -> Evaluation:
    """Evaluate a model on a table that holds its targets too.

    Args:
        by, level, groups, weights: As for ``evaluate``.
        event, upper: Columns that play these parts in place of those named at the fit.
    """
    check_fraction("level", level)
    roles = _roles_in(model, table, event, upper)
    after = map(table.find, filter(None, (*roles.targets, roles.event, roles.upper)))
    labelled, outcomes = read_outcomes(table, model.targets, roles)
    if groups is None and roles.group is not None and table.matches(roles.group):
        groups = only(table, roles.group)
    model.schema.parse(table.take(slice(0)))  # It says best which columns are lacking.
    if groups is None and roles.time is None:
        groups = only(table, roles.entity)
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # The features give them.
        cases = Cases.read(
            *(labelled, outcomes, table, {name: table.cells(name) for name in after}),
            by=by,
            groups=groups,
            weights=weights,
            columns=[x for x in (*model.schema.given, model.exposure) if x and not x.is_wide],
            time=roles.time if roles.time is not None and table.matches(roles.time) else None,
            entity=roles.entity,
        )
        table = table if cases.kept.all() else table.take(cases.kept)
        drift = model.drift(table)
    features, seen = model.features(table), rows_seen(model, table, cases.outcomes.y)
    if seen.copied:
        warn(f"{table.source} holds training rows, which flatter the model; evaluate on new ones")
    known = Provenance(
        # A baseline that overlooks the exposure would be too easy to beat.
        marginal=model.marginal if model.exposure is None else None,
        plain=lambda x: constant(model, x.log_exposure),
        drift=list(map(asdict, drift)),
        seen=seen.share * seen.copied,
        notes=_notes(model, cases),
        summary=model.selection.describe(),
        curves=model.selection.curves,
        ahead=None if features.recalled is None else features.recalled["gap"],
    )
    names = [column.name for column in model.targets]
    rows = Predictions(model.predict, features, model.block_rows, names, model.classes)
    return judge(rows, cases, known, float(level))


def only(table: Table, name: str | None) -> Table | None:
    """One column, as a table that still knows its lines."""
    return None if name is None else replace(table, columns={table.find(name): table.cells(name)})


def _roles_in(model: TableModel, table: Table, event: str | None, upper: str | None) -> Roles:
    roles = model.roles or Roles(tuple(column.name for column in model.targets))
    if event is not None or upper is not None:
        return replace(roles, task=model.task, event=event, upper=upper)
    if (column := roles.event or roles.upper) is not None and not table.matches(column):
        argument, flag = ("event", "--event") if roles.event else ("y_upper", "--upper")
        raise InputError(
            f"the model's target is censored, but {table.source} has no column {quote(column)}; "
            f"say which outcomes were seen with {argument}= or {flag}"
        )
    return roles


def _notes(model: TableModel, cases: Cases) -> list[str]:
    notes = []
    if model.held_out_by is not None and cases.units is None:
        notes.append(
            f"Standard errors take rows as independent, as no {model.held_out_by} is given."
        )
    if model.profile is None:
        notes.append(
            "Drift is not checked, as this model's file does not describe its training rows."
        )
    return notes
