"""What `evaluate --report` and `diagnose --report` put on their pages."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pacsquared import plots
from pacsquared._analysis.diagnosis.result import Diagnosis
from pacsquared._arrays import Array
from pacsquared._predictive.classes import ClassDistribution
from pacsquared._predictive.distribution import Distribution
from pacsquared._reading.table import Table
from pacsquared._tabular.model import TableModel
from pacsquared._tabular.targets import read_targets
from pacsquared.cli.page import Page, Plot
from pacsquared.cli.terminal import printable
from pacsquared.errors import DataWarning

_MOST_ROWS = 4000
_MOST_TARGETS = 6
_LONGEST_LABEL = 40
_LEAST_MISS = 0.02


def evaluation_page(
    model: TableModel, table: Table, scores: Mapping[str, float], lines: Sequence[Sequence[str]]
) -> Page:
    names = [column.name for column in model.targets]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # Scoring has given these already.
        labelled, y = read_targets(table, model.targets)
        sample = np.sort(np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS])
        predicted = model.predict_distribution(table.take(np.flatnonzero(labelled)[sample]))
    notes = [model.selection.describe()]
    if len(sample) < len(y):
        notes.append(f"The plots show a random {len(sample):,} of the {len(y):,} rows.")
    y = y[sample] if len(names) > 1 else y[sample, 0]
    verdict, alarm = _calibration_verdict(predicted, y, scores)
    figures = _figures({"": predicted}, y, names, model.selection.curves)
    title = f"Predictions of {', '.join(names)} in {Path(table.source).name}"
    return Page(title, verdict, alarm, [("Score", "Value", "Meaning"), *lines], notes, figures)


def diagnosis_page(found: Diagnosis, names: Sequence[str], source: str) -> Page:
    figures = _figures(found.predictions, np.asarray(found.y), names, found.curves)
    title = f"Diagnosis of {', '.join(names)} in {Path(source).name}"
    return Page(title, found.verdict, found.misspecified, found.score_table(), found.leads, figures)


def _calibration_verdict(
    predicted: Distribution | ClassDistribution, y: Array, scores: Mapping[str, float]
) -> tuple[str, bool]:
    """Compare what the model claims with what happened, allowing for chance."""
    if isinstance(predicted, ClassDistribution):
        claimed, found = predicted.probabilities().max(axis=1), predicted.mode() == y
        claim, share, rows = float(claimed.mean()), float(found.mean()), len(y)
        fact = f"The likeliest class is given {claim:.1%} on average and is right in {share:.1%}"
        faults = "the model is overconfident", "the model is underconfident"
    else:
        claim, share, rows = 0.9, scores["coverage_90"], int(scores["rows"])
        fact = f"The 90% intervals hold the outcome in {share:.1%}"
        faults = "they are too narrow", "they are wider than they need be"
    fact += f" of {rows:,} rows"
    if abs(share - claim) <= 2.5 * np.sqrt(claim * (1 - claim) / rows):
        return f"{fact}, which is within chance of what is claimed.", False
    if share > claim and isinstance(predicted, Distribution) and predicted.discrete:
        return f"{fact}; intervals of whole counts hold more than their level.", False
    if abs(share - claim) < _LEAST_MISS:
        return f"{fact}, which is close to what is claimed.", False
    return f"{fact}, so {faults[share > claim]}.", True


def _figures(named: Mapping[str, Any], y: Array, names: Sequence[str], curves: Any) -> list[Plot]:
    first = next(iter(named.values()))
    whole = isinstance(first, ClassDistribution) or first.discrete
    coverage = Plot(
        "Coverage",
        "Points below the diagonal mean that predictions are too narrow."
        + " Counts and classes come whole, so a right model lies above it." * whole,
        lambda ax: plots.coverage(named, y, ax=ax),
    )
    learning = Plot(
        "Learning curves",
        "Log loss on rows held out from training. A curve that rises again is over-fitting, and "
        "one that still falls steeply at its end needs more steps.",
        lambda ax: plots.learning_curves(curves, ax=ax),
    )
    if isinstance(first, ClassDistribution):
        caption = "Points below the diagonal mean overconfidence. Bars are 95% intervals."
        reliability = Plot("Reliability", caption, lambda ax: plots.reliability(named, y, ax=ax))
        return [reliability, coverage, learning]
    pit = Plot(
        "PIT histogram",
        "Flat is right. A U means that predictions are too narrow, a hump that they are too wide, "
        "and a slope that they are biased.",
        lambda ax: plots.pit(named, y, ax=ax),
    )
    bands = [
        Plot(
            f"Predictions of {target}" + (f", {name}" if name else ""),
            "Nine outcomes in ten should lie in the outer band, all along it.",
            partial(_draw_bands, predicted, y, output, target),
        )
        for output, target in enumerate(names[:_MOST_TARGETS])
        for name, predicted in named.items()
    ]
    return [pit, coverage, *bands, learning]


def _draw_bands(predicted: Distribution, y: Array, output: int, target: str, ax: Any) -> None:
    label = printable(target)
    label = label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"
    plots.bands(predicted, y, output=output, ylabel=label, ax=ax)
