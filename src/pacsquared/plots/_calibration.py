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
from pacsquared._core.distributions.calibration import held_and_claimed, pit_shares
from pacsquared._core.distributions.classes import ClassDistribution, Predicted
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.distributions.survival import outcome_ends
from pacsquared.plots._arguments import by_name
from pacsquared.plots._drawing import CHANCE, IDEAL, axis, diagonal, label_axes, legend

_LEVELS = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])


def pit(
    predicted: Distribution | Mapping[str, Distribution],
    y: ArrayLike,
    *,
    bins: int = 20,
    event: ArrayLike | None = None,
    y_upper: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the histogram of each outcome's predicted percentile, which should be flat.

    A U means that predictions are too narrow, and a hump that they are too wide. A count, a pile
    at a bound or a censored outcome is spread over the percentiles that it covers.

    Args:
        predicted: A distribution, or a dict of them by name.
        y: The outcomes, or scikit-survival's structured array.
        event, y_upper: Censoring, as for an estimator's ``fit``.
        bins: How many bars.
        ax: Where to draw; by default on a new figure.

    Returns:
        The axis.
    """
    check_count("bins", bins, most=1000)
    (y, upper), edges = outcome_ends(y, event, y_upper), np.linspace(0, 1, bins + 1)
    named = by_name(predicted, y, Distribution, "pit", upper)
    heights = {name: np.diff(pit_shares(d, y, edges, upper)) * bins for name, d in named.items()}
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

    Args:
        predicted: A distribution of classes, or a dict of them by name.
        y: The labels.
        label: The class; by default each row's likeliest.
        bins: How many equal ranges of probability to pool rows in.
        ax: Where to draw; by default on a new figure.

    Returns:
        The axis.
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
    predicted: Predicted | Mapping[str, Predicted],
    y: ArrayLike,
    *,
    event: ArrayLike | None = None,
    y_upper: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the share of outcomes in their central interval, or set of classes, against its level.

    The band is where the first distribution would lie if it were right. Counts, piles and classes
    come whole, which lifts it above the diagonal. A censored outcome counts by its predicted
    chance of being inside.

    Args:
        predicted: A distribution, or a dict of them by name.
        y: The outcomes, or scikit-survival's structured array.
        event, y_upper: Censoring, as for an estimator's ``fit``.
        ax: Where to draw; by default on a new figure.

    Returns:
        The axis.
    """
    y, upper = outcome_ends(y, event, y_upper)
    named = by_name(predicted, y, object, "coverage", upper)
    # Each is [levels, 2]: the share that was held, and the share that was claimed.
    shares = {
        name: np.array([_mean_coverage(each, y, level, upper) for level in _LEVELS])
        for name, each in named.items()
    }
    ax, (name, first) = axis(ax), next(iter(named.items()))
    drawn: dict[str, Artist] = {
        name: ax.plot(_LEVELS, share[:, 0], marker="o", markersize=4)[0]
        for name, share in shares.items()
    }
    conformal = first.conformity is not None
    claimed = _LEVELS if conformal else np.clip(shares[name][:, 1], 0, 1)
    chance = np.divide(binom.interval(0.95, len(first), claimed), len(first))
    drawn["95% range by chance"] = ax.fill_between(_LEVELS, *chance, **CHANCE)
    diagonal(ax)
    region = "interval" if isinstance(first, Distribution) else "set of classes"
    label_axes(ax, f"Level of the {region}", "Share of outcomes inside")
    return legend(ax, drawn, loc="lower right")


def _mean_coverage(predicted: Predicted, y: Any, level: float, upper: Array | None) -> list[float]:
    return [part.mean() for part in held_and_claimed(predicted, y, level, upper)]


def _wilson(share: Array, rows: Array) -> tuple[Array, Array]:
    extra = 1.96**2 / rows
    centre, half = share + extra / 2, np.sqrt(extra * share * (1 - share) + extra**2 / 4)
    return (centre - half) / (1 + extra), (centre + half) / (1 + extra)
