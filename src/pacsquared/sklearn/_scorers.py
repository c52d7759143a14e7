"""Scores of whole distributions, to pass as ``scoring=``. Greater is better."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRequest

from pacsquared._analysis.certificates.wrappers import unwrapped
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

    def __init__(self, function: Callable[..., float]) -> None:
        self.__name__, self.__doc__ = function.__name__, function.__doc__
        self._function = function
        self._weight_request: bool | str | None = None

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> float:
        return self._function(estimator, X, y, sample_weight)

    def __repr__(self) -> str:
        return self.__name__

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.__name__, self._weight_request)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether metadata routing is to pass weights, as for ``make_scorer``'s scorers.

        Args:
            sample_weight: True, False, or the name under which the weights are passed.

        Returns:
            This scorer.
        """
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError("first call sklearn.set_config(enable_metadata_routing=True)")
        if not isinstance(sample_weight, bool | str | None):
            raise InputError("sample_weight must be True, False or a name; give weights to fit")
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner=self.__name__)
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """Without routing, a search asks this of every scorer in a dictionary."""
        return True


@_Scorer
def log_scorer(estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
    """Score an estimator by the log density, or log probability, that it gives the outcomes.

    Under metadata routing, ask for weights with ``set_score_request(sample_weight=True)``.

    Args:
        estimator: As for ``predict_distribution``.
        X: Features.
        y: The outcomes. Censored times must come as scikit-survival's structured array.
        sample_weight: The rows' weights.

    Returns:
        The mean over rows, in nats.
    """
    predicted, (low, high) = predict_distribution(estimator, X), outcome_ends(_outcomes(y))
    if high is None:
        return _mean(predicted.log_prob(low), sample_weight)
    if not hasattr(predicted, "sf"):
        raise InputError("y holds censored times, which a classifier cannot score; pass labels")
    return _mean(predicted.log_prob(low, high), sample_weight)


@_Scorer
def crps_scorer(estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
    """Score a regressor by its continuous ranked probability score.

    Under metadata routing, ask for weights with ``set_score_request(sample_weight=True)``.

    Args:
        estimator: As for ``predict_distribution``.
        X: Features.
        y: The outcomes.
        sample_weight: The rows' weights.

    Returns:
        Minus the mean over rows and targets, in the units of ``y``.
    """
    predicted = predict_distribution(estimator, X)
    if not hasattr(predicted, "crps"):
        raise InputError("crps_scorer scores numbers; for classes use log_scorer")
    low, high = outcome_ends(_outcomes(y))
    if high is not None and (low < high).any():
        raise InputError("crps_scorer needs outcomes that were seen; if censored, use log_scorer")
    return -_mean(predicted.crps(low), sample_weight)


def _restored(name: str, weight_request: bool | str | None) -> _Scorer:
    scorer = _Scorer(globals()[name]._function)
    scorer._weight_request = weight_request
    return scorer


def _outcomes(y: Any) -> Any:
    if y is None:
        raise InputError("a scorer needs the outcomes; pass y")
    return y


def _mean(scores: Any, weights: Any) -> float:
    shares = as_shares("sample_weight", weights, len(scores))
    return float(np.mean(shares[shares > 0] @ scores[shares > 0]))
