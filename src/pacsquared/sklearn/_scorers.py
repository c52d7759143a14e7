"""Scores of whole distributions, to pass as ``scoring=``. Greater is better."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRequest

from pacsquared._analysis.predictors import is_censored, unwrapped
from pacsquared._core.distributions.survival import outcome_ends
from pacsquared.bounds.arguments import as_shares
from pacsquared.errors import InputError


def predict_distribution(estimator: Any, X: Any) -> Any:
    """Reach ``predict_distribution`` through any pipelines and fitted searches around it.

    Args:
        estimator: A fitted ``PAC2Regressor`` or ``PAC2Classifier``, or what ends in one.
        X: Features, as the outermost estimator takes them.

    Returns:
        A ``Distribution``, or for a classifier a ``ClassDistribution``.
    """
    if hasattr(estimator, "predict_distribution"):
        return estimator.predict_distribution(X)
    inner, prepared = unwrapped(estimator)
    if hasattr(inner, "predict_distribution"):
        return inner.predict_distribution(prepared(X))
    raise InputError(
        f"{type(inner).__name__} predicts no distribution; pass a fitted PAC2Regressor or "
        "PAC2Classifier, or a pipeline or search that ends in one"
    )


class _Scorer:
    """Gives a scoring function what scikit-learn's searches ask of their own scorers."""

    def __init__(
        self, function: Callable[..., float], weight_request: bool | str | None = None
    ) -> None:
        self.__name__, self.__doc__ = function.__name__, function.__doc__
        self._function, self._weight_request = function, weight_request

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        event: ArrayLike | None = None,
        y_upper: ArrayLike | None = None,
    ) -> float:
        return self._function(estimator, X, y, sample_weight, event, y_upper)

    def __repr__(self) -> str:
        return self.__name__

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.__name__, self._weight_request)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether metadata routing is to pass weights, as for ``make_scorer``'s scorers.

        Args:
            sample_weight: True, False, or the name under which the weights are passed.

        Returns:
            A new scorer. This one, which every caller shares, stays as it is.
        """
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError("first call sklearn.set_config(enable_metadata_routing=True)")
        if not isinstance(sample_weight, bool | str | None):
            raise InputError("sample_weight must be True, False or a name; give weights to fit")
        return type(self)(self._function, sample_weight)

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner=self.__name__)
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        for part_of_the_outcome in ("event", "y_upper"):
            request.score.add_request(param=part_of_the_outcome, alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """Without routing, a search asks this of every scorer in a dictionary."""
        return True


@_Scorer
def log_scorer(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    event: ArrayLike | None = None,
    y_upper: ArrayLike | None = None,
) -> float:
    """Score an estimator by the log density, or log probability, that it gives the outcomes.

    Under metadata routing, ``set_score_request(sample_weight=True)`` returns one with weights.

    Args:
        estimator: As for ``predict_distribution``.
        X: Features.
        y: The outcomes. Censored times may come as scikit-survival's structured array.
        sample_weight: The rows' weights.
        event, y_upper: Censoring, as for ``fit``. Metadata routing passes them unasked.

    Returns:
        The mean over rows, in nats.
    """
    predicted, (low, high) = predict_distribution(estimator, X), _ends(estimator, y, event, y_upper)
    if high is None:
        return _mean(predicted.log_prob(low), sample_weight)
    if not hasattr(predicted, "sf"):
        raise InputError("y holds censored times, which a classifier cannot score; pass labels")
    return _mean(predicted.log_prob(low, high), sample_weight)


@_Scorer
def crps_scorer(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    event: ArrayLike | None = None,
    y_upper: ArrayLike | None = None,
) -> float:
    """Score a regressor by its continuous ranked probability score.

    Under metadata routing, ``set_score_request(sample_weight=True)`` returns one with weights.

    Args:
        estimator: As for ``predict_distribution``.
        X: Features.
        y: The outcomes.
        sample_weight: The rows' weights.
        event, y_upper: As for ``log_scorer``, but every outcome must have been seen.

    Returns:
        Minus the mean over rows and targets, in the units of ``y``.
    """
    predicted = predict_distribution(estimator, X)
    if not hasattr(predicted, "crps"):
        raise InputError("crps_scorer scores numbers; for classes use log_scorer")
    low, high = _ends(estimator, y, event, y_upper)
    if high is not None and (low < high).any():
        raise InputError("crps_scorer needs outcomes that were seen; if censored, use log_scorer")
    return -_mean(predicted.crps(low), sample_weight)


def _restored(name: str, weight_request: bool | str | None) -> _Scorer:
    return _Scorer(globals()[name]._function, weight_request)


def _ends(estimator: Any, y: Any, event: Any, upper: Any) -> tuple[Any, Any]:
    if y is None:
        raise InputError("a scorer needs the outcomes; pass y")
    low, high = outcome_ends(y, event, upper)
    if high is None and is_censored(estimator):
        raise InputError(
            "the model's target is censored, but the scorer is not told which outcomes were seen; "
            "pass y as a structured array of events and times, or pass or route event= or y_upper="
        )
    return low, high


def _mean(scores: Any, weights: Any) -> float:
    shares = as_shares("sample_weight", weights, len(scores))
    return float(np.mean(shares[shares > 0] @ scores[shares > 0]))
