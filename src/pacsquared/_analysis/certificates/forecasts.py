"""From whatever is passed as a model to its forecast."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pacsquared._analysis.certificates import wrappers
from pacsquared._analysis.certificates.outcomes import Forecast, forecast
from pacsquared._analysis.certificates.overlap import SeenRowsError
from pacsquared._analysis.certificates.tables import check_independent, table_forecast
from pacsquared._analysis.combining import classifiers
from pacsquared._analysis.fitted import check_fitted
from pacsquared._arrays import Array, block_rows, blocks
from pacsquared._core.predictor import FittedMixture
from pacsquared._engine.model import Model
from pacsquared._engine.supervised import NetworkModel
from pacsquared._engine.trees import as_data, count_rows, take_rows
from pacsquared._tables.model import TableModel
from pacsquared._tables.saving import load_model
from pacsquared.errors import InputError


def forecast_of(model: Any, data: Any, y: Any, edges: Array | None) -> Forecast:
    """Score one model of any supported kind on the certifying rows."""
    if isinstance(model, str | Path):
        model = load_model(model)
    if isinstance(model, Model):
        raise InputError('the model is not fitted; fit it, or pass method="second-order"')
    inner, prepared = wrappers.unwrapped(model)
    if _is_table_model(inner):
        found = table_forecast(inner, prepared(data), y, edges)
        return replace(found, predict=lambda x: found.predict(prepared(x)))
    check_fitted(inner)
    check_family(getattr(model, "model", None))
    x, y = as_pair(data, y)
    if hasattr(model, "predict_proba"):
        classes = classifiers.shared_classes([model])
        aligned = partial(classifiers.class_probabilities, model, classes=classes)
        found = forecast(lambda x: [aligned(x)], x, y, edges, classes)
        remarks = _remarks_of_parts(model, x, (y, found.truth))
        return replace(found, remarks=tuple(dict.fromkeys(remarks)))
    function = getattr(model, "predict_distribution", model)
    if not callable(function):
        raise InputError(
            f"a {type(model).__name__} predicts no probabilities; pass a fitted classifier, or a "
            "function from features to class probabilities or to a Distribution"
        )
    return forecast(lambda x: map(function, _in_blocks(model, x)), x, y, edges)


def _is_table_model(model: Any) -> bool:
    return isinstance(getattr(model, "model_", model), TableModel)


def _remarks_of_parts(model: Any, x: Any, spellings: tuple[Any, ...]) -> Iterator[str]:
    """Check the rows against every table model inside another classifier.

    Such a part may have been given the labels or their numbers, so both spellings are tried.
    """
    inner, prepared = wrappers.unwrapped(model)
    if not _is_table_model(inner):
        for part in wrappers.parts(inner):
            yield from _remarks_of_parts(part, prepared(x), spellings)
        return
    check_independent(getattr(inner, "model_", inner))
    for y in spellings:
        try:
            yield from table_forecast(inner, prepared(x), y, None).remarks
        except SeenRowsError:
            raise
        except InputError:  # The part reads other columns or labels, and cannot be asked.
            continue
        return


def as_pair(data: Any, y: Any) -> tuple[Any, Any]:
    if y is None:
        raise InputError("the targets are missing; call certify(model, x, y)")
    return data, y


def check_family(model: Any) -> None:
    if isinstance(model, Model) and not isinstance(model, NetworkModel):
        raise InputError(
            "a bare log-likelihood has no known limits, so it cannot be certified; use a "
            "NetworkModel, or pass a function from features to the probabilities of all outcomes"
        )
    if getattr(model, "outputs", 1) > 1:
        raise InputError("a certificate covers one target; certify a model of each")


def _in_blocks(model: Any, x: Any) -> Iterable[Any]:
    """A mixture's members all predict at once, so it is given few rows at a time."""
    if not isinstance(model, FittedMixture) or not count_rows(x := as_data(x)):
        return [x]
    return (
        take_rows(x, rows) for rows in blocks(count_rows(x), block_rows(10 * len(model.weights)))
    )
