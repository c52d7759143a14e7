"""What every predictive mixture does with its members: weigh them and pick among them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from pacsquared._arrays import Array
from pacsquared._checks import check_count
from pacsquared.errors import InputError


def member_weights(weights: ArrayLike | None, members: int) -> Array:
    """Return checked weights that sum to 1."""
    given = np.ones(members) if weights is None else np.asarray(weights, dtype=float)
    if given.shape != (members,) or not (
        np.isfinite(given).all() and (given >= 0).all() and given.sum() > 0
    ):
        raise InputError(f"expected {members} finite member weights, not negative and not all 0")
    return given / given.sum()


def average(weights: Array, values: Array) -> Array:
    """Average over the first axis, adding in an order that the other axes cannot change."""
    result = weights[0] * values[0]
    for weight, value in zip(weights[1:], values[1:], strict=True):
        result += weight * value
    return result


def log_average(weights: Array, log_values: Array) -> Array:
    """Return ``log(average(weights, exp(log_values)))`` without overflow."""
    return special.logsumexp(log_values.T + np.log(weights), axis=-1).T


def pick(weights: Array, draws: int, rows: int, rng: np.random.Generator) -> Array:
    """Pick a member for each draw of each row.

    Sharing one member between rows would treat a mixing distribution as a belief about
    parameters, and make totals over rows far too uncertain.
    """
    check_count("the number of draws", draws)
    return rng.choice(len(weights), size=(draws, rows), p=weights)


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"a level must lie strictly between 0 and 1, such as 0.9, not {level}")
