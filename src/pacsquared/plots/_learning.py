"""The plot of loss against steps of training."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pacsquared._arrays import Array
from pacsquared.errors import InputError
from pacsquared.plots._drawing import axis, label_axes, legend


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
    ax, drawn = axis(ax), {}
    for name, each in series.items():
        loss = np.asarray(each["held_out"] if held_out else _training_loss(each))
        best = [int(np.nanargmin(loss))] * held_out
        (drawn[name],) = ax.plot(each["step"], loss, marker="o", markersize=5, markevery=best)
    label_axes(ax, "Step", ("Held-out log loss" if held_out else "Training loss") + ", nats a row")
    return legend(ax, drawn, loc="best")


def _training_loss(curve: Mapping[str, Any]) -> Array:
    return np.asarray(np.subtract(curve["fit"], curve["diversity"]) + curve["penalty"])
