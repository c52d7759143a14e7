"""Evaluating predictions: score the rows, look for faults, and give a verdict."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy import special

from pacsquared._analysis.evaluation import faults, wording
from pacsquared._analysis.evaluation.cases import Cases, Predictions, Provenance
from pacsquared._analysis.evaluation.claims import LEAST_ROWS
from pacsquared._analysis.evaluation.faults import Finding
from pacsquared._analysis.evaluation.partitions import Variable, pairs
from pacsquared._analysis.evaluation.result import Evaluation, Sample, flat
from pacsquared._analysis.evaluation.rows import Scored, coverage_key, score_rows
from pacsquared._analysis.evaluation.scores import Scores, scores_within
from pacsquared._analysis.evaluation.stretches import Stretches, totals_over_time
from pacsquared._reading.messages import counted, quote
from pacsquared._reading.schema import Column

_LEAST_LOSS = 0.02  # Of skill.


def judge(rows: Predictions, cases: Cases, known: Provenance, level: float) -> Evaluation:
    """``rows`` are the predictions of the cases that were kept."""
    scored, time = score_rows(rows, cases, known, level), cases.time
    whole = scores_within(scored, np.ones(len(cases.outcomes), bool))
    general = faults.whole_faults(scored.claims)
    segments, searched = _segments(scored, cases, general)
    totals = []
    if time is not None and time.column.kind != "category":
        dates = time.column.kind == "date"
        totals = totals_over_time(scored.claims, time.values, dates, level)
    found = [
        *_score_faults(scored, whole),
        *(
            wording.fault_sentence(finding, level, bool(rows.classes))
            for finding in (*general, *segments)
            if finding.fault
        ),
        *_time_faults(totals, level),
    ]
    short = []
    if rows.classes:
        held, y = scored.scores[coverage_key(level)], cases.outcomes.y[:, 0]
        short = faults.under_covered(scored.claims, held, y, rows.classes, level)
    sentences = _verdict(scored, whole, len(found), known.seen)
    if short:
        sentences.append(wording.under_coverage_sentence(short, level))
    if known.drift:
        sentences.append(wording.drift_sentence([x["column"] for x in known.drift], bool(found)))
    censored = [wording.CENSORED] * (cases.outcomes.ends is not None)
    return Evaluation(
        scores=whole.values,
        standard_errors=whole.errors,
        faults=tuple(found),
        verdict=" ".join(sentences),
        segments=tuple(_segment(scored, finding) for finding in segments),
        under_covered=tuple(short),
        drift=tuple(known.drift),
        totals_over_time=tuple(map(asdict, totals)),
        notes=(*known.notes, *cases.notes, *censored),
        level=level,
        _measure=scored.measure,
        _bias_of=whole.bias_of,
        _searched=searched,
        _sample=Sample.of(rows, cases, known),
    )


def _segments(
    scored: Scored, cases: Cases, general: Sequence[Finding]
) -> tuple[list[Finding], int | None]:
    variables = cases.variables
    if not cases.search:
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


def _score_faults(scored: Scored, whole: Scores) -> list[str]:
    found = []
    if impossible := int(np.sum(scored.scores["nll"] == np.inf)):
        found.append(f"The model rules out the outcome of {counted(impossible, 'row')}.")
    skill, error = whole.values["skill"], whole.errors["skill"]
    clear = special.stdtrit(scored.claims.independent - 1, faults.SKILL_RISK) * error
    if scored.claims.effective_rows >= LEAST_ROWS and skill < clear and skill < -_LEAST_LOSS:
        found.append("Overall, ignoring the features would have predicted better.")
    return found


def _time_faults(totals: Sequence[Stretches], level: float) -> list[str]:
    short = [each for each in totals if each.p_value * len(totals) < faults.TIME_RISK]
    clearest = min(short, key=lambda each: each.p_value, default=None)
    return [] if clearest is None else [wording.stretch_sentence(clearest, level)]


def _verdict(scored: Scored, whole: Scores, found: int, seen: float) -> list[str]:
    rows, claims = counted(len(scored.outcomes), "row"), scored.claims
    shown = f"It shows {counted(found, 'fault') if found else 'no fault'} in {rows}."
    if seen:
        return [wording.seen_sentence(seen), *[shown] * bool(found)]
    if not found and claims.effective_rows < LEAST_ROWS:
        uneven = " of such uneven weights" * (len(scored.outcomes) >= LEAST_ROWS)
        return [f"Faults cannot be told from chance in {rows}{uneven}; evaluate on more."]
    if not found and claims.independent < 2:
        return ["Faults cannot be told from chance in one group of rows; evaluate on more."]
    skill = whole.values["skill"], whole.errors["skill"]
    return [wording.skill_sentence(*skill, scored.measure), shown]
