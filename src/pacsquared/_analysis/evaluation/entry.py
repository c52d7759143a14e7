"""Evaluating a model: read the rows, score them, look for faults, and give a verdict."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from pacsquared._analysis.evaluation import faults, wording
from pacsquared._analysis.evaluation.claims import LEAST_ROWS
from pacsquared._analysis.evaluation.faults import Finding
from pacsquared._analysis.evaluation.partitions import Variable, pairs
from pacsquared._analysis.evaluation.result import Evaluation, flat
from pacsquared._analysis.evaluation.rows import USUAL_LEVEL, Scored, score_rows
from pacsquared._analysis.evaluation.scores import Scores, scores_within
from pacsquared._analysis.evaluation.stretches import Stretches, runs, totals_over_time
from pacsquared._arrays import Array
from pacsquared._reading.messages import counted, quote
from pacsquared._reading.schema import Column
from pacsquared._reading.table import Table
from pacsquared._tables.model import TableModel
from pacsquared._tables.outcomes import read_outcomes
from pacsquared._tables.settings import Roles
from pacsquared._tables.targets import read_order
from pacsquared.errors import DataWarning, InputError

_LEAST_LOSS = 0.02  # Of skill.


def evaluate(
    model: TableModel,
    table: Table,
    *,
    by: Sequence[str] = (),
    level: float = USUAL_LEVEL,
    group: str | None = None,
    event: str | None = None,
    upper: str | None = None,
) -> Evaluation:
    """Evaluate a model on the rows that have outcomes.

    Args:
        by: The columns to make segments of. Without any, the worst segments are searched for.
        group, event, upper: Columns that play these parts in place of those named at the fit.
    """
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level must be a probability between 0 and 1, such as 0.9, not {level!r}")
    roles, level = roles_in(model, table, group, event, upper), float(level)
    by = _segment_columns(table, roles, by)
    labelled, outcomes = read_outcomes(table, model.targets, roles)
    table = table if labelled.all() else table.take(labelled)
    features = model.features(table)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # Reading the features has given these.
        known = [*model.schema.columns, *filter(None, [model.exposure])]
        names = by or [column.name for column in known]
        variables = [Variable.read(table, name, known) for name in names]
        time = None if roles.time is None else Variable.read(table, roles.time, known)
        drift = model.drift(table)
    units, dependence = _units(model, table, roles, time)
    scored = score_rows(model, features, outcomes, level, units)
    whole = scores_within(scored, np.ones(len(outcomes), bool))
    general = faults.whole_faults(scored.claims)
    segments, searched = _segments(scored, variables, general, search=not by)
    totals = []
    if time is not None and time.column.kind != "category":
        dates = time.column.kind == "date"
        totals = totals_over_time(scored.claims.each[0], time.values, dates, level)
    found = [
        *_score_faults(scored, whole),
        *(
            wording.fault_sentence(finding, level, bool(model.classes))
            for finding in (*general, *segments)
            if finding.fault
        ),
        *_time_faults(totals, level),
    ]
    return Evaluation(
        whole.values,
        whole.errors,
        tuple(found),
        _verdict(scored, whole, len(found), [each.column for each in drift]),
        tuple(_segment(scored, finding) for finding in segments),
        tuple(map(asdict, drift)),
        tuple(map(asdict, totals)),
        (*dependence, *_notes(model, scored)),
        level,
        scored.measure,
        whole.bias_of,
        searched,
    )


def roles_in(
    model: TableModel, table: Table, group: str | None, event: str | None, upper: str | None
) -> Roles:
    """The model's roles, as far as this table can fill them."""
    roles = model.roles or Roles(tuple(column.name for column in model.targets))
    if event is not None or upper is not None:
        roles = replace(roles, task=model.task, event=event, upper=upper)
    elif (column := roles.event or roles.upper) is not None and not table.matches(column):
        argument, flag = ("event", "--event") if roles.event else ("y_upper", "--upper")
        raise InputError(
            f"the model's target is censored, but {table.source} has no column {quote(column)}; "
            f"say which outcomes were seen with {argument}= or {flag}"
        )
    if group is not None:
        return replace(roles, group=table.find(group), time=None)
    present = {
        role: name if name is not None and table.matches(name) else None
        for role, name in (("group", roles.group), ("time", roles.time))
    }
    return replace(roles, group=present["group"], time=present["time"])


def _segment_columns(table: Table, roles: Roles, by: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(map(table.find, by)))
    for outcome in filter(None, (*roles.targets, roles.event, roles.upper)):
        if table.find(outcome) in names:
            raise InputError(
                f"segments of the outcome {quote(outcome)} make even a right model look biased; "
                "split by a column that is known beforehand"
            )
    return names


def _units(
    model: TableModel, table: Table, roles: Roles, time: Variable | None
) -> tuple[Array | None, list[str]]:
    """Number the sets of rows that may depend on each other, and say what they are."""
    notes = [wording.INDEPENDENT] * (model.held_out_by == "time")
    if roles.group is not None:
        units, name = read_order(table, roles.group, times=False).astype(np.int64), "group"
    elif time is not None:
        units, name = runs(time.values), "stretch"
    else:
        unknown = f"Standard errors take rows as independent, as no {model.held_out_by} is given."
        return None, notes + [unknown] * (model.held_out_by is not None)
    count = len(np.unique(units))
    what = (
        counted(count, "group") if name == "group" else f"{counted(count, 'run')} of rows in time"
    )
    return units, [*notes, f"Standard errors allow for dependence within {what}."]


def _segments(
    scored: Scored, variables: Sequence[Variable], general: Sequence[Finding], search: bool
) -> tuple[list[Finding], int | None]:
    if not search:
        return faults.named_segments(scored.claims, [each.whole() for each in variables]), None
    classes = [claim.subject for claim in scored.claims.each if claim.kind == "class"]
    name = "the prediction"
    if classes and scored.measure == "nll":
        name = f"the chance of {quote(classes[0])}" if len(classes) == 1 else "the top probability"
    centres = np.where(np.isfinite(scored.centres), scored.centres, np.nan)
    prediction = Variable(Column(name, "number"), centres)
    singles = [partition for each in (*variables, prediction) for partition in each.finer()]
    singles = [partition for partition in singles if np.ptp(partition.codes)]
    return faults.worst_segments(scored.claims, [singles, pairs(variables, centres)], general)


def _segment(scored: Scored, finding: Finding) -> dict[str, Any]:
    scores = scores_within(scored, finding.rows)
    fault = wording.fault_name(finding) if finding.fault else None
    return {
        "segment": finding.segment,
        **flat(scores.values, scores.errors, scores.bias_of),
        "p_value": finding.p_value,
        "fault": fault,
    }


def _independent(scored: Scored) -> int:
    units = scored.claims.units
    return len(scored.outcomes) if units is None else len(np.unique(units))


def _score_faults(scored: Scored, whole: Scores) -> list[str]:
    found = []
    if impossible := int(np.sum(scored.scores["nll"] == np.inf)):
        found.append(f"The model rules out the outcome of {counted(impossible, 'row')}.")
    skill, error = whole.values["skill"], whole.errors["skill"]
    clear = special.stdtrit(_independent(scored) - 1, faults.SKILL_RISK) * error
    if len(scored.outcomes) >= LEAST_ROWS and skill < clear and skill < -_LEAST_LOSS:
        found.append("Overall, ignoring the features would have predicted better.")
    return found


def _time_faults(totals: Sequence[Stretches], level: float) -> list[str]:
    short = [each for each in totals if each.p_value * len(totals) < faults.TIME_RISK]
    clearest = min(short, key=lambda each: each.p_value, default=None)
    return [] if clearest is None else [wording.stretch_sentence(clearest, level)]


def _verdict(scored: Scored, whole: Scores, found: int, drifted: Sequence[str]) -> str:
    rows = counted(len(scored.outcomes), "row")
    if not found and (len(scored.outcomes) < LEAST_ROWS or _independent(scored) < 2):
        few = rows if len(scored.outcomes) < LEAST_ROWS else "one group of rows"
        return f"Faults cannot be told from chance in {few}; evaluate on more."
    sentences = [
        wording.skill_sentence(whole.values["skill"], whole.errors["skill"], scored.measure),
        f"It shows {counted(found, 'fault') if found else 'no fault'} in {rows}.",
    ]
    if drifted:
        sentences.append(wording.drift_sentence(drifted, bool(found)))
    return " ".join(sentences)


def _notes(model: TableModel, scored: Scored) -> list[str]:
    notes = []
    if model.profile is None:
        plain = "" if model.classes else ", and skill is over a constant of the model's own family"
        notes.append(
            f"This model's file does not describe its training rows, so drift is not checked{plain}"
            "; fit it again for more."
        )
    if scored.outcomes.ends is not None:
        notes.append(
            "A censored outcome counts in coverage by its predicted chance of being inside."
        )
    return notes
