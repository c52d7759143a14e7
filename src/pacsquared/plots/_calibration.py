"""Plots of whether outcomes occur as often as they were predicted to."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.stats import binom

from pacsquared._arrays import Array
from pacsquared._checks import check_count
from pacsquared._predictive.calibration import covered, pit_shares
from pacsquared._predictive.classes import ClassDistribution
from pacsquared._predictive.distribution import Distribution
from pacsquared.plots._arguments import Predicted, by_name
from pacsquared.plots._drawing import CHANCE, IDEAL, axis, diagonal, label_axes, legend

_LEVELS = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])


def pit(
    predicted: Distribution | Mapping[str, Distribution],
    y: ArrayLike,
    *,
    bins: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Draw the histogram of each outcome's predicted percentile, which should be flat.

    A U means that predictions are too narrow, and a hump that they are too wide. Each count is
    spread over the percentiles that it covers.
    """
    check_count("bins", bins, most=1000)
    named, edges = by_name(predicted, y, Distribution, "pit"), np.linspace(0, 1, bins + 1)
    heights = {name: np.diff(pit_shares(each, y, edges)) * bins for name, each in named.items()}
    ax, rows = axis(ax), len(next(iter(named.values())))
    low, high = np.multiply(binom.interval(0.95, rows, 1 / bins), bins / rows)
    drawn = {name: ax.stairs(h, edges, baseline=None, linewidth=2) for name, h in heights.items()}
    chance = ax.axhspan(low, high, **CHANCE)
    ax.axhline(1, **IDEAL)
    ax.set(xlim=(0, 1), ylim=(0, 1.4 * max(high, *map(np.max, heights.values()))))
    label_axes(ax, "Predicted percentile of the outcome (PIT)", "Density")
    return legend(ax, {**drawn, "95% range by chance": chance}, loc="upper center", ncols=2)


def reliability(
    predicted: ClassDistribution | Mapping[str, ClassDistribution],
    y: ArrayLike,
    *,
    label: Any = None,
    bins: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Draw how often a class occurs against its predicted probability, with 95% Wilson intervals.

    The class is ``label``, or by default each row's likeliest.
    """
    check_count("bins", bins, most=1000)
    named, points = by_name(predicted, y, ClassDistribution, "reliability"), {}
    for name, each in named.items():
        claimed = each.mode() if label is None else np.full(len(each), label)
        stated, occurred = np.exp(each.log_prob(claimed)), np.ravel(y) == claimed
        which = np.minimum((stated * bins).astype(int), bins - 1)
        _, which, rows = np.unique(which, return_inverse=True, return_counts=True)
        points[name] = np.bincount(which, stated) / rows, np.bincount(which, occurred) / rows, rows
    ax, drawn = axis(ax), {}
    for name, (stated, share, rows) in points.items():
        (drawn[name],) = ax.plot(stated, share, marker="o", markersize=4)
        ax.vlines(stated, *_wilson(share, rows), color=drawn[name].get_color(), alpha=0.35)
    diagonal(ax)
    what = "the likeliest class" if label is None else str(label)
    label_axes(ax, f"Predicted probability of {what}", "Share of rows in that class")
    return legend(ax, drawn, loc="upper left")


def coverage(
    predicted: Predicted | Mapping[str, Predicted], y: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """Draw the share of outcomes in their central interval, or set of classes, against its level.

    Counts and classes come whole, so for them a right model lies above the diagonal.
    """
    named = by_name(predicted, y, object, "coverage")
    shares = {name: [covered(d, y, level).mean() for level in _LEVELS] for name, d in named.items()}
    ax, first = axis(ax), next(iter(named.values()))
    drawn: dict[str, Artist] = {
        name: ax.plot(_LEVELS, share, marker="o", markersize=4)[0] for name, share in shares.items()
    }
    if isinstance(first, Distribution) and not first.discrete:
        chance = np.divide(binom.interval(0.95, len(first), _LEVELS), len(first))
        drawn["95% range by chance"] = ax.fill_between(_LEVELS, *chance, **CHANCE)
    diagonal(ax)
    region = "interval" if isinstance(first, Distribution) else "set of classes"
    label_axes(ax, f"Level of the {region}", "Share of outcomes inside")
    return legend(ax, drawn, loc="lower right")


def _wilson(share: Array, rows: Array) -> tuple[Array, Array]:
    extra = 1.96**2 / rows
    centre, half = share + extra / 2, np.sqrt(extra * share * (1 - share) + extra**2 / 4)
    return (centre - half) / (1 + extra), (centre + half) / (1 + extra)
