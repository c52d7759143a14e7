"""Any fitted model as a ``Predictor``."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np

from pacsquared._arrays import Array, block_rows, blocks
from pacsquared._core.distributions.classes import ClassDistribution, Predicted
from pacsquared._core.predictor import FittedMixture
from pacsquared.bounds.arguments import as_numbers
from pacsquared.errors import InputError

_ROUNDING = 1e-3  # How far from 1 probabilities may sum, as in half precision.
_NUMBERS_A_MEMBER = 10  # A guess, for the size of a block.


@dataclass(frozen=True, eq=False)
class Converted:
    """A ``Predictor`` made of another kind of model.

    Attributes:
        model: What predicts: the last step of a pipeline, or the best estimator of a search.
        prepare: Turns features into what that model is fed.
    """

    model: Any
    prepare: Callable[[Any], Any]

    def predict_distribution(self, x: Any) -> Predicted:
        model, x = self.model, self.prepare(x)
        if hasattr(model, "predict_proba") and not hasattr(model, "predict_distribution"):
            return _of_probabilities(model.predict_proba(x), getattr(model, "classes_", None))
        predicted = getattr(model, "predict_distribution", model)(x)
        return predicted if isinstance(predicted, Predicted) else _of_probabilities(predicted, None)

    def predict_blocks(self, x: Any) -> Iterator[Predicted]:
        """A mixture's members all predict at once, so it is given an array in parts."""
        if isinstance(self.model, FittedMixture) and hasattr(x, "__array_namespace__") and len(x):
            size = block_rows(_NUMBERS_A_MEMBER * len(self.model.weights))
            return (self.predict_distribution(x[rows]) for rows in blocks(len(x), size))
        return iter([self.predict_distribution(x)])


def as_predictor(model: Any) -> Converted:
    """Take a ``Predictor``, a classifier, a pipeline or search of either, or a function."""
    inner, prepare = unwrapped(model)
    check_fitted(inner)
    if hasattr(inner, "predict_distribution"):
        return Converted(inner, prepare)
    if hasattr(model, "predict_proba") or callable(model):
        return Converted(model, _unchanged)
    gives = ", only labels" if hasattr(inner, "classes_") else ", only one number a row"
    raise InputError(
        f"{type(inner).__name__} predicts no probabilities{gives * hasattr(inner, 'predict')}; "
        "pass a model that has predict_distribution or predict_proba, or a "
        "function from features to a Distribution"
    )


def unwrapped(model: Any) -> tuple[Any, Callable[[Any], Any]]:
    """Return the model that makes a search's or a pipeline's predictions, and what it is fed."""
    if getattr(model, "__name__", None) in ("predict_proba", "predict_distribution"):
        owner = getattr(model, "__self__", None)
        if hasattr(owner, "get_params"):
            return unwrapped(owner)
    if type(model).__name__ == "FrozenEstimator":
        return unwrapped(model.estimator)
    if hasattr(model, "best_estimator_"):
        return unwrapped(model.best_estimator_)
    if hasattr(model, "named_steps"):
        last, rest = unwrapped(model[-1])
        return last, (lambda x: rest(model[:-1].transform(x))) if len(model) > 1 else rest
    return model, _unchanged


def check_fitted(model: Any) -> None:
    """Refuse a class, or an estimator that has not been fitted."""
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class; pass a fitted instance of it")
    if (
        hasattr(model, "__sklearn_tags__")
        and hasattr(model, "fit")
        and not hasattr(model, "classes_")
    ):
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        try:
            check_is_fitted(model)
        except NotFittedError:
            raise InputError(
                f"the {type(model).__name__} is not fitted; call its fit first"
            ) from None


def is_censored(model: Any) -> bool:
    """Whether a table model, or an estimator that holds one, was fitted to censored outcomes."""
    inner = unwrapped(model)[0]
    roles = getattr(getattr(inner, "model_", inner), "roles", None)
    return getattr(roles, "censored", False)


def check_uncensored(model: Any) -> None:
    """Refuse a model of a censored target, as new rows' bounds would pass for values."""
    if is_censored(model):
        raise InputError(
            "the model's target is censored, and this analysis needs every outcome exactly; use "
            "evaluate, since keeping only the rows that were seen would bias it"
        )


def is_mixture(model: Any) -> TypeGuard[FittedMixture]:
    check_fitted(model)
    check_uncensored(model)
    return isinstance(model, FittedMixture)


def checked_probabilities(values: Any) -> Array:
    """Refuse what is not ``[rows, classes]`` of probabilities."""
    given = as_numbers("predicted probabilities", values)
    if given.ndim != 2 or given.shape[1] < 2:
        raise InputError(f"expected probabilities of shape [rows, classes], not {given.shape}")
    if not (sound := (given >= 0).all(axis=1) & (np.abs(given.sum(axis=1) - 1) < _ROUNDING)).all():
        raise InputError(
            f"the prediction for row {np.argmin(sound)} is not probabilities that sum to 1; "
            "apply a softmax to logits, and look for NaN"
        )
    return given


def _of_probabilities(values: Any, classes: Any) -> ClassDistribution:
    with np.errstate(divide="ignore"):
        return ClassDistribution(np.log(checked_probabilities(values))[None], classes=classes)


def _unchanged(x: Any) -> Any:
    return x
