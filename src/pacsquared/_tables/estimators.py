"""Fitting and calling a user's scikit-learn estimator, as a base or as a member."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared.errors import InputError


def is_estimator(given: object) -> bool:
    return hasattr(given, "fit") and hasattr(given, "predict") and not isinstance(given, type)


def is_frozen(estimator: object) -> bool:
    return type(estimator).__name__ == "FrozenEstimator"


def name_of(estimator: Any) -> str:
    """The class that makes the predictions, within any pipeline or frozen wrapper."""
    if is_frozen(estimator):
        return name_of(estimator.estimator)
    steps = getattr(estimator, "steps", None)
    return name_of(steps[-1][1]) if isinstance(steps, list) else type(estimator).__name__


@contextmanager
def using(estimator: Any, action: str, remedy: str = "check that it works alone") -> Iterator[None]:
    """Say in one line whose failure it was. The original error stays as the cause."""
    try:
        yield
    except Exception as error:  # Each library has errors of its own.
        if isinstance(error, InputError | MemoryError | Warning):
            raise
        said = " ".join(str(error).split())[:200]
        raise InputError(f"{name_of(estimator)} could not {action} ({said}); {remedy}") from error


def _unfitted(estimator: Any) -> Any:
    from sklearn.base import clone

    try:
        return clone(estimator, safe=False)
    except RuntimeError:  # As for CatBoost with a list of cat_features.
        return deepcopy(estimator)


def seeded(estimator: Any, seed: int) -> Any:
    """Return a copy whose random choices are fixed, unless the user has fixed them."""
    copy = _unfitted(estimator)
    for name, value in getattr(copy, "get_params", dict)().items():
        if name.endswith("random_state") and value is None:
            copy.set_params(**{name: seed % 2**31})
    return copy


def fitted(estimator: Any, x: Any, y: Array, weights: Array | None) -> Any:
    """Return a fitted copy. Weights that differ go to the last step of a pipeline."""
    from sklearn.utils.validation import has_fit_parameter

    last = copy = _unfitted(estimator)
    argument = "sample_weight"
    if weights is None or not np.ptp(weights):
        copy.fit(x, y)
        return copy
    while isinstance(getattr(last, "steps", None), list):
        step, last = last.steps[-1]
        argument = argument.removesuffix("sample_weight") + f"{step}__sample_weight"
    if not has_fit_parameter(last, "sample_weight") and not hasattr(last, "estimator"):
        raise InputError(
            f"{name_of(estimator)} takes no sample_weight, which weights and exposures need; "
            "use an estimator that does"
        )
    copy.fit(x, y, **{argument: weights})
    return copy


def predictions(estimator: Any, x: Any) -> Array:
    with using(estimator, "predict"):
        found = np.asarray(estimator.predict(x), float)
    if (
        found.size != (x.shape[0] if hasattr(x, "shape") else len(x))
        or not np.isfinite(found).all()
    ):
        raise InputError(
            f"{name_of(estimator)} must predict one finite number for each row; check it alone"
        )
    return found.ravel()
