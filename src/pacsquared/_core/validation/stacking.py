"""Mixture weights that minimise held-out log loss, for log-likelihoods ``[models, rows]``."""

from collections.abc import Callable, Sequence

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.members import log_average

_TOLERANCE = 1e-4
_MAX_ROUNDS = 2000


def stack(log_lik: Array, row_weights: Array | None = None) -> Array:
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


def mixed(log_lik: Array, weights: Array) -> Array:
    """Return the mixture's log-likelihood of each row."""
    used = weights > 0
    return log_average(weights[used], log_lik[used])


def cross_validate(
    learn: Callable[[Array], Array], score: Callable[[Array, Array], Array], folds: Sequence[Array]
) -> Array:
    """Return each row's score under weights that were learned without its fold.

    Args:
        learn: Maps rows to the weights that they choose.
        score: Maps weights and rows to those rows' scores.
    """
    scores = np.empty(sum(map(len, folds)))
    for held in folds:
        scores[held] = score(learn(np.delete(np.arange(len(scores)), held)), held)
    return scores
