"""Seeing through the scikit-learn objects that hold other models."""

from collections.abc import Callable, Iterator
from typing import Any

_PARTS = ("estimator_", "estimators_", "calibrated_classifiers_", "estimator", "_classifiers")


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
    return model, lambda x: x


def parts(model: Any) -> Iterator[Any]:
    """Yield the models inside one that calibrates, votes or stacks."""
    for name in _PARTS:
        held = getattr(model, "__dict__", {}).get(name)
        if held is not None:
            yield from held if isinstance(held, list | tuple) else [held]
