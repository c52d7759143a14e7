"""``certify``: decide what can be justified for a model, and state it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

from numpy.typing import ArrayLike

from pacsquared._analysis.certificates.forecasts import Forecast, as_edges, check_family, forecast
from pacsquared._analysis.certificates.issue import ORDERS, UNSEEN, Request
from pacsquared._analysis.certificates.result import Certificate
from pacsquared._analysis.predictors import as_predictor, unwrapped
from pacsquared._arrays import Array
from pacsquared._checks import check_choice, check_count
from pacsquared._engine.fitted import Fitted
from pacsquared._engine.model import Model
from pacsquared._engine.training import Training
from pacsquared._tables.certifying import check_certifiable, default_edges, unseen_rows
from pacsquared._tables.overlap import SeenRowsError
from pacsquared._tables.predictor import table_predictor
from pacsquared.bounds.arguments import check_fraction
from pacsquared.errors import InputError

# Where a classifier that calibrates, votes, stacks or combines keeps its models.
_PARTS = ("estimator_", "estimators_", "calibrated_classifiers_", "estimator", "_classifiers")


def certify(
    model: Any,
    data: Any,
    y: Any = None,
    *,
    method: Literal["held-out", "first-order", "second-order"] = "held-out",
    confidence: float = 0.95,
    smoothing: float = 0.01,
    bins: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    training: Training | None = None,
    seed: int = 0,
) -> Certificate:
    """Bound a predictor's expected log loss on new rows, and for classes its error.

    Args:
        model: For the held-out bound: a model file, a ``Predictor``, a classifier with
            ``predict_proba``, a pipeline or search that ends in one, a function from features to
            probabilities or to a ``Distribution``, or a list of these.
            For a PAC-Bayes bound: such a list, whose weights are then learned;
            a ``Fitted`` Gaussian posterior; or a ``NetworkModel``, which is then fitted with a
            prior learned on half of the rows.
        data: The features, or the pair ``(x, y)``. For a table model, also a table or a file
            that holds the target too.
        y: The targets.
        method: The held-out bound, or the PAC-Bayes-kl bound of that order.
        confidence: The probability with which each bound holds.
        smoothing: The share of probability that the certified predictor spreads evenly over the
            outcomes. It is what limits the loss.
        bins: The edges between a numeric target's bins. A table model has a default.
        weights: Of a list of models, instead of equal or learned ones.
        training: How to train a ``NetworkModel``.
        seed: Fixes a Gaussian posterior's draws, and a ``NetworkModel``'s halves and training.

    Returns:
        The bounds, the predictor that they cover, and their assumptions.

    Raises:
        InputError: If the bound cannot be justified for this model or these rows.

    Example:
        >>> import numpy as np
        >>> import pacsquared as p2
        >>> y = np.random.default_rng(0).random(5000) < 0.1
        >>> certificate = p2.certify(lambda x: np.tile([0.9, 0.1], (len(x), 1)), np.zeros(5000), y)
        >>> round(certificate.bound, 2), round(certificate.error_bound, 2)
        (0.38, 0.11)
    """
    check_choice("method", method, ORDERS)
    check_fraction("confidence", confidence)
    check_fraction("smoothing", smoothing)
    check_count("seed", seed, least=0, most=2**32 - 1)
    if y is None and isinstance(data, tuple) and len(data) == 2:
        data, y = data
    if data is None:
        raise InputError("the rows are missing; call certify(model, x, y)")
    if isinstance(model, Mapping):
        model = list(model.values())
    several = isinstance(model, list | tuple)
    if weights is not None and not several:
        raise InputError("weights are for a list of models; rows cannot be weighted")
    if training is not None and not isinstance(model, Model):
        raise InputError("training is for a NetworkModel that is not fitted yet; leave it out")
    request = Request(method, confidence, smoothing, None if bins is None else as_edges(bins))
    if several:
        if not model:
            raise InputError("the list of models is empty; pass at least one")
        first = _forecast(model[0], data, y, request.edges)
        others = [_forecast(each, data, y, first.edges) for each in model[1:]]
        return request.ensemble(tuple(model), [first, *others], weights)
    if method == "held-out":
        found = _forecast(model, data, y, request.edges)
        return request.issue(found, model, "the model", [UNSEEN.format("the model")])
    if isinstance(model, Fitted):
        prior = UNSEEN.format("the prior or the network") + " They may have trained the posterior."
        return request.posterior(model, data, _given(y), seed, prior)
    if isinstance(model, Model):
        return request.learned(model, (data, _given(y)), training or Training(), seed)
    raise InputError(
        "PAC-Bayes needs a prior that never saw the rows, and this model has none; use "
        'method="held-out", or pass a list of models or a NetworkModel'
    )


def _forecast(model: Any, data: Any, y: Any, edges: Array | None) -> Forecast:
    if (own := table_predictor(model)) is not None:
        check_certifiable(own.model)
        table, y, remarks = unseen_rows(own, data, y)
        edges = default_edges(own.model) if edges is None and not own.model.classes else edges
        return replace(forecast(own.predict_blocks, table, y, edges), remarks=remarks)
    if isinstance(model, Model):
        raise InputError('the model is not fitted; fit it, or pass method="second-order"')
    check_family(getattr(model, "model", None))
    found = forecast(as_predictor(model).predict_blocks, data, _given(y), edges)
    return replace(found, remarks=tuple(dict.fromkeys(_ask_parts(model, data, (y, found.truth)))))


def _ask_parts(model: Any, x: Any, spellings: tuple[Any, ...]) -> Iterator[str]:
    """Check the rows against every table model inside another classifier.

    Such a part may have been given the labels or their numbers, so both spellings are tried.
    """
    if (own := table_predictor(model)) is None:
        inner, prepare = unwrapped(model)
        for held in map(getattr(inner, "__dict__", {}).get, _PARTS):
            for part in held if isinstance(held, list | tuple) else [held] * (held is not None):
                if not isinstance(part, str):  # Such as "drop".
                    yield from _ask_parts(part, prepare(x), spellings)
        return
    check_certifiable(own.model)
    for y in spellings:
        try:
            yield from unseen_rows(own, x, y)[2]
        except SeenRowsError:
            raise
        except InputError:  # The part reads other columns or labels, and cannot be asked.
            continue
        return


def _given(y: Any) -> Any:
    if y is None:
        raise InputError("the targets are missing; call certify(model, x, y)")
    return y
