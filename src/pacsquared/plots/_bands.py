"""The plot of each row's intervals and outcome."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from pacsquared._arrays import Array
from pacsquared._checks import check_count
from pacsquared._predictive.distribution import Distribution
from pacsquared.errors import InputError
from pacsquared.plots._arguments import by_name
from pacsquared.plots._drawing import axis, label_axes, legend, name_of

_MOST_ROWS = 400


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
    by_name(predicted, y, Distribution, "bands")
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
    ax = axis(ax)
    (line,) = ax.plot(along, median[shown], linewidth=1.2)
    drawn: dict[str, Artist] = {"median": line}
    for depth, (level, interval) in enumerate(ends.items(), 1):
        low, high = (column(end)[shown] for end in interval)
        style: dict[str, Any] = {"color": line.get_color(), "alpha": 0.1 + 0.3 * depth / len(ends)}
        drawn[f"{100 * level:g}%"] = ax.fill_between(along, low, high, linewidth=0, **style)
    if y is not None:
        (drawn["outcome"],) = ax.plot(along, column(y)[shown], ".", color="0.15", markersize=3)
    usual = "Rows in the order of their median" if x is None else name_of(x, "x")
    label_axes(ax, xlabel or usual, ylabel or name_of(y, "Outcome"))
    return legend(ax, drawn, loc="best", ncols=2)
