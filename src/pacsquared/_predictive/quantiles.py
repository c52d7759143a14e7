"""Quantiles of mixtures, for families of shape ``[members, cells]``."""

import numpy as np

from pacsquared._arrays import Array
from pacsquared._predictive.family import Family
from pacsquared._predictive.members import average


def mixture_quantile(family: Family, weights: Array, level: float) -> Array:
    """Return for each cell the least value whose cdf reaches ``level``.

    It lies between the members' own quantiles. Each cell narrows its bracket until it alone
    is done, so its answer owes nothing to the other cells.
    """
    lows, highs = family.bracket(level)
    low, high = lows.min(axis=0), highs.max(axis=0)
    search = _search_counts if family.discrete else _search_reals
    return search(family, weights, level, low, high)


def _cdf(family: Family, weights: Array, cells: Array, y: Array) -> Array:
    return average(weights, family.map(lambda p: p[:, cells]).cdf(y))


def _search_counts(family: Family, weights: Array, level: float, low: Array, high: Array) -> Array:
    reach = level * (1 - 1e-13)  # So that rounding cannot push quantile(cdf(k)) past k.
    while (cells := np.flatnonzero(high - low > 1e-15 * high)).size:
        middle = np.floor((low[cells] + high[cells]) / 2)
        enough = _cdf(family, weights, cells, middle) >= reach
        high[cells[enough]] = middle[enough]
        low[cells[~enough]] = middle[~enough] + 1
    return high


def _search_reals(family: Family, weights: Array, level: float, low: Array, high: Array) -> Array:
    from scipy.optimize.elementwise import find_root  # Slow to import.

    found = find_root(
        lambda y, cells: _cdf(family, weights, cells.astype(int), y) - level,
        (low, high),
        args=(np.arange(len(low)),),
        tolerances={"fatol": 1e-12 * min(level, 1 - level)},
    )
    # Where members agree to rounding, the bracket holds no change of sign and either end will do.
    return np.where(found.status == -1, (low + high) / 2, found.x)
