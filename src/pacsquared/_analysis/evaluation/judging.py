"""Evaluating predictions: score the rows, look for faults, and give a verdict."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy import special

from pacsquared._analysis.evaluation import faults, stretches, wording
from pacsquared._analysis.evaluation.cases import Cases, Predictions, Provenance
from pacsquared._analysis.evaluation.claims import LEAST_ROWS
from pacsquared._analysis.evaluation.faults import Finding
from pacsquared._analysis.evaluation.partitions import Variable, pairs
from pacsquared._analysis.evaluation.result import Evaluation, Sample, flat
from pacsquared._analysis.evaluation.rows import Scored, coverage_key, score_rows
from pacsquared._analysis.evaluation.scores import Scores, scores_within
from pacsquared._analysis.evaluation.stretches import Stretches
from pacsquared._arrays import Array
from pacsquared._reading.messages import counted, quote
from pacsquared._reading.schema import Column

_LEAST_LOSS = 0.02  # Of skill.
_LEAST_MISS = 1.3  # Totals that miss by fewer times their spread are no fault.
_DRAWN_ROWS = 4096


def judge(rows: Predictions, cases: Cases, known: Provenance, level: float) -> Evaluation:
    """``rows`` are the predictions of the cases that were kept."""
    scored = score_rows(rows, cases, known, level)
    totals = _totals(rows, cases, scored)
    whole = scores_within(scored, np.ones(len(cases.outcomes), bool))
    general = faults.whole_faults(scored.claims)
    segments, searched = _segments(scored, cases, general)
    ahead = {} if known.ahead is None else stretches.horizons(known.ahead)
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
        horizons=tuple({"ahead": name} | _record(scored, own) for name, own in ahead.items()),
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


def _totals(rows: Predictions, cases: Cases, scored: Scored) -> list[Stretches]:
    """Judge totals by joint draws, and let every claim allow for how those move together."""
    if (cases.time is None and cases.entity is None) or cases.outcomes.ends is not None:
        return []
    first, count = scored.claims.each[0], len(cases.outcomes)
    ways = stretches.groupings(cases.time, cases.entity, count)
    counted = list(rows.classes).index(first.subject) if rows.classes else 0
    blocks = replace(rows, block_rows=min(rows.block_rows, _DRAWN_ROWS)).blocks(count)
    found, scored.claims.drawn = stretches.totals(
        blocks, first.observed, ways, scored.level, counted
    )
    return found


def _record(scored: Scored, rows: Array) -> dict[str, Any]:
    scores = scores_within(scored, rows)
    return flat(scores.values, scores.errors, scores.bias_of)


def _segment(scored: Scored, finding: Finding) -> dict[str, Any]:
    fault = wording.fault_name(finding) if finding.fault else None
    return {
        "segment": finding.segment,
        **_record(scored, finding.rows),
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
    """A lone total is judged as the overall bias. The others' tests are much alike."""
    short = [x for x in totals if x.count > 1 and x.p_value < faults.TIME_RISK / 2]
    clearest = max((x for x in short if x.miss > _LEAST_MISS), key=lambda x: x.miss, default=None)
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
