"""The CRPS of mixtures, for families and shares ``[members, cells]``."""

import itertools
from contextlib import suppress
from operator import itemgetter

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.distributions.members import average
from pacsquared._core.distributions.quantiles import mixture_quantiles
from pacsquared._core.families.base import Family
from pacsquared._core.families.draws import Draws

_LEVELS = special.ndtr([-6, -5, -4, -3.2, -2.5, -1.9, -1.4, -1, -0.65, -0.3])
_LEVELS = np.concatenate([_LEVELS, [0.5], 1 - _LEVELS[::-1]])
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(8)
_STRATA = 16


def mixture_crps(family: Family, weights: Array, y: Array) -> Array:
    """Return the integral of (cdf - step at y)² for each cell.

    Normal mixtures have a closed form. Others are integrated in panels between the mixture's
    quantiles and y, to about three digits or better.
    """
    if isinstance(family, Draws):
        return family.crps(weights, y)
    with suppress(NotImplementedError):
        return _exact(family, weights, y)
    if (points := family.lattice) is not None:
        return _on_lattice(family, weights, y, points)
    knots = list(mixture_quantiles(family, weights, _LEVELS))
    split = np.ceil(y) if family.discrete else y
    if family.discrete:
        knots.append(knots[-1] + 1)
    edges = np.sort([*knots, split], axis=0)
    panel = _count_panel if family.discrete else _real_panel
    score = sum(
        panel(family, weights, low, high, low >= split) for low, high in itertools.pairwise(edges)
    )
    # Between a fractional y and the next count, the panels took the step to be still 0.
    return score + (split - y) * (1 - 2 * average(weights, family.cdf(y)))


def _exact(family: Family, weights: Array, y: Array) -> Array:
    """E|X - y| - E|X - X'| / 2, one member against those after it at a time to bound memory."""
    score = average(weights, family.distance(y))
    for k, share in enumerate(weights):
        pairs = family.map(itemgetter(slice(k, None))).distance(family.map(itemgetter(k)))
        score -= share * (average(weights[k:], pairs) - share * pairs[0] / 2)
    return score


def _on_lattice(family: Family, weights: Array, y: Array, points: Array) -> Array:
    score = np.maximum(points[0] - y, 0) + np.maximum(y - points[-1], 0)
    for low, high in itertools.pairwise(points):
        cdf, split = average(weights, family.cdf(low)), np.clip(y, low, high)
        score += (split - low) * cdf**2 + (high - split) * (1 - cdf) ** 2
    return score


def _real_panel(family: Family, weights: Array, low: Array, high: Array, step: Array) -> Array:
    half = (high - low) / 2
    heights = [(average(weights, family.cdf(low + half * (1 + x))) - step) ** 2 for x in _NODES]
    return half * average(_NODE_WEIGHTS, np.array(heights))


def _count_panel(family: Family, weights: Array, low: Array, high: Array, step: Array) -> Array:
    """Sum over the counts from low to high - 1: exactly if they are few, else by strata."""
    strata = np.clip(high - low, 1, _STRATA)
    area = np.zeros_like(low)
    for i in range(int(strata.max(initial=1))):
        start, stop = (np.round(low + (high - low) * np.minimum(j / strata, 1)) for j in (i, i + 1))
        middle = (start + stop - 1) / 2
        cdf = average(weights, family.cdf(np.floor(middle)) + family.cdf(np.ceil(middle))) / 2
        area += (stop - start) * (cdf - step) ** 2
    return area
