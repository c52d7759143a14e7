"""Quantiles of mixtures, for families and shares of shape ``[members, cells]``.

Each cell is refined until it alone is done, so its answer owes nothing to the other cells.
"""

import math

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._predictive.family import Family
from pacsquared._predictive.members import average

_LEAST_POSITIVE = 1e-300
_MOST_STEPS = 200
_NEAR = 3e-6  # In normal scores. The step that follows squares the error.


def mixture_quantiles(family: Family, shares: Array, levels: Array) -> Array:
    """Return, as ``[levels, cells]``, the least values whose cdf reaches the levels."""
    family, outcome = family.latent()
    search = _search_counts if family.discrete else _search_reals
    found = [search(family, shares, level) for level in levels.tolist()]
    return outcome(np.reshape(found, (len(levels), shares.shape[1])))


def _search_counts(family: Family, shares: Array, level: float) -> Array:
    lows, highs = family.bracket(level)
    low, high = lows.min(axis=0), highs.max(axis=0)
    reach = level * (1 - 1e-13)  # So that rounding cannot push quantile(cdf(k)) past k.
    while (cells := np.flatnonzero(high - low > 1e-15 * high)).size:
        middle = np.floor((low[cells] + high[cells]) / 2)
        enough = average(shares[:, cells], family.map(lambda p: p[:, cells]).cdf(middle)) >= reach
        high[cells[enough]] = middle[enough]
        low[cells[~enough]] = middle[~enough] + 1
    return high


def _search_reals(family: Family, shares: Array, level: float) -> Array:
    """Newton's method on the normal score of the cdf, which is nearly a straight line.

    A step that leaves the bracket, or fails to halve the last, gives way to bisection. A positive
    outcome is sought by its logarithm.
    """
    lows, highs = family.bracket(level)
    low, high, score = lows.min(axis=0), highs.max(axis=0), special.ndtri(level)
    if family.positive:
        at_zero = average(shares, family.mass(np.zeros(1))) >= level
        low = np.log(np.maximum(low, _LEAST_POSITIVE))
        high = np.where(at_zero, low, np.log(high))
        t = np.clip(np.log(average(shares, family.mean())) + score, low, high)
    else:
        means = family.mean()
        mean = average(shares, means)
        sd = np.sqrt(average(shares, family.variance() + (means - mean) ** 2))
        t = np.clip(mean + sd * score, low, high)
    found, cells, last = t.copy(), np.arange(len(t)), np.full(len(t), np.inf)
    going = high > low
    for _ in range(_MOST_STEPS):
        if not going.any():
            break
        if not going.all():
            family, shares = family.map(lambda p, keep=going: p[:, keep]), shares[:, going]  # type: ignore[misc]
            t, low, high, cells, last = (each[going] for each in (t, low, high, cells, last))
        y = np.exp(t) if family.positive else t
        with np.errstate(all="ignore"):
            tail = average(shares, family.cdf(y) if level <= 0.5 else family.sf(y))
            density = average(shares, family.density(y)) * (y if family.positive else 1)
            reached = special.ndtri(np.clip(tail, 0, 1)) * (1 if level <= 0.5 else -1)
            miss = reached - score
            step = miss * np.exp(-(reached**2) / 2) / (math.sqrt(2 * math.pi) * density)
        low, high = np.where(miss < 0, t, low), np.where(miss < 0, high, t)
        sound = (low <= t - step) & (t - step <= high) & (np.abs(step) <= last / 2)
        going = ~(sound & (np.abs(miss) < _NEAR)) & (high - low > 4e-16 * np.abs(t))
        last = np.where(sound, np.abs(step), high - low)
        found[cells] = t = np.where(sound, t - step, (low + high) / 2)
    return np.where(at_zero, 0.0, np.exp(found)) if family.positive else found
