"""Totals over stretches of time, which show what is lost by taking rows as independent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from pacsquared._analysis.evaluation.claims import Claims
from pacsquared._arrays import Array

# Days since 1970, which began on a Thursday, as a number for each period.
_PERIODS: dict[str, Callable[[Array], Array]] = {
    "hour": lambda days: np.floor(days * 24 + 1e-6),
    "day": np.floor,
    "week": lambda days: np.floor((days + 3) / 7),
    "month": lambda days: np.floor(days).astype("M8[D]").astype("M8[M]").astype(float),
    "year": lambda days: np.floor(days).astype("M8[D]").astype("M8[Y]").astype(float),
}
_PARTS = (100, 30, 10)
_LEAST_STRETCHES, _LEAST_ROWS, _UNITS = 5, 5, 20
_LEEWAY = 0.1  # A total's range takes it as normal, so it may miss this much more often.


@dataclass(frozen=True)
class Stretches:
    """How the totals over stretches of one length compare with their predicted ranges.

    Attributes:
        length: Such as "week".
        count: How many stretches there are.
        held: How many totals lie within their range, were rows independent.
        miss: The root mean square of the totals' errors, in predicted standard deviations.
        p_value: The chance of so few being held.
    """

    length: str
    count: int
    held: int
    miss: float
    p_value: float


def totals_over_time(claims: Claims, times: Array, dates: bool, level: float) -> list[Stretches]:
    claim, weights, known = claims.each[0], claims.weights, ~np.isnan(times)
    times, gaps = times[known], (weights * (claim.observed - claim.predicted))[known]
    if not known.any():
        return []
    if dates:
        periods = {length: period(times) for length, period in _PERIODS.items()}
    else:
        periods = {f"1/{parts} of the rows": runs(times, parts) for parts in _PARTS}
    found, last = [], 0
    for length, period in periods.items():
        which = np.unique(period, return_inverse=True)[1]
        count = int(which.max()) + 1
        if count == last or not _LEAST_STRETCHES <= count <= len(times) / _LEAST_ROWS:
            continue
        sd = np.sqrt(np.bincount(which, (weights**2 * claim.variance)[known]))
        misses = np.abs(np.bincount(which, gaps)) / np.maximum(sd, 1e-100)
        held = int(np.sum(misses <= special.ndtri((1 + level) / 2)))
        p_value = float(special.bdtr(held, count, max(level - _LEEWAY, 0)))
        found.append(Stretches(length, count, held, float(np.sqrt(np.mean(misses**2))), p_value))
        last = count
    return found


def runs(times: Array, parts: int = _UNITS) -> Array:
    """Number runs of about equally many rows, in which equal times stay together."""
    return np.searchsorted(np.sort(times), times) * parts // len(times)
