"""What every predictive mixture does with its members: weigh them and pick among them."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._arrays import Array, aligned
from pacsquared._arrays import average as average
from pacsquared._checks import check_count
from pacsquared.errors import InputError

_FEW_EDGES = 64  # Up to so many, comparing with each is quicker than a search in each row.


def member_weights(weights: ArrayLike | None, members: int, rows: int | None = None) -> Array:
    """Return checked weights that sum to 1. Given ``rows``, each row may have its own."""
    given = np.ones(members) if weights is None else as_numbers("the weights", weights)
    if given.shape not in ((members,), (members, rows)) or not (
        np.isfinite(given).all() and (given >= 0).all() and (given.sum(axis=0) > 0).all()
    ):
        raise InputError(f"expected {members} finite member weights, not negative and not all 0")
    return given / given.sum(axis=0)


def log_average(weights: Array, log_values: Array) -> Array:
    """Return ``log(average(weights, exp(log_values)))`` without overflow."""
    with np.errstate(divide="ignore"):
        terms = log_values + np.log(aligned(weights, log_values))
        peak = np.where(np.isfinite(peak := terms.max(axis=0)), peak, 0)
        return peak + np.log(average(np.ones(1), np.exp(terms - peak)))


def pick(shares: Array, uniform: Array) -> Array:
    """Turn uniform numbers ``[draws, rows]`` into picks by the shares ``[members, rows]``."""
    if shares.size == len(shares):
        return np.searchsorted(np.cumsum(shares)[:-1], uniform, side="right")
    edges, picked = np.cumsum(shares, axis=0)[:-1], np.zeros(uniform.shape, np.intp)
    if len(edges) > _FEW_EDGES:
        for row, own in enumerate(edges.T):
            picked[:, row] = np.searchsorted(own, uniform[:, row], side="right")
        return picked
    for edge in edges:
        picked += uniform >= edge
    return picked


def as_numbers(name: str, values: Any) -> Array:
    if hasattr(values, "detach"):  # A PyTorch tensor, which may be on any device.
        values = values.detach().cpu().double()
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number or a list of numbers") from None


def as_records(columns: dict[str, Array]) -> list[dict[str, Any]]:
    """JSON has no infinity, and of labels only texts, numbers and truth values."""

    def plain(x: Any) -> Any:
        if isinstance(x, float):
            return x if math.isfinite(x) else None
        return x if isinstance(x, str | int) else str(x)

    rows = zip(*(map(plain, column.tolist()) for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def as_levels(level: Any) -> Array:
    levels = as_numbers("a level", level)
    for each in levels.flat:
        check_level(each)
    return levels


def as_rows(key: Any, rows: int) -> Array:
    """Return the rows that a position, a slice, a mask or a list of positions picks."""
    picked: Array | None
    try:
        picked = np.arange(rows)[key if isinstance(key, slice) else np.asarray(key)]
    except IndexError:
        if isinstance(key, Integral):
            raise
        picked = np.arange(0) if np.shape(key) == (0,) else None
    if picked is None or np.ndim(picked) > 1:
        raise InputError(f"pick among {rows} rows by a position, a slice, a list or a mask")
    return np.atleast_1d(picked)


def generator(draws: int, seed: Any) -> np.random.Generator:
    check_count("the number of draws", draws)
    if not isinstance(seed, np.random.Generator | None):
        check_count("the seed", seed, least=0)
    return np.random.default_rng(seed)


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"a level must lie strictly between 0 and 1, such as 0.9, not {level}")
