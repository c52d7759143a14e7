"""Which columns matter, and how a prediction moves with one of them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from pacsquared._checks import check_count
from pacsquared._core.distributions.members import as_levels
from pacsquared._text import printable
from pacsquared.errors import InputError
from pacsquared.plots._drawing import LITERAL, axis, label_axes, legend

if TYPE_CHECKING:
    from pacsquared._analysis.explaining.result import Explanation

_MOST_CLASSES = 10


def importance(explanation: "Explanation", *, most: int = 15, ax: Axes | None = None) -> Axes:
    """Draw how much each column moves what was explained, on average over the rows.

    Args:
        explanation: What an estimator's ``explain`` returned.
        most: How many columns to show. The others share one bar.
        ax: The axis to draw on.

    Returns:
        The axis.
    """
    check_count("most", most)
    if not hasattr(explanation, "importance"):
        raise InputError("importance draws an explanation; pass what estimator.explain(X) returns")
    sizes = explanation.importance()
    names, widths = list(sizes.index[:most]), list(sizes.iloc[:most])
    if len(sizes) > most:
        names.append(f"{len(sizes) - most:,} more, together")
        widths.append(sizes.iloc[most:].sum())
    ax = axis(ax)
    ax.barh(range(len(names)), widths, color=["C0"] * len(sizes[:most]) + ["0.7"])
    ax.set_yticks(range(len(names)), list(map(printable, names)), **LITERAL)
    ax.locator_params("x", nbins=5)
    ax.set_ylim(len(names) - 0.4, -0.6)
    label_axes(ax, f"Mean absolute effect on the {explanation.of}", "")
    return ax


def dependence(
    estimator: Any,
    X: Any,
    column: str | int,
    *,
    levels: Sequence[float] = (0.05, 0.25, 0.5, 0.75, 0.95),
    mean: bool = True,
    target: str | int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw how the mean and quantiles, or the classes' probabilities, move with one column.

    The column runs over its training values while the others stay as they are.

    Args:
        estimator: A fitted ``PAC2Regressor`` or ``PAC2Classifier``.
        X: One row, for its own curves; or several, for the mean of those of up to 100.
        column: A name or a position.
        levels: The quantiles to draw, if any.
        mean: Whether to draw the mean.
        target: Which of several targets, by name or position.
        ax: The axis to draw on.

    Returns:
        The axis.
    """
    if not hasattr(estimator, "_sweep"):
        raise InputError("dependence needs a fitted PAC2Regressor or PAC2Classifier")
    falling = np.unique(as_levels(levels))[::-1].tolist()
    if not (falling or mean):
        raise InputError("there is nothing to draw; ask for the mean, or for some levels")
    curves = estimator._sweep(X, column, falling + ["mean"] * bool(mean), target)
    styles: list[dict[str, Any]]
    if hasattr(estimator, "classes_"):
        curves = curves.iloc[:, np.sort(np.argsort(-curves.max().to_numpy())[:_MOST_CLASSES])]
        styles = [{}] * curves.shape[1]
    else:
        styles = [{"color": "C0", "alpha": 1 - 1.4 * abs(level - 0.5)} for level in falling]
        styles += [{"color": "C1"}] * bool(mean)
    ax, drawn, along = axis(ax), dict[str, Artist](), curves.index.to_numpy()
    line: dict[str, Any] = {}
    if along.dtype.kind == "O":
        ticks = list(map(printable, along))
        along, line = np.arange(len(ticks)), {"marker": "o", "linestyle": ""}
        slant: Any = {"rotation": 45, "ha": "right"} if sum(map(len, ticks)) > 50 else {}
        ax.set_xticks(along, ticks, **slant, **LITERAL)
        ax.set_xlim(-0.5, len(along) - 0.5)
    elif along.dtype.kind == "M":
        ax.tick_params("x", rotation=30)
    for (label, curve), style in zip(curves.items(), styles, strict=True):
        (drawn[label],) = ax.plot(along, curve.to_numpy(), **line, **style)
    label_axes(ax, curves.index.name, curves.columns.name)
    return legend(ax, drawn)
