"""How well a mixture predicts some rows: by its density, and by its draws."""

from dataclasses import dataclass

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.members import log_average, member_weights
from pacsquared.errors import InputError


@dataclass(frozen=True, eq=False)
class Scores:
    """How well a mixture predicts each of some rows.

    Attributes:
        log_prob: The mixture's log density of each row; 0 for a masked row.
        member_log_probs: The ``[members, rows]`` matrix that the objectives take.
        weights: Each row's scale; 0 for a masked row.
    """

    log_prob: Array
    member_log_probs: Array
    weights: Array

    @property
    def nll(self) -> float:
        """The mixture's mean log loss over the unmasked rows, in nats a row."""
        return -float(np.average(self.log_prob, weights=self.weights))


def mixture_scores(log_lik: Array, weights: Array) -> Scores:
    if np.isnan(log_lik).any():
        row = np.isnan(log_lik).any(axis=0).argmax()
        raise InputError(f"row {row} scores NaN; fill or mask its missing values")
    if not weights.any():
        raise InputError("every row is masked, so there is nothing to score")
    mixed = log_average(member_weights(None, len(log_lik)), log_lik)
    return Scores(np.where(weights > 0, mixed, 0.0), log_lik, weights)


def inside(errors: Array, level: float) -> Array:
    """Whether each outcome lies in its central interval, from ``[draws, ...]`` less outcomes."""
    tails = np.minimum((errors <= 0).mean(axis=0), (errors >= 0).mean(axis=0))
    return np.asarray(tails >= (1 - level) / 2)


def crps(errors: Array) -> Array:
    """An unbiased estimate of each outcome's CRPS, from ``[draws, ...]`` less outcomes."""
    draws = len(errors)
    ranks = (2 * np.arange(draws) + 1 - draws) / (draws * (draws - 1))
    return np.asarray(np.abs(errors).mean(axis=0) - np.tensordot(ranks, np.sort(errors, axis=0), 1))
