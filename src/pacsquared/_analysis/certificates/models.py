"""From whatever is passed as a model to its forecast."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pacsquared._analysis.certificates.outcomes import Forecast, forecast
from pacsquared._analysis.certificates.tables import table_forecast
from pacsquared._analysis.combining import classifiers
from pacsquared._arrays import Array
from pacsquared._engine.fitted import Fitted
from pacsquared._engine.likelihoods import Bernoulli
from pacsquared._engine.model import Model
from pacsquared._engine.supervised import NetworkModel
from pacsquared._engine.trees import as_data, count_rows, take_rows
from pacsquared._tabular.model import TableModel
from pacsquared.errors import InputError

BLOCK = 2048


def forecast_of(model: Any, data: Any, y: Any, edges: Array | None) -> Forecast:
    """Score one model of any supported kind on the certifying rows."""
    if isinstance(model, str | Path):
        model = TableModel.load(model)
    if isinstance(model, Model):
        raise InputError('the model is not fitted; fit it, or pass method="second-order"')
    if isinstance(getattr(model, "model_", model), TableModel):
        return table_forecast(model, data, y, edges)
    if isinstance(model, Fitted):
        check_family(model.model)
        return _fitted_forecast(model, *as_pair(data, y), edges)
    if hasattr(model, "predict_proba"):
        classes = classifiers.shared_classes([model])

        def aligned(x: Any) -> list[Array]:
            return [classifiers.class_probabilities(model, x, classes)]

        return forecast(aligned, *as_pair(data, y), edges, classes)
    function = getattr(model, "predict_distribution", model)
    if not callable(function):
        raise InputError(
            f"a {type(model).__name__} predicts no probabilities; pass a fitted classifier, or a "
            "function from features to class probabilities or to a Distribution"
        )
    return forecast(lambda x: [function(x)], *as_pair(data, y), edges)


def as_pair(data: Any, y: Any) -> tuple[Any, Any]:
    if y is None:
        raise InputError("the targets are missing; call certify(model, x, y)")
    return data, y


def check_family(model: Model) -> None:
    if not isinstance(model, NetworkModel):
        raise InputError(
            "a bare log-likelihood has no known limits, so it cannot be certified; use a "
            "NetworkModel, or pass a function from features to the probabilities of all outcomes"
        )
    if model.outputs > 1:
        raise InputError("a certificate covers one target; certify a model of each")


def _fitted_forecast(fitted: Fitted, x: Any, y: Any, edges: Array | None) -> Forecast:
    binary = isinstance(getattr(fitted.model, "likelihood", None), Bernoulli)

    def parts(x: Any) -> Iterator[Any]:
        x = as_data(x)
        for start in range(0, max(count_rows(x), 1), BLOCK):
            predicted = fitted.predict(take_rows(x, slice(start, start + BLOCK)))
            yield np.column_stack([predicted.cdf(0), predicted.mean()]) if binary else predicted

    return forecast(parts, x, y, edges)
