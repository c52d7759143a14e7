"""Plots of rows' intervals and outcomes, in any order or after their history."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from numpy.typing import ArrayLike

from pacsquared._arrays import Array
from pacsquared._checks import check_count
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.distributions.survival import outcome_ends
from pacsquared.errors import InputError
from pacsquared.plots._arguments import by_name
from pacsquared.plots._drawing import axis, label_axes, legend, name_of

_MOST_ROWS = 400
_DWARFED = 30  # Times the median width of the outer band.


def bands(
    predicted: Distribution,
    y: ArrayLike | None = None,
    *,
    x: ArrayLike | None = None,
    levels: Sequence[float] = (0.5, 0.9),
    output: int = 0,
    xlabel: str | None = None,
    ylabel: str | None = None,
    event: ArrayLike | None = None,
    y_upper: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the median and central intervals, with the outcomes ``y`` as points.

    At most 400 rows are drawn, evenly spread over their order. An outcome that is censored on one
    side is an arrowhead that points to where it lies, and one between two ends is a line. Under
    a long tail the vertical axis is logarithmic.

    Args:
        predicted: A distribution of numbers.
        y: The outcomes, or scikit-survival's structured array.
        event, y_upper: Censoring, as for an estimator's ``fit``.
        x: Where to place the rows; by default in the order of their medians.
        levels: The probability of each band.
        output: Of several targets, the number of the one to draw.
        xlabel, ylabel: The axes' labels; by default the names of series.
        ax: Where to draw; by default on a new figure.

    Returns:
        The axis.
    """
    ax, drawn = _bands(predicted, y, x, levels, output, xlabel, ylabel, event, y_upper, ax)
    return legend(ax, drawn, loc="best", ncols=2)


def fan(
    predicted: Distribution,
    times: ArrayLike,
    history: tuple[ArrayLike, ArrayLike],
    y: ArrayLike | None = None,
    *,
    levels: Sequence[float] = (0.5, 0.8, 0.95),
    output: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw one series' history as a line, and its forecast as widening bands.

    Args:
        predicted: A row for each time, such as one entity's rows, or ``d.total(by=time)``.
        times: Those rows' dates or numbers.
        history: The earlier times, and their outcomes.
        y: What then happened, to draw as points.
        levels: The probability of each band.
        output: Of several targets, the number of the one to draw.
        ax: Where to draw; by default on a new figure.

    Returns:
        The axis.
    """
    if not isinstance(history, tuple | list) or len(history) != 2 or len({*map(len, history)}) > 1:  # type: ignore[arg-type]
        raise InputError(
            "history is a pair of equal lengths, such as (past['month'], past['sales'])"
        )
    before, after = _times(history[0]), _times(times)
    if len(np.unique(before)) < len(before) or len(np.unique(after)) < len(after):
        raise InputError("a fan is of one series, with each time once; pick one, or total by time")
    if (before.dtype.kind == "M") != (after.dtype.kind == "M"):
        raise InputError("the history's times and the forecast's must both be dates, or numbers")
    labels = name_of(times, "Time"), name_of(history[1], "Outcome")
    ax, drawn = _bands(predicted, y, after, levels, output, *labels, None, None, ax)
    order, outcomes = np.argsort(before), np.asarray(history[1], float).reshape(len(before), -1)
    column = outcomes[order, output if outcomes.shape[1] > 1 else 0]
    (line,) = ax.plot(before[order], column, color="0.15", linewidth=1)
    if after.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    return legend(ax, {"history": line} | drawn, loc="best", ncols=3)


def _times(values: Any) -> Array:
    import pandas as pd

    index = pd.Index(values)
    if pd.api.types.is_numeric_dtype(index):
        return np.asarray(index, float)
    try:
        dates = (
            index.to_timestamp()
            if isinstance(index, pd.PeriodIndex)
            else pd.to_datetime(index, format="ISO8601")
        )
    except (TypeError, ValueError):
        raise InputError(
            "times must be numbers or dates; convert them with pd.to_datetime"
        ) from None
    return np.asarray(dates.tz_localize(None))


def _bands(
    predicted: Distribution,
    y: Any,
    x: Any,
    levels: Sequence[float],
    output: int,
    xlabel: str | None,
    ylabel: str | None,
    event: Any,
    y_upper: Any,
    ax: Axes | None,
) -> tuple[Axes, dict[str, Artist]]:
    if not isinstance(predicted, Distribution):
        raise InputError("bands takes one Distribution; for classes use reliability")
    ylabel = ylabel or name_of(y, "Outcome")
    y, upper = (None, None) if y is None else outcome_ends(y, event, y_upper)
    by_name(predicted, y, Distribution, "bands", upper)
    rows = len(predicted)
    check_count("output", output, least=0, most=int(np.prod(predicted.shape[1:])) - 1)
    if x is not None and np.shape(x) not in ((rows,), (rows, 1)):
        raise InputError(f"expected one x for each of {rows} rows, not shape {np.shape(x)}")

    def column(values: ArrayLike) -> Array:
        return np.reshape(np.asarray(values, float), (rows, -1))[:, output]

    median = column(predicted.quantile(0.5))
    widest_first = sorted(np.ravel(levels), reverse=True)
    ends = {level: [column(end) for end in predicted.interval(level)] for level in widest_first}
    spaced = np.linspace(0, rows - 1, min(rows, _MOST_ROWS)).round().astype(int)
    # Medians tie at a pile or a count, where the width of the band is what tells rows apart.
    keys = [*(high for _, high in ends.values()), median] if x is None else [np.ravel(x)]
    shown = np.lexsort(keys)[spaced]
    along = spaced + 1 if x is None else np.ravel(x)[shown]
    ax = axis(ax)
    (line,) = ax.plot(along, median[shown], linewidth=1.2)
    drawn: dict[str, Artist] = {"median": line}
    for depth, (level, interval) in enumerate(ends.items(), 1):
        low, high = (end[shown] for end in interval)
        style: dict[str, Any] = {"color": line.get_color(), "alpha": 0.1 + 0.3 * depth / len(ends)}
        drawn[f"{100 * level:g}%"] = ax.fill_between(along, low, high, linewidth=0, **style)
    if y is not None:
        drawn |= _outcomes(
            ax, along, column(y)[shown], column(y if upper is None else upper)[shown]
        )
    if ends:
        low, high = (end[shown] for end in ends[widest_first[0]])
        _compress_a_long_tail(ax, float(np.median(high - low)), float(np.median(np.abs(median))))
    usual = "Rows in the order of their median" if x is None else name_of(x, "x")
    label_axes(ax, xlabel or usual, ylabel)
    return ax, drawn


def _compress_a_long_tail(ax: Axes, width: float, usual: float) -> None:
    """Use a logarithmic axis, linear near 0, if a few large values would flatten the bands."""
    if width > 0 and np.ptp(ax.get_ylim()) > _DWARFED * max(width, usual):
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(width / 10)))
        ax.autoscale_view()


def _outcomes(ax: Axes, along: Array, low: Array, high: Array) -> dict[str, Artist]:
    seen, drawn = low == high, dict[str, Artist]()
    if seen.any():
        (drawn["outcome"],) = ax.plot(along[seen], low[seen], ".", color="0.15", markersize=3)
    open_ends = {"at least": (high == np.inf, low, "^"), "at most": (low == -np.inf, high, "v")}
    for name, (rows, end, marker) in open_ends.items():
        if rows.any():
            (drawn[name],) = ax.plot(along[rows], end[rows], marker, color="C1", markersize=2.5)
    if (rows := ~seen & np.isfinite(low) & np.isfinite(high)).any():
        drawn["between"] = ax.vlines(along[rows], low[rows], high[rows], color="C1", linewidth=0.6)
    return drawn
