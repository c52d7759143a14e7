"""The CRPS of mixtures, for families and shares ``[members, cells]``."""

import itertools
from contextlib import suppress
from functools import partial
from operator import itemgetter

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.distributions.members import average
from pacsquared._core.distributions.quantiles import mixture_quantiles
from pacsquared._core.families.base import Count, Family
from pacsquared._core.families.draws import Draws
from pacsquared._kernels import products

_LEVELS = special.ndtr([-6, -5, -4, -3.2, -2.5, -1.9, -1.4, -1, -0.65, -0.3])
_LEVELS = np.concatenate([_LEVELS, [0.5], 1 - _LEVELS[::-1]])
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(8)
_STRATA = 16

# The grid of a density is even for about _BEND sds from its middle, and reaches 30 sds.
_GRIDS, _BEND, _REACH = (56, 128), 3.0, 9.0
_TOLERANCE = 3e-4  # Of the grid's checks. The score is then right to more digits than that.
_MOST_COUNTS, _LEAST_TAIL = 100, 1e-5
_MOST_PAIRED = 256  # Members, such as a posterior's draws. The closed form takes every pair.


def mixture_crps(family: Family, weights: Array, y: Array) -> Array:
    """Return the integral of (cdf - step at y)² for each cell.

    Few normals have a closed form. Others are integrated, to about three digits or better:
    from densities or masses, which are cheap, and where those do not settle from the cdf.
    """
    if isinstance(family, Draws):
        return family.crps(weights, y)
    if len(weights) <= _MOST_PAIRED:
        with suppress(NotImplementedError):
            return _exact(family, weights, y)
    if (points := family.lattice) is not None:
        return _on_lattice(family, weights, y, points)
    quick = [_from_masses] * isinstance(family, Count)
    if not family.discrete and family.latent()[0] is family:  # A linked normal has a cheap cdf.
        quick = [partial(_from_densities, nodes=nodes) for nodes in _GRIDS]
    score = np.full(len(y), np.nan)
    for way in (*quick, _in_panels):
        if (left := np.isnan(score)).any():
            score[left] = way(family.map(lambda p: p[:, left]), weights[:, left], y[left])
    return score


@np.errstate(all="ignore")
def _from_densities(family: Family, weights: Array, y: Array, nodes: int) -> Array:
    """E|X - y| - E|X - X'| / 2 by sinc quadrature (Stenger, 1993), or NaN where that is unsure.

    An amount's grid is one of its logarithm, and whatever mass the grid misses lies at 0.
    """
    means = family.mean()
    mean = average(weights, means)
    variance = average(weights, family.variance() + (means - mean) ** 2)
    amount = family.positive or average(weights, family.cdf(np.full(1, -1e-300))) == 0
    positive = 1 - average(weights, family.mass(np.zeros(1)))
    relative = np.sqrt(np.log(positive * (1 + variance / mean**2)))
    middle = np.where(amount, np.log(mean / positive) - relative**2 / 2, mean)
    unit = _BEND * np.where(amount, relative, np.sqrt(variance))
    grid, step = np.linspace(-_REACH / _BEND, _REACH / _BEND, nodes, retstep=True)
    t = middle + unit * np.sinh(grid)[:, None]
    x = np.where(amount, np.exp(t), t)
    masses = step * unit * np.cosh(grid)[:, None] * np.where(amount, x, 1)
    masses *= family._pooled(weights, x, cumulative=False)

    def beyond(point: Array) -> Array:
        """Each node's share in an integral from this point of the grid upward."""
        return 0.5 + special.sici(np.pi * (grid[:, None] - point) / step)[0] / np.pi

    origin, ones = np.where(amount, 0, mean), np.ones(nodes)
    sf = products(beyond(grid).T, masses)
    spread = average(ones, masses * (x - origin) * (1 - 2 * sf))
    inside = np.where(amount, np.maximum(y, 0), y)
    place = np.arcsinh((np.where(amount, np.log(inside), y) - middle) / unit)
    distance = 2 * inside - y - mean + 2 * average(ones, beyond(place) * masses * (x - inside))
    # Too coarse a grid shows in its odd and even nodes' disagreeing; too short a one in the mean.
    signs, moments = (-1.0) ** np.arange(nodes), masses * (x - mean) / spread
    missed = 1 - average(ones, masses)
    short = average(ones, moments) + missed * (origin - mean) / spread
    doubts = [
        np.where(amount, 0, average(signs, masses)),
        average(signs, masses * (x - origin)) / spread,
        short,
        np.where(amount, 0, missed),
    ]
    return np.where(np.abs(doubts).max(axis=0) < _TOLERANCE, distance - spread, np.nan)


def _from_masses(family: Family, weights: Array, y: Array) -> Array:
    """Sum over the counts from 0, or give NaN where they are many."""
    score, cdf = np.maximum(-y, 0), np.zeros(len(y))
    few = average(weights, family.mean()) < _MOST_COUNTS / 4
    for count in range(_MOST_COUNTS):
        if not (cells := np.flatnonzero(few & (cdf < 1 - _LEAST_TAIL))).size:
            break
        masses = family.map(lambda p: p[:, cells]).mass(np.full(1, float(count)))
        cdf[cells] += average(weights[:, cells], masses)
        below, own = np.clip(y[cells] - count, 0, 1), cdf[cells]
        rest = np.maximum(y[cells] - count - 1, 0) * (own >= 1 - _LEAST_TAIL)
        score[cells] += below * own**2 + (1 - below) * (1 - own) ** 2 + rest
    return np.where(cdf >= 1 - _LEAST_TAIL, score, np.nan)


def _in_panels(family: Family, weights: Array, y: Array) -> Array:
    """Integrate between the mixture's quantiles and y."""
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
    cdfs = family._pooled(weights, np.repeat(points[:-1, None], len(y), axis=1), cumulative=True)
    for (low, high), cdf in zip(itertools.pairwise(points), cdfs, strict=True):
        split = np.clip(y, low, high)
        score += (split - low) * cdf**2 + (high - split) * (1 - cdf) ** 2
    return score


def _real_panel(family: Family, weights: Array, low: Array, high: Array, step: Array) -> Array:
    half = (high - low) / 2
    cdfs = family._pooled(weights, low + half * (1 + _NODES[:, None]), cumulative=True)
    return half * average(_NODE_WEIGHTS, (cdfs - step) ** 2)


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
