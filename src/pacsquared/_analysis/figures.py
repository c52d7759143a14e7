"""The plots that a report shows of some predictions."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from pacsquared import plots
from pacsquared._analysis.page import Plot
from pacsquared._arrays import Array
from pacsquared._core.distributions.classes import ClassDistribution
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.distributions.survival import only_right_censored

_MOST_TARGETS = 6
_LONGEST_LABEL = 40


def figures(
    named: Mapping[str, Any],
    y: Array,
    names: Sequence[str],
    curves: Any,
    upper: Array | None = None,
) -> list[Plot]:
    first = next(iter(named.values()))
    coverage = Plot(
        "Coverage",
        "Points below the grey band mean that predictions are too narrow. Counts, piles and "
        "classes come whole, which lifts the band above the diagonal.",
        lambda ax: plots.coverage(named, y, y_upper=upper, ax=ax),
    )
    learning = [
        Plot(
            "Learning curves",
            "Log loss on rows held out from training. A curve that rises again is over-fitting, "
            "and one that still falls steeply at its end needs more steps.",
            lambda ax: plots.learning_curves(curves, ax=ax),
        )
    ] * bool(curves)
    if isinstance(first, ClassDistribution):
        caption = "Points below the diagonal mean overconfidence. Bars are 95% intervals."
        reliability = Plot("Reliability", caption, lambda ax: plots.reliability(named, y, ax=ax))
        return [reliability, coverage, *learning]
    pit = Plot(
        "PIT histogram",
        "Flat is right. A U means that predictions are too narrow, a hump that they are too wide, "
        "and a slope that they are biased."
        + " Censored rows are spread as predicted, which flattens it."
        * (upper is not None),
        lambda ax: plots.pit(named, y, y_upper=upper, ax=ax),
    )
    bands = [
        Plot(
            f"Predictions of {target}" + (f", {name}" if name else ""),
            "Nine outcomes in ten should lie in the outer band, all along it."
            + " A censored one lies somewhere beyond its mark." * (upper is not None),
            partial(_draw_bands, predicted, y, upper, output, target),
        )
        for output, target in enumerate(names[:_MOST_TARGETS])
        for name, predicted in named.items()
    ]
    if upper is None or not only_right_censored(y, upper):
        return [pit, coverage, *bands, *learning]
    survival = Plot(
        "Survival",
        "Rows are grouped by their prediction. Each predicted curve should follow its group's "
        "Kaplan-Meier steps, whose shading is a 95% interval.",
        lambda ax: plots.survival(first, y, event=y == upper, xlabel=_label(names[0]), ax=ax),
    )
    return [survival, pit, coverage, *bands, *learning]


def _draw_bands(
    predicted: Distribution, y: Array, upper: Array | None, output: int, target: str, ax: Any
) -> None:
    plots.bands(predicted, y, y_upper=upper, output=output, ylabel=_label(target), ax=ax)


def _label(target: str) -> str:

    return target if len(target) <= _LONGEST_LABEL else target[: _LONGEST_LABEL - 1] + "…"
