"""Mixture weights that minimise held-out log loss, for log-likelihoods ``[models, rows]``."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacsquared.predictive.members import log_average

_TOLERANCE = 1e-4
_MAX_ROUNDS = 2000


def stack(log_lik: NDArray[Any], row_weights: NDArray[Any] | None = None) -> NDArray[Any]:
    """Return the best weights, to within 1e-4 nats a row, by expectation-maximisation.

    Rows that every model rules out say nothing about the weights, and are ignored.
    """
    weights = np.full(len(log_lik), 1 / len(log_lik))
    peak = log_lik.max(axis=0)
    shares = np.isfinite(peak) * (1.0 if row_weights is None else row_weights)
    if not (used := shares > 0).any():
        return weights
    ratios, shares = np.exp(log_lik[:, used] - peak[used]), shares[used] / shares.sum()
    for _ in range(_MAX_ROUNDS):
        gradient = ratios @ (shares / (weights @ ratios))
        weights = weights * gradient
        if gradient.max() - 1 < _TOLERANCE:  # By concavity, this bounds the distance to the best.
            break
    return np.asarray(weights / weights.sum())


def mixed(log_lik: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """Return the mixture's log-likelihood of each row."""
    used = weights > 0
    return log_average(weights[used], log_lik[used])


def cross_validated(
    log_lik: NDArray[Any], row_weights: NDArray[Any] | None = None, folds: int = 5
) -> NDArray[Any]:
    """Return each row's log-likelihood under weights that were stacked without it."""
    rows = log_lik.shape[1]
    fold, scores = np.arange(rows) % folds, np.empty(rows)
    for held in (fold == i for i in range(min(folds, rows))):
        others = None if row_weights is None else row_weights[~held]
        scores[held] = mixed(log_lik[:, held], stack(log_lik[:, ~held], others))
    return scores
