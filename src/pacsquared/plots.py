"""Pictures of predictions. Each function draws on ``ax``, or on a new figure, and returns the axis.

Where one takes ``predicted``, a dict of distributions by name draws them side by side. Names and
labels are drawn as they are written, never as mathematics.
"""

from collections.abc import Mapping, Sequence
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
from pacsquared.errors import InputError

__all__ = ["bands", "coverage", "learning_curves", "pit", "reliability"]

_Predicted = Distribution | ClassDistribution
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_IDEAL: dict[str, Any] = {"color": "0.45", "linestyle": "--", "linewidth": 1}
_CHANCE: dict[str, Any] = {"color": "0.9", "linewidth": 0, "zorder": 0}
_LEVELS = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_MOST_ROWS = 400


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
    named, edges = _named(predicted, y, Distribution, "pit"), np.linspace(0, 1, bins + 1)
    heights = {name: np.diff(pit_shares(each, y, edges)) * bins for name, each in named.items()}
    ax, rows = _axis(ax), len(next(iter(named.values())))
    low, high = np.multiply(binom.interval(0.95, rows, 1 / bins), bins / rows)
    drawn = {name: ax.stairs(h, edges, baseline=None, linewidth=2) for name, h in heights.items()}
    chance = ax.axhspan(low, high, **_CHANCE)
    ax.axhline(1, **_IDEAL)
    ax.set(xlim=(0, 1), ylim=(0, 1.4 * max(high, *map(np.max, heights.values()))))
    _label(ax, "Predicted percentile of the outcome (PIT)", "Density")
    return _legend(ax, {**drawn, "95% range by chance": chance}, loc="upper center", ncols=2)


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
    named, points = _named(predicted, y, ClassDistribution, "reliability"), {}
    for name, each in named.items():
        claimed = each.mode() if label is None else np.full(len(each), label)
        stated, occurred = np.exp(each.log_prob(claimed)), np.ravel(y) == claimed
        which = np.minimum((stated * bins).astype(int), bins - 1)
        _, which, rows = np.unique(which, return_inverse=True, return_counts=True)
        points[name] = np.bincount(which, stated) / rows, np.bincount(which, occurred) / rows, rows
    ax, drawn = _axis(ax), {}
    for name, (stated, share, rows) in points.items():
        (drawn[name],) = ax.plot(stated, share, marker="o", markersize=4)
        ax.vlines(stated, *_wilson(share, rows), color=drawn[name].get_color(), alpha=0.35)
    _diagonal(ax)
    what = "the likeliest class" if label is None else str(label)
    _label(ax, f"Predicted probability of {what}", "Share of rows in that class")
    return _legend(ax, drawn, loc="upper left")


def coverage(
    predicted: _Predicted | Mapping[str, _Predicted], y: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """Draw the share of outcomes in their central interval, or set of classes, against its level.

    Counts and classes come whole, so for them a right model lies above the diagonal.
    """
    named = _named(predicted, y, object, "coverage")
    shares = {name: [covered(d, y, level).mean() for level in _LEVELS] for name, d in named.items()}
    ax, first = _axis(ax), next(iter(named.values()))
    drawn: dict[str, Artist] = {
        name: ax.plot(_LEVELS, share, marker="o", markersize=4)[0] for name, share in shares.items()
    }
    if isinstance(first, Distribution) and not first.discrete:
        chance = np.divide(binom.interval(0.95, len(first), _LEVELS), len(first))
        drawn["95% range by chance"] = ax.fill_between(_LEVELS, *chance, **_CHANCE)
    _diagonal(ax)
    region = "interval" if isinstance(first, Distribution) else "set of classes"
    _label(ax, f"Level of the {region}", "Share of outcomes inside")
    return _legend(ax, drawn, loc="lower right")


def bands(
    predicted: Distribution,
    y: ArrayLike | None = None,
    *,
    x: ArrayLike | None = None,
    levels: Sequence[float] = (0.5, 0.9),
    output: int = 0,
    xlabel: str | None = None,
    ylabel: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the median and central intervals, with the outcomes ``y`` as points.

    Rows are placed along ``x``, or by default in the order of their medians. At most 400 are
    drawn, evenly spread over that order. Of several targets, ``output`` numbers the one to draw.
    The axes' labels default to the names of series.
    """
    if not isinstance(predicted, Distribution):
        raise InputError("bands takes one Distribution; for classes use reliability")
    _named(predicted, y, Distribution, "bands")
    rows = len(predicted)
    check_count("output", output, least=0, most=int(np.prod(predicted.shape[1:])) - 1)
    if x is not None and np.shape(x) not in ((rows,), (rows, 1)):
        raise InputError(f"expected one x for each of {rows} rows, not shape {np.shape(x)}")

    def column(values: ArrayLike) -> Array:
        return np.reshape(np.asarray(values, float), (rows, -1))[:, output]

    median = column(predicted.quantile(0.5))
    ends = {level: predicted.interval(level) for level in sorted(np.ravel(levels), reverse=True)}
    spaced = np.linspace(0, rows - 1, min(rows, _MOST_ROWS)).round().astype(int)
    shown = np.argsort(median if x is None else np.ravel(x), kind="stable")[spaced]
    along = spaced + 1 if x is None else np.ravel(x)[shown]
    ax = _axis(ax)
    (line,) = ax.plot(along, median[shown], linewidth=1.2)
    drawn: dict[str, Artist] = {"median": line}
    for depth, (level, interval) in enumerate(ends.items(), 1):
        low, high = (column(end)[shown] for end in interval)
        style: dict[str, Any] = {"color": line.get_color(), "alpha": 0.1 + 0.3 * depth / len(ends)}
        drawn[f"{100 * level:g}%"] = ax.fill_between(along, low, high, linewidth=0, **style)
    if y is not None:
        (drawn["outcome"],) = ax.plot(along, column(y)[shown], ".", color="0.15", markersize=3)
    usual = "Rows in the order of their median" if x is None else _name_of(x, "x")
    _label(ax, xlabel or usual, ylabel or _name_of(y, "Outcome"))
    return _legend(ax, drawn, loc="best", ncols=2)


def learning_curves(curves: Any, *, ax: Axes | None = None) -> Axes:
    """Draw held-out log loss against steps, with a dot at its least.

    Args:
        curves: A fit's ``history``, a dict of them by name, or the ``curves`` of a diagnosis or
            of an estimator's ``selection_``. Without held-out rows the training loss is drawn.
    """
    named = curves if isinstance(curves, Mapping) else {"": curves}
    series = {str(k): getattr(curve, "__dict__", curve) for k, curve in named.items()}
    if not series or not all(isinstance(s, Mapping) and "held_out" in s for s in series.values()):
        raise InputError("expected fitted.history, selection_.curves or diagnosis.curves")
    held_out = not any(np.isnan(each["held_out"]).all() for each in series.values())
    ax, drawn = _axis(ax), {}
    for name, each in series.items():
        loss = np.asarray(each["held_out"] if held_out else _training_loss(each))
        best = [int(np.nanargmin(loss))] * held_out
        (drawn[name],) = ax.plot(each["step"], loss, marker="o", markersize=5, markevery=best)
    _label(ax, "Step", ("Held-out log loss" if held_out else "Training loss") + ", nats a row")
    return _legend(ax, drawn, loc="best")


def _training_loss(curve: Mapping[str, Any]) -> Array:
    return np.asarray(np.subtract(curve["fit"], curve["diversity"]) + curve["penalty"])


def _named(predicted: Any, y: Any, kind: Any, plot: str) -> dict[str, Any]:
    """Check the distributions against the plot and the outcomes, before anything is drawn."""
    named = dict(predicted) if isinstance(predicted, Mapping) else {"": predicted}
    if not named or not all(isinstance(each, _Predicted) for each in named.values()):
        raise InputError(f"{plot} takes a predictive distribution, as from predict_distribution")
    for each in named.values():
        if not isinstance(each, kind):
            remedy = "pit for numbers" if kind is ClassDistribution else "reliability for classes"
            raise InputError(f"{plot} cannot draw a {type(each).__name__}; use {remedy}")
        if y is None and plot == "bands":
            continue
        if not np.ndim(y):
            raise InputError(f"expected an outcome for each of {len(each)} rows, not {y!r}")
        if (missing := np.isnan(each.log_prob(y))).any():
            raise InputError(f"row {missing.argmax()} has no outcome; leave such rows out")
    return {str(name): each for name, each in named.items()}


def _wilson(share: Array, rows: Array) -> tuple[Array, Array]:
    extra = 1.96**2 / rows
    centre, half = share + extra / 2, np.sqrt(extra * share * (1 - share) + extra**2 / 4)
    return (centre - half) / (1 + extra), (centre + half) / (1 + extra)


def _name_of(values: Any, default: str) -> str:
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else default


def _axis(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # Loaded late, since it chooses a backend.

    return pyplot.subplots(layout="constrained")[1]


def _diagonal(ax: Axes) -> None:
    ax.plot([0, 1], [0, 1], zorder=1, **_IDEAL)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))


def _label(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, **_LITERAL)
    ax.set_ylabel(y, **_LITERAL)


def _legend(ax: Axes, drawn: Mapping[str, Artist], **place: Any) -> Axes:
    if named := {name: artist for name, artist in drawn.items() if name}:
        # Names are set afterwards, as matplotlib would hide one that starts with an underscore.
        legend = ax.legend(list(named.values()), ["-"] * len(named), fontsize="small", **place)
        for text, name in zip(legend.get_texts(), named, strict=True):
            text.set(text=name, **_LITERAL)
    return ax
