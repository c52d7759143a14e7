"""Checks of the arrays and levels that the bounds take."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._arrays import Array
from pacsquared.errors import InputError


def as_numbers(name: str, values: Any) -> Array:
    """Return a float64 array of any shape."""
    try:
        if not np.iscomplexobj(values):
            return np.asarray(values, dtype=float)
    except (OverflowError, RuntimeError, TypeError, ValueError):
        pass
    raise InputError(
        f"{name} must be real numbers in a list or a NumPy array, with rows of equal length; "
        f"this {type(values).__name__} is not"
    )


def as_number(name: str, value: Any) -> float:
    """Return one number, which may come as an array without axes."""
    given = as_numbers(name, value)
    if given.shape or value is None or isinstance(value, str):
        raise InputError(f"{name} must be one number, not {value!r:.60}")
    return float(given)


def as_log_likelihoods(log_lik: ArrayLike) -> Array:
    """Return a float64 ``[members, rows]`` matrix, in which -inf is the only special value."""
    try:
        matrix = as_numbers("log-likelihoods", log_lik)
    except InputError:
        raise InputError("log-likelihoods must be numbers, as many for every member") from None
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"log-likelihoods must have shape [members, rows], not {matrix.shape}")
    if not (usable := matrix < np.inf).all():
        member, row = np.argwhere(~usable)[0]
        raise InputError(
            f"member {member} gives row {row} a log-likelihood of {matrix[member, row]}; "
            "correct it, or remove the row"
        )
    return matrix


def as_shares(name: str, shares: ArrayLike | None, count: int) -> Array:
    """Return ``count`` shares that sum to 1; equal ones for None."""
    given = np.ones(count) if shares is None else as_numbers(name, shares)
    if given.shape != (count,) or not ((given >= 0).all() and 0 < given.sum() < np.inf):
        raise InputError(f"{name} must be {count} finite numbers, not negative and not all 0")
    return np.asarray(given / given.sum())


def check_fraction(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{name} must lie strictly between 0 and 1, not {value!r}")


def expectation(shares: Array, values: Array) -> Any:
    """Average over the first axis, ignoring whatever an entry of share 0 holds."""
    return shares[shares > 0] @ values[shares > 0]
