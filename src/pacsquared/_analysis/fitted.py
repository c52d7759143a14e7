"""Recognising a fitted mixture among the things that an analysis may be given."""

from typing import Any, TypeGuard

from pacsquared._core.predictor import FittedMixture
from pacsquared.errors import InputError


def check_fitted(model: Any) -> None:
    """Refuse a class, or an estimator of distributions that has not been fitted."""
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class; pass a fitted instance of it")
    estimator = hasattr(model, "predict_distribution") and hasattr(model, "get_params")
    if estimator and not any(name.endswith("_") for name in vars(model)):
        raise InputError(f"the {type(model).__name__} is not fitted; call its fit first")


def check_uncensored(model: Any) -> None:
    """Refuse a table model whose target is censored, as new rows' bounds would pass for values."""
    roles = getattr(getattr(model, "model_", model), "roles", None)
    if getattr(roles, "censored", False):
        raise InputError(
            "the model's target is censored, and this analysis needs every outcome exactly; use "
            "evaluate, since keeping only the rows that were seen would bias it"
        )


def is_mixture(model: Any) -> TypeGuard[FittedMixture]:
    check_fitted(model)
    check_uncensored(model)
    return isinstance(model, FittedMixture)
