"""Quantiles of mixtures, for families and shares of shape ``[members, cells]``.

Each cell is refined until it alone is done, so its answer owes nothing to the other cells.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.distributions.members import average
from pacsquared._core.families.base import Family
from pacsquared._core.families.draws import Draws

_LEAST_POSITIVE = 1e-300
_MOST_STEPS = 200
_CLOSE = 0.5  # Levels this near, in normal scores, guide one another.
_NEAR = 2e-5  # In normal scores. The step that follows squares the error.


def mixture_quantiles(family: Family, shares: Array, levels: Array) -> Array:
    """Return, as ``[levels, cells]``, the least values whose cdf reaches the levels."""
    family, outcome = family.latent()
    rising, order = np.unique(levels, return_inverse=True)
    if isinstance(family, Draws):
        found = family.quantiles(shares, rising)
    elif family.discrete:
        found = [_search_counts(family, shares, level) for level in rising.tolist()]
    else:
        found = list(_trace(family, shares, rising.tolist()))
    return outcome(np.reshape(found, (len(rising), shares.shape[1])))[order]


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


def _trace(family: Family, shares: Array, levels: list[float]) -> Iterator[Array]:
    """Follow the quantile through rising levels, each search starting where the last ones point.

    A positive outcome is sought by its logarithm.
    """
    if not levels:
        return
    low, high = family.bracket(levels[0])[0].min(axis=0), family.bracket(levels[-1])[1].max(axis=0)
    means, zeros = family.mean(), np.zeros(shares.shape[1])
    centre = average(shares, means)
    if family.positive:
        zeros = average(shares, family.mass(np.zeros(1)))
        low, high = np.log(np.maximum(low, _LEAST_POSITIVE)), np.log(high)
        centre, sd = np.log(centre), np.ones(1)
    else:
        sd = np.sqrt(average(shares, family.variance() + (means - centre) ** 2))
    bend: Array | float
    last, t, slope, bend = -np.inf, centre, centre, 0.0
    for level in levels:
        score = float(special.ndtri(level))
        gap, guess, before = score - last, centre + sd * score, slope
        with np.errstate(all="ignore"):
            if gap < _CLOSE:
                guess = np.where(
                    np.isfinite(slope + bend), t + gap * (slope + gap * bend / 2), guess
                )
            t, slope = _search_reals(
                family,
                shares,
                level,
                np.clip(np.where(np.isfinite(guess), guess, (low + high) / 2), low, high),
                low,
                np.where(zeros >= level, low, high),
            )
            bend = (slope - before) / gap if gap < _CLOSE else 0.0
        last, low = score, t
        yield np.where(zeros >= level, 0.0, np.exp(t)) if family.positive else t


def _search_reals(
    family: Family, shares: Array, level: float, t: Array, low: Array, high: Array
) -> tuple[Array, Array]:
    """Newton's method on the normal score of the cdf, which is nearly a straight line.

    A step that leaves the bracket, or fails to halve the last, gives way to bisection. Returns the
    quantiles, and their slopes in that score.
    """
    score, going = special.ndtri(level), high > low
    found, cells = np.clip(t, low, high), np.arange(len(t))
    slopes, last = np.full((2, len(t)), np.inf)
    for _ in range(_MOST_STEPS):
        if not going.any():
            break
        if not going.all():
            family, shares = family.map(lambda p, keep=going: p[:, keep]), shares[:, going]  # type: ignore[misc]
            t, low, high, cells, last = (each[going] for each in (t, low, high, cells, last))
        y = np.exp(t) if family.positive else t
        tail, density = (average(shares, each) for each in family._tail_and_density(y, level > 0.5))
        density = density * y if family.positive else density
        reached = special.ndtri(np.clip(tail, 0, 1)) * (1 if level <= 0.5 else -1)
        miss = reached - score
        slopes[cells] = slope = np.exp(-(reached**2) / 2) / (math.sqrt(2 * math.pi) * density)
        step = miss * slope
        low, high = np.where(miss < 0, t, low), np.where(miss < 0, high, t)
        sound = (low <= t - step) & (t - step <= high) & (np.abs(step) <= last / 2)
        going = ~(sound & (np.abs(miss) < _NEAR)) & (high - low > 4e-16 * np.abs(t))
        last = np.where(sound, np.abs(step), high - low)
        found[cells] = t = np.where(sound, t - step, (low + high) / 2)
    return found, slopes
