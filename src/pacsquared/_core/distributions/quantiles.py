"""Quantiles of mixtures, for families and shares of shape ``[members, cells]``.

Each cell is refined until it alone is done, so its answer owes nothing to the other cells.
"""

import math
from collections.abc import Iterator
from operator import itemgetter

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.distributions.members import average
from pacsquared._core.families.base import Count, Family
from pacsquared._core.families.draws import Draws
from pacsquared._core.families.spliced import Spliced
from pacsquared._kernels import Mixtures

_MOST_STEPS = 200
_CLOSE = 0.5  # Levels this near, in normal scores, guide one another.
_SUMMED = 1e-7  # The most by which a sum of masses may differ from a family's own cdf.
_NEAR = 2e-5  # In normal scores. The step that follows squares the error.


def mixture_quantiles(family: Family, shares: Array, levels: Array) -> Array:
    """Return, as ``[levels, cells]``, the least values whose cdf reaches the levels.

    These are ``[levels]``, or ``[levels, cells]`` if each cell has its own.
    """
    if levels.ndim == 1:
        if (levels[:-1] < levels[1:]).all():
            return _rising(family, shares, levels[:, None])
        rising, order = np.unique(levels, return_inverse=True)
        return _rising(family, shares, rising[:, None])[order]
    order = np.argsort(levels, axis=0)
    found = _rising(family, shares, np.take_along_axis(levels, order, axis=0))
    return np.take_along_axis(found, np.argsort(order, axis=0), axis=0)


def _rising(family: Family, shares: Array, levels: Array) -> Array:
    if isinstance(family, Spliced):
        return family.quantiles(levels, lambda body, inner: _rising(body, shares, inner))
    family, outcome = family.latent()
    if (compiled := family._quantiles(shares, levels)) is not None:
        return outcome(compiled)
    if isinstance(family, Draws):
        found = np.array(family.quantiles(shares, levels))
    elif family.discrete:
        found = _summed(family, shares, levels)
        for own, level in zip(found, levels, strict=True):
            if (left := np.isnan(own)).any():
                some = family.map(itemgetter((slice(None), left)))
                level = level[left] if len(level) > 1 else level
                own[left] = _search_counts(some, shares[:, left], level)
    else:
        found = np.array(list(_trace(family, shares, levels)))
    return outcome(np.reshape(found, (len(levels), shares.shape[1])))


def _bracket(family: Family, level: Array) -> tuple[Array, Array]:
    """A user's family takes one level, so the bracket is that of the least and the greatest."""
    low, high = family.bracket(float(level.min(initial=1 - 1e-16)))
    if level.size > 1:
        high = family.bracket(float(level.max()))[1]
    return low.min(axis=0), high.max(axis=0)


def _summed(family: Family, shares: Array, levels: Array) -> Array:
    """Add up masses from 0. Gives NaN where that would take long, or rounding could decide."""
    levels = np.broadcast_to(levels, (len(levels), shares.shape[1]))
    if not isinstance(family, Count) or (recursion := family._recursion()) is None:
        return np.full(levels.shape, np.nan)
    zeros = shares * family.mass(np.zeros(1))
    levels = np.where(((zeros > 1e-280) | (shares < _SUMMED / 1e3)).all(axis=0), levels, np.nan)
    mixtures = Mixtures(*recursion, zeros)
    low, high = mixtures.counts(levels - _SUMMED), mixtures.counts(levels + _SUMMED)
    return np.where(low == high, low, np.nan)


def _search_counts(family: Family, shares: Array, level: Array) -> Array:
    low, high = _bracket(family, level)
    # So that rounding cannot push quantile(cdf(k)) past k.
    reach = np.broadcast_to(level * (1 - 1e-13), low.shape)
    while (cells := np.flatnonzero(high - low > 1e-15 * high)).size:
        middle = np.floor((low[cells] + high[cells]) / 2)
        enough = (
            average(shares[:, cells], family.map(lambda p: p[:, cells]).cdf(middle)) >= reach[cells]
        )
        high[cells[enough]] = middle[enough]
        low[cells[~enough]] = middle[~enough] + 1
    return high


def _trace(family: Family, shares: Array, levels: Array) -> Iterator[Array]:
    """Follow the quantile through rising levels, each search starting where the last ones point."""
    if not levels.size:
        yield from np.zeros((len(levels), 0))
        return
    low, high = _bracket(family, levels)
    centre = average(shares, means := family.mean())
    sd = np.sqrt(average(shares, family.variance() + (means - centre) ** 2))
    last, t, slope, bend = np.full(1, -np.inf), centre, centre, np.zeros(1)
    for level in levels:
        score = special.ndtri(level)
        gap, before = score - last, slope
        with np.errstate(all="ignore"):
            guided = (gap < _CLOSE) & np.isfinite(slope + bend)
            guess = np.where(guided, t + gap * (slope + gap * bend / 2), centre + sd * score)
            guess = np.clip(np.where(np.isfinite(guess), guess, (low + high) / 2), low, high)
            t, slope = _search_reals(family, shares, score, guess, low, high)
            bend = np.where(gap < _CLOSE, (slope - before) / gap, 0.0)
        last, low = score, t
        yield t


def _search_reals(
    family: Family, shares: Array, score: Array, t: Array, low: Array, high: Array
) -> tuple[Array, Array]:
    """Newton's method on the normal score of the cdf, which is nearly a straight line.

    A step that leaves the bracket, or fails to halve the last, gives way to bisection. Returns the
    quantiles, and their slopes in that score.
    """
    score, going = np.broadcast_to(score, t.shape), high > low
    found, cells = np.clip(t, low, high), np.arange(len(t))
    slopes, last = np.full((2, len(t)), np.inf)
    for _ in range(_MOST_STEPS):
        if not going.any():
            break
        if not going.all():
            family, shares = family.map(lambda p, keep=going: p[:, keep]), shares[:, going]  # type: ignore[misc]
            t, low, high, cells, last, score = (
                each[going] for each in (t, low, high, cells, last, score)
            )
        tail, density = (average(shares, each) for each in family._tail_and_density(t, score > 0))
        reached = special.ndtri(np.clip(tail, 0, 1)) * np.where(score > 0, -1, 1)
        miss = reached - score
        slopes[cells] = slope = np.exp(-(reached**2) / 2) / (math.sqrt(2 * math.pi) * density)
        step = miss * slope
        low, high = np.where(miss < 0, t, low), np.where(miss < 0, high, t)
        sound = (low <= t - step) & (t - step <= high) & (np.abs(step) <= last / 2)
        going = ~(sound & (np.abs(miss) < _NEAR)) & (high - low > 4e-16 * np.abs(t))
        last = np.where(sound, np.abs(step), high - low)
        found[cells] = t = np.where(sound, t - step, (low + high) / 2)
    return found, slopes
