"""Any model as probabilities over finitely many outcomes, which smoothing then bounds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from pacsquared._analysis.combining import classifiers
from pacsquared._arrays import Array
from pacsquared._core.distributions.classes import ClassDistribution
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.families.counts import BernoulliFamily
from pacsquared.errors import InputError

MAX_BINS = 1000


@dataclass(frozen=True, eq=False)
class Forecast:
    """One model's probabilities of classes or of bins, and what then happened.

    Attributes:
        predict: Maps features to ``[rows, outcomes]``.
        probabilities, truth: That, and the true outcome's column, for the certifying rows.
        classes, edges: What the columns stand for. One of them is None.
        remarks: Further assumptions.
    """

    predict: Callable[[Any], Array]
    probabilities: Array
    truth: Array
    classes: Array | None
    edges: Array | None
    remarks: tuple[str, ...] = ()

    @property
    def likelihoods(self) -> Array:
        """The probability of each row's true outcome."""
        return np.asarray(self.probabilities[np.arange(len(self.truth)), self.truth])


def as_edges(bins: ArrayLike) -> Array:
    try:
        edges = np.array(bins, dtype=float)
    except (TypeError, ValueError):
        edges = np.array(np.nan)
    usable = edges.ndim == 1 and 0 < len(edges) < MAX_BINS and np.isfinite(edges).all()
    if not (usable and (np.diff(edges) > 0).all()):
        raise InputError(f"bins must list 1 to {MAX_BINS - 1} rising edges, such as [10, 20, 50]")
    return edges


def forecast(
    parts: Callable[[Any], Any],
    x: Any,
    y: Any,
    edges: Array | None,
    classes: Array | None = None,
) -> Forecast:
    """Score a model, given as a function that yields its predictions for blocks of rows."""
    known = [classes]

    def predict(x: Any) -> Array:
        blocks = []
        # A user's JAX function must give the same probabilities on any device, now and later.
        with jax.default_matmul_precision("highest"):
            for predicted in parts(x):
                if known[0] is None and isinstance(predicted, ClassDistribution):
                    known[0] = predicted.classes
                blocks.append(_probabilities(predicted, edges))
        return classifiers.checked_probabilities(np.concatenate(blocks))

    table = predict(x)
    if edges is not None:
        return Forecast(predict, table, bin_numbers(y, edges, len(table)), None, edges)
    classes = np.arange(table.shape[1]) if known[0] is None else known[0]
    return Forecast(
        predict, table, classifiers.class_numbers(y, classes, len(table)), classes, None
    )


def bin_numbers(y: Any, edges: Array, rows: int) -> Array:
    try:
        values = np.asarray(y, dtype=float)
    except (TypeError, ValueError):
        raise InputError("y must hold numbers, as the model predicts them") from None
    if values.shape not in ((rows,), (rows, 1)):
        raise InputError(f"expected one target for each of {rows} rows, not shape {values.shape}")
    if np.isnan(values).any():
        raise InputError(f"y is missing in row {np.argmax(np.isnan(values))}; remove that row")
    return np.searchsorted(edges, values.ravel())


def _probabilities(predicted: Any, edges: Array | None) -> Array:
    if not isinstance(predicted, Distribution):
        if edges is not None:
            raise InputError("bins are for a numeric target, but this model predicts classes")
        is_classes = isinstance(predicted, ClassDistribution)
        return classifiers.checked_probabilities(
            predicted.probabilities() if is_classes else predicted
        )
    if len(predicted.shape) > 1:
        raise InputError("a certificate covers one target; certify a model of each")
    if edges is None and isinstance(predicted.members, BernoulliFamily):
        edges = np.zeros(1)
    if edges is None:
        raise InputError(
            "a density's log loss has no limit, so it cannot be certified; pass bins=[edges] "
            "chosen without looking at these rows"
        )
    below = np.column_stack([predicted.cdf(edge) for edge in edges])
    return np.maximum(np.diff(below, axis=1, prepend=0.0, append=1.0), 0.0)
