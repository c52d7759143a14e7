"""A predictor as probabilities over finitely many outcomes, which smoothing then bounds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from pacsquared._analysis.combining.classifiers import class_numbers
from pacsquared._analysis.predictors import checked_probabilities
from pacsquared._arrays import Array
from pacsquared._core.distributions.classes import ClassDistribution, Predicted
from pacsquared._core.families.counts import BernoulliFamily
from pacsquared._engine.model import Model
from pacsquared._engine.supervised import NetworkModel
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
    blocks: Callable[[Any], Iterable[Predicted]], x: Any, y: Any, edges: Array | None
) -> Forecast:
    """Score a predictor, given as a function that yields its distributions of blocks of rows."""

    def tabulated(x: Any) -> tuple[Array, Array | None]:
        # A user's JAX function must give the same probabilities on any device, now and later.
        with jax.default_matmul_precision("highest"):
            tables, classes = zip(*(_probabilities(each, edges) for each in blocks(x)), strict=True)
        return checked_probabilities(np.concatenate(tables)), classes[0]

    table, classes = tabulated(x)
    if classes is None:
        assert edges is not None
        truth = bin_numbers(y, edges, len(table))
    else:
        truth = class_numbers(y, classes, len(table))
    return Forecast(lambda x: tabulated(x)[0], table, truth, classes, edges)


def check_family(model: Any) -> None:
    if isinstance(model, Model) and not isinstance(model, NetworkModel):
        raise InputError(
            "a bare log-likelihood has no known limits, so it cannot be certified; use a "
            "NetworkModel, or pass a function from features to the probabilities of all outcomes"
        )
    if getattr(model, "outputs", 1) > 1:
        raise InputError("a certificate covers one target; certify a model of each")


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


def _probabilities(predicted: Predicted, edges: Array | None) -> tuple[Array, Array | None]:
    """Return ``[rows, outcomes]``, and the classes if the outcomes are not bins."""
    if isinstance(predicted, ClassDistribution):
        if edges is not None:
            raise InputError("bins are for a numeric target, but this model predicts classes")
        return predicted.probabilities(), predicted.classes
    if len(predicted.shape) > 1:
        raise InputError("a certificate covers one target; certify a model of each")
    if edges is None and isinstance(predicted.members, BernoulliFamily):
        return np.column_stack([predicted.cdf(0), predicted.sf(0)]), np.arange(2)
    if edges is None:
        raise InputError(
            "a density's log loss has no limit, so it cannot be certified; pass bins=[edges] "
            "chosen without looking at these rows"
        )
    below = np.column_stack([predicted.cdf(edge) for edge in edges])
    return np.maximum(np.diff(below, axis=1, prepend=0.0, append=1.0), 0.0), None
