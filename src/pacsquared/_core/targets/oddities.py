"""The few outcomes of a target that are unlike all others, and must not decide what kind it is."""

import math
import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.likelihoods.scaling import is_wild, skewness
from pacsquared._core.privacy import rough_range
from pacsquared._core.targets.sample import SKEWED, piles_of

_ROWS_TO_A_STRAY, _LEAST_ROWS = 200, 50
_ROWS_TO_A_FAR_ONE = 50
_ABSURD = 1000  # Times the total of all other amounts.
_CODE = re.compile(r"-?9{3,}(\.9+)?")


def few(rows: int) -> int:
    """How many of so many rows can be exceptions to what all others show."""
    return max(1, rows // _ROWS_TO_A_STRAY) * (rows >= _LEAST_ROWS)


@dataclass(frozen=True, eq=False)
class Oddities:
    """Outcomes that are far beyond all others, or just beyond a bound that all others keep.

    Attributes:
        low, high: The ordinary outcomes lie between these.
        dropped: Marks the far outcomes that are taken for slips. The others are rare, but real.
        amounts: Whether the ordinary ones are at least 0 and skewed, so that huge ones are natural.
    """

    low: float
    high: float
    dropped: Array
    amounts: bool

    @classmethod
    def find(cls, y: Array, exact: Array, outliers: str, strays: bool = True) -> Self:
        """Look at one target. ``strays`` is whether to look beyond bounds too."""
        far = is_wild(y, _ROWS_TO_A_FAR_ONE)
        rest, low, high = y[~far], -math.inf, math.inf
        if strays and (most := few(len(y))):
            piles = piles_of(y[~far & exact])
            skewed = (rest > 0).any() and skewness(rest[rest >= 0]) > SKEWED
            floors = piles[:1] + [0.0] * bool(skewed)
            low = max((x for x in floors if 0 < np.sum(rest < x) <= most), default=low)
            high = min((x for x in piles[-1:] if 0 < np.sum(rest > x) <= most), default=high)
        if not np.ptp(
            ordinary := rest[(rest >= low) & (rest <= high)]
        ):  # Then they are the target.
            return cls.none(len(y))
        least, top = map(float, rough_range(ordinary))
        low = least if low == -math.inf and (y[far] < least).any() else low
        high = top if high == math.inf and (y[far] > top).any() else high
        amounts = bool(ordinary.min() >= 0 and skewness(ordinary) > SKEWED)
        slips = np.full(len(y), outliers == "drop")
        if outliers == "auto":
            natural = (y > 0) & (y < _ABSURD * ordinary.sum()) if amounts else far.sum() > 1
            slips = ~np.broadcast_to(natural, y.shape)
            slips[far] |= np.array([bool(_CODE.fullmatch(f"{x:.15g}")) for x in y[far]], bool)
        return cls(low, high, far & slips & ((y < low) | (y > high)), amounts)

    @classmethod
    def none(cls, rows: int) -> Self:
        return cls(-math.inf, math.inf, np.zeros(rows, bool), False)

    def mark(self, y: Array) -> Array:
        return (y < self.low) | (y > self.high)
