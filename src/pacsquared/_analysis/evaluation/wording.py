"""An evaluation's findings and scores in words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pacsquared._analysis.evaluation.faults import Finding
from pacsquared._analysis.evaluation.stretches import Stretches
from pacsquared._reading.messages import counted, listing, quote

MEANINGS = {
    "rows": "rows scored",
    "nll": "negative log-likelihood in nats a row; lower is better",
    "crps": "continuous ranked probability score, in the target's units; lower is better",
    "rps": "ranked probability score, in classes; lower is better",
    "integrated_brier": "squared error of the chance of surviving, over time; lower is better",
    "rmse": "root mean squared error of the mean",
    "accuracy": "share of rows whose likeliest class is right",
    "calibration_error": "gap between confidence and accuracy; 0 is ideal",
    "concordance": "share of pairs of rows put in the right order; 0.5 is chance",
}
CENSORED = "A censored outcome counts in coverage by its predicted chance of being inside."


def figure(value: float, digits: int = 4) -> str:
    if np.isnan(value):
        return "-"
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def fault_sentence(finding: Finding, level: float, classes: bool) -> str:
    rows = int(finding.rows.sum())
    place = f"Where {finding.segment} ({counted(rows, 'row')})" if finding.segment else "Overall"
    return f"{place}, {_fault(finding, rows, level, classes)}."


def fault_name(finding: Finding) -> str:
    """In a word or two, for a table."""
    high = finding.predicted > finding.observed
    names = {
        "total": ("too low", "too high"),
        "median": ("too low", "too high"),
        "events": ("too high", "too low"),
        "class": ("class too rare", "class too common"),
        "coverage": ("too wide", "too narrow"),
        "confidence": ("underconfident", "overconfident"),
        "pile": ("pile too small", "pile too large"),
    }
    return names[finding.claim.kind][high]


def _fault(finding: Finding, rows: int, level: float, classes: bool) -> str:
    subject, observed, predicted = finding.claim.subject, finding.observed, finding.predicted
    of, name = f" of {quote(subject)}" * bool(subject), fault_name(finding)
    match finding.claim.kind:
        case "total":
            ratio = max(abs(observed), abs(predicted)) / abs(predicted - observed)
            digits = int(np.clip(np.log10(ratio) + 3, 3, 15))
            means = f"{figure(predicted, digits)}, and outcomes {figure(observed, digits)}"
            return f"predictions{of} are {name}: they average {means}"
        case "median":
            shares = f"{observed:.1%} of rows, against {predicted:.1%} expected"
            return f"predictions{of} are {name}: outcomes exceed their predicted median in {shares}"
        case "events":
            counts = f"{predicted * rows:,.1f} events, and {observed * rows:,.0f} occurred"
            return f"predictions are {name}: they imply {counts}"
        case "class":
            shares = f"{predicted:.1%} on average and occurs in {observed:.1%} of rows"
            return f"the class {quote(subject)} is given {shares}"
        case "pile":
            return (
                f"exactly {subject} is given {predicted:.1%} and occurs in {observed:.1%} of rows"
            )
        case "confidence":
            shares = f"{predicted:.1%} on average and is right in {observed:.1%}"
            return f"the likeliest class is given {shares}, so the model is {name}"
    regions = f"the {100 * level:.12g}% {'sets' if classes else 'intervals'}{of}"
    expected = f" against {predicted:.1%} expected" * (abs(predicted - level) > 5e-4)
    return f"{regions} hold {observed:.1%} of outcomes{expected}, so they are {name}"


def stretch_sentence(found: Stretches, level: float) -> str:
    return (
        f"The {100 * level:.12g}% range of the total over each {found.length} held {found.held:,} "
        f"of {found.count:,}: totals miss by {found.miss:.1f} times their predicted spread."
    )


def skill_sentence(skill: float, error: float, measure: str) -> str:
    plain = "a prediction that ignores the features"
    if not abs(skill) > 2 * error:
        return f"The model is not clearly better than {plain}."
    name = measure.replace("integrated_brier", "integrated Brier score").replace("nll", "log loss")
    name = name.upper() if name in ("crps", "rps") else name
    better = f"{figure(100 * abs(skill), 2)}% {'better' if skill > 0 else 'worse'}"
    return f"By its {name} the model is {better} than {plain}."


def seen_sentence(share: float) -> str:
    amount = f"About {share:.0%}" if share >= 0.01 else "Some"
    return (
        f"{amount} of these rows were used to fit the model, so its scores are too good, and "
        "predictions cannot be judged too wide. Evaluate it on new rows."
    )


def under_coverage_sentence(short: Sequence[dict[str, Any]], level: float) -> str:
    each = [f"{x['coverage']:.0%} of the rows of class {quote(x['class'])}" for x in short]
    return f"The {100 * level:.12g}% sets hold only {listing(each)}."


def drift_sentence(columns: Sequence[str], faults: bool) -> str:
    names = f"{listing([quote(name) for name in columns])} {'has' if len(columns) == 1 else 'have'}"
    return f"{names} drifted from training" + (", which may be why." if faults else ".")
