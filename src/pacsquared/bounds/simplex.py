"""Losses that are quadratic in the members' weights, and the weights that minimise them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from pacsquared._arrays import Array
from pacsquared.bounds.arguments import expectation
from pacsquared.bounds.gaps import relative_likelihoods
from pacsquared.errors import InputError

_TOLERANCE = 1e-9
_MAX_ROUNDS = 20_000


@dataclass(frozen=True)
class Quadratic:
    """The convex function ``w·linear + mean((w @ features)²)`` of weights w.

    Attributes:
        features: Of shape ``[members, rows]``.
    """

    linear: Array
    features: Array

    @classmethod
    def of_log_loss(cls, log_lik: Array, order: int, log_peak: ArrayLike | None = None) -> Self:
        """The mean loss of a member (order 1), or of a pair drawn with replacement (order 2)."""
        losses = -log_lik.mean(axis=1)
        if order == 1:
            return cls(losses, np.zeros((len(losses), 1)))
        features = relative_likelihoods(log_lik, log_peak) / np.sqrt(2)
        return cls(losses - (features**2).mean(axis=1), features)

    def __call__(self, weights: Array) -> float:
        return float(expectation(weights, self.linear) + np.mean((weights @ self.features) ** 2))

    def minimiser(self, prior: Array, penalty: float) -> Array:
        """Return the weights that minimise this function plus ``penalty * KL(weights, prior)``."""
        usable = (prior > 0) & np.isfinite(self.linear)
        if not usable.any():
            raise InputError(
                "every member gives some row probability 0, so all weights have infinite loss; "
                "smooth the probabilities"
            )
        features, linear = self.features[usable], self.linear[usable]
        gram = features @ features.T / features.shape[1]
        weights = np.zeros(len(prior))
        weights[usable] = _descend(linear - linear.min(), gram, np.log(prior[usable]), penalty)
        return weights


def divergence(weights: Array, prior: Array) -> float:
    """Return KL(weights, prior)."""
    return max(float(special.rel_entr(weights, prior).sum()), 0.0)


def _descend(linear: Array, gram: Array, log_prior: Array, penalty: float) -> Array:
    """Mirror descent that treats the KL exactly, with steps found by backtracking."""
    if not gram.any():
        return np.exp(_normalised(log_prior - linear / penalty))
    log_weights, step = _normalised(log_prior), 1.0
    for _ in range(_MAX_ROUNDS):
        weights = np.exp(log_weights)
        target = _normalised(log_prior - (linear + 2 * gram @ weights) / penalty)
        if penalty * weights @ (log_weights - target) < _TOLERANCE:  # The duality gap.
            break
        share = step * penalty / (1 + step * penalty)
        proposal = _normalised(log_weights + share * (target - log_weights))
        move = np.exp(proposal) - weights
        if step * move @ gram @ move <= np.exp(proposal) @ (proposal - log_weights) + 1e-15:
            log_weights, step = proposal, min(1.2 * step, 1e12)
        else:
            step /= 2
    return np.exp(log_weights)


def _normalised(logits: Array) -> Array:
    shifted = logits - logits.max()
    return np.asarray(shifted - np.log(np.exp(shifted).sum()))
