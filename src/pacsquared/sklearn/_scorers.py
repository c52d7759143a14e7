"""Scores of whole distributions, to pass as ``scoring=``. Greater is better."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from pacsquared.errors import InputError


def predict_distribution(estimator: Any, X: Any) -> Any:
    """Reach ``predict_distribution`` through any pipelines and fitted searches around it."""
    if hasattr(estimator, "predict_distribution"):
        return estimator.predict_distribution(X)
    if isinstance(estimator, Pipeline):
        transformed = estimator[:-1].transform(X) if len(estimator) > 1 else X
        return predict_distribution(estimator[-1], transformed)
    if hasattr(estimator, "best_estimator_"):
        return predict_distribution(estimator.best_estimator_, X)
    raise InputError(
        f"{type(estimator).__name__} predicts no distribution; pass a fitted PAC2Regressor or "
        "PAC2Classifier, or a pipeline or search that ends in one"
    )


def log_scorer(estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
    """Return the mean log density, or log probability, of ``y``."""
    return _mean(predict_distribution(estimator, X).log_prob(y), sample_weight)


def crps_scorer(estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
    """Return minus the mean continuous ranked probability score of a regressor."""
    return -_mean(predict_distribution(estimator, X).crps(y), sample_weight)


def _mean(scores: Any, weights: Any) -> float:
    return float(np.mean(np.average(scores, axis=0, weights=weights)))
