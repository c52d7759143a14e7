"""Which columns matter, and how a prediction moves with one of them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from pacsquared._checks import check_count
from pacsquared._core.distributions.members import as_levels
from pacsquared._tables.dependence import sweep
from pacsquared._tables.targets import target_number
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
    ax.set_yticks(range(len(names)), names, **LITERAL)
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
    target: str | int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw how the quantiles, or the classes' probabilities, move with one column.

    The column runs over its training values while the others stay as they are.

    Args:
        estimator: A fitted ``PAC2Regressor`` or ``PAC2Classifier``.
        X: One row, for its own curves; or several, for the mean of those of up to 100.
        column: A name or a position.
        levels: The quantiles to draw.
        target: Which of several targets, by name or position.
        ax: The axis to draw on.

    Returns:
        The axis.
    """
    if not hasattr(estimator, "_table"):
        raise InputError("dependence needs a fitted PAC2Regressor or PAC2Classifier")
    table, model = estimator._table(X), estimator.model_
    name, k = estimator._column_name(column), target_number(model.targets, target)
    if model.classes:
        swept, grid, curves = sweep(model, table, name, lambda d: d.probabilities().T)
        curves = curves[estimator._order]
        shown = np.sort(np.argsort(-curves.max(axis=1))[:_MOST_CLASSES])
        names, curves, what = map(str, estimator.classes_[shown]), curves[shown], "Probability"
        styles: list[dict[str, Any]] = [{}] * len(shown)
    else:
        falling = np.sort(as_levels(levels).ravel())[::-1]
        swept, grid, curves = sweep(
            model,
            table,
            name,
            lambda d: d.quantile(falling).reshape(len(falling), len(d), -1)[..., k],
        )
        names, what = map("{:g} quantile".format, falling), model.targets[k].name
        styles = [{"color": "C0", "alpha": 1 - 1.4 * abs(level - 0.5)} for level in falling]
    ax, drawn = axis(ax), dict[str, Artist]()
    line: dict[str, Any] = {}
    if swept.kind in ("category", "boolean"):
        ticks = [(swept.levels or ("no", "yes"))[int(code)] for code in grid]
        grid, line = np.arange(len(grid)), {"marker": "o", "linestyle": ""}
        slant: Any = {"rotation": 45, "ha": "right"} if sum(map(len, ticks)) > 50 else {}
        ax.set_xticks(grid, ticks, **slant, **LITERAL)
        ax.set_xlim(-0.5, len(grid) - 0.5)
    elif swept.kind == "date":
        grid = (grid * 86400).astype("M8[s]")
        ax.tick_params("x", rotation=30)
    for label, curve, style in zip(names, curves, styles, strict=True):
        (drawn[label],) = ax.plot(grid, curve, **line, **style)
    label_axes(ax, swept.name, what)
    return legend(ax, drawn)
