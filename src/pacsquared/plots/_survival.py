"""The plot of predicted survival against the Kaplan-Meier curve."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from pacsquared._checks import check_count
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.distributions.survival import KaplanMeier, outcome_ends
from pacsquared.errors import InputError
from pacsquared.plots._arguments import by_name
from pacsquared.plots._drawing import axis, label_axes, legend, name_of

_TIMES = 60


def survival(
    predicted: Distribution,
    y: ArrayLike,
    *,
    event: ArrayLike | None = None,
    strata: int = 3,
    xlabel: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean predicted chance of surviving against the Kaplan-Meier curve.

    Args:
        predicted: A distribution of times.
        y: The times, or scikit-survival's structured array.
        event: Whether each time is that of the event, and not of censoring; by default all are.
        strata: Into how many equal parts to divide the rows, by their predicted means. Each has
            its own two curves, and Greenwood's 95% interval.
        xlabel: The axis's label; by default the name of a series.
        ax: Where to draw; by default on a new figure.

    Returns:
        The axis.
    """
    check_count("strata", strata, most=10)
    if not isinstance(predicted, Distribution) or len(predicted.shape) > 1:
        raise InputError("survival takes one Distribution of one numeric target")
    low, high = outcome_ends(y, event)
    by_name(predicted, low, Distribution, "survival", high)
    times = np.asarray(low, float).ravel()
    seen = np.ones(len(times), bool) if high is None else times == high
    parts = np.array_split(np.argsort(predicted.mean(), kind="stable"), min(strata, len(times)))
    ax, start, drawn = axis(ax), min(times.min(), 0), dict[str, Artist]()
    for place, rows in enumerate(parts):
        curve, own = KaplanMeier.fit(times[rows], seen[rows]), predicted[rows]
        steps, heights = np.r_[start, curve.times], np.r_[1, curve.survival]
        half = 1.96 * np.r_[0, curve.standard_error()]
        grid = np.linspace(start, steps[-1], _TIMES)
        (line,) = ax.plot(grid, [own.sf(time).mean() for time in grid], "--", linewidth=1.5)
        colour, ends = line.get_color(), np.clip([heights - half, heights + half], 0, 1)
        ax.step(steps, heights, where="post", color=colour, linewidth=1)
        ax.fill_between(steps, ends[0], ends[1], step="post", color=colour, alpha=0.15, linewidth=0)
        if len(parts) > 1 and place in (0, len(parts) - 1):
            name = f"{'longest' if place else 'shortest'} predicted 1/{len(parts)}"
            drawn[name] = Line2D([], [], color=colour, linewidth=5, alpha=0.6)
    drawn["predicted"] = Line2D([], [], color="0.3", linestyle="--")
    drawn["Kaplan-Meier"] = Line2D([], [], color="0.3", linewidth=1)
    ax.set(ylim=(-0.02, 1.22), yticks=np.linspace(0, 1, 6))
    label_axes(ax, xlabel or name_of(y, "Time"), "Share surviving")
    return legend(ax, drawn, loc="upper right", ncols=2)
