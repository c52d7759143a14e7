"""The ways to weight models, each a function of one ``[models, rows]`` matrix."""

from collections.abc import Callable

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.validation.stacking import stack
from pacsquared.bounds import best_weights
from pacsquared.bounds.kl import kl_minimiser, tandem_loss

Method = Callable[[Array], Array]

_RULED_OUT = 1e4
"""How far below the best model's a log-likelihood of -inf counts, so that some model is left."""


def log_likelihood_methods() -> dict[str, Method]:
    """Methods that take log-likelihoods."""

    def of_order(order: int) -> Method:
        def weights(log_lik: Array) -> Array:
            floor = log_lik.max(axis=0) - _RULED_OUT
            return best_weights(np.where(np.isinf(log_lik), floor, log_lik), order=order)

        return weights

    return {
        "averaging": of_order(1),
        "second-order": of_order(2),
        "stacking": stack,
        "equal": _equal,
    }


def vote_methods(confidence: float) -> dict[str, Method]:
    """Methods that take where each model is wrong."""

    def tandem(errors: Array) -> Array:
        return kl_minimiser(tandem_loss(errors), errors.shape[1], 2, (0, 1), confidence)

    def single(errors: Array) -> Array:
        return np.asarray(np.arange(len(errors)) == errors.sum(axis=1).argmin(), float)

    return {"single": single, "tandem": tandem, "equal": _equal}


def winners(votes: Array, weights: Array, classes: int) -> Array:
    """Return each row's class of most weight, from class numbers ``[models, rows]``."""
    tally = np.zeros((votes.shape[1], classes))
    for weight, choices in zip(weights, votes, strict=True):
        tally[np.arange(len(choices)), choices] += weight
    return np.asarray(tally.argmax(axis=1))


def _equal(matrix: Array) -> Array:
    return np.full(len(matrix), 1 / len(matrix))
