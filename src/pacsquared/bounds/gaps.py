"""The mixture's cross-entropy, and the Jensen bounds above it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._arrays import Array
from pacsquared.bounds.arguments import as_log_likelihoods, as_numbers, as_shares, expectation
from pacsquared.errors import InputError
from pacsquared.objectives import FirstOrder, Mixture, SecondOrder


class JensenBounds(NamedTuple):
    """Mean losses in nats a row, each at most the next.

    Attributes:
        cross_entropy: The mixture's own log loss.
        tight: The members' mean loss less the tighter variance term, V_T.
        second_order: The members' mean loss less the variance term, V.
        first_order: The members' mean loss.
    """

    cross_entropy: float
    tight: float
    second_order: float
    first_order: float


def jensen(
    log_lik: ArrayLike, weights: ArrayLike | None = None, *, row_weights: ArrayLike | None = None
) -> JensenBounds:
    """Return the cross-entropy of a mixture and its three Jensen bounds.

    Args:
        log_lik: Log-likelihoods of shape ``[members, rows]``.
        weights: The mixture's weights, ρ; equal by default.
        row_weights: Each row's probability. List every outcome of a known ν with its
            probability, and the results are exact.

    Returns:
        Four mean losses, in rising order.

    Example:
        >>> import numpy as np
        >>> from pacsquared import bounds
        >>> np.round(bounds.jensen(np.log([[0.9], [0.1]])), 2)
        array([0.69, 0.99, 1.11, 1.2 ])
    """
    matrix = as_log_likelihoods(log_lik)
    rho = as_shares("weights", weights, len(matrix))
    nu = as_shares("row_weights", row_weights, matrix.shape[1])
    objectives = Mixture(), SecondOrder(), SecondOrder(tight=False), FirstOrder()
    return JensenBounds(*(float(expectation(nu, loss(matrix, rho))) for loss in objectives))


def relative_likelihoods(log_lik: Array, log_peak: ArrayLike | None = None) -> Array:
    """Return p / m, where m is at least any member's likelihood; by default the largest here.

    Unlike the objectives', this m counts members of weight 0. A PAC-Bayes bound holds for all
    weights at once, so its loss may not depend on them.
    """
    peak = log_lik.max(axis=0)
    if log_peak is not None:
        given = as_numbers("log_peak", log_peak)
        if given.shape not in ((), peak.shape) or not (given >= peak - 1e-9).all():
            raise InputError("log_peak must be one number or one a row, above every log-likelihood")
        peak = np.maximum(peak, given)
    return np.asarray(np.exp(log_lik - np.where(peak == -np.inf, 0.0, peak)))
