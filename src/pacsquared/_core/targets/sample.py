"""One target's training outcomes, and what their values say: bounds, piles, steps and tail."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.likelihoods.scaling import resolution, skewness
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.privacy import FEWEST_ROWS

SKEWED = 0.75
_PILE_SHARE = 0.05
_STANDS_OUT = 4  # Times the rows of the values that are one rounding step away.
_FEW_VALUES = 12
_MOST_CELLS, _MOST_CENSORED_CELLS, _ROWS_TO_A_CELL = 40, 150, 4


@dataclass(frozen=True, eq=False)
class Sample:
    """What a ``Target`` is fitted to.

    Attributes:
        outcomes: The training rows', of one target.
        log_exposure: The logarithm of each row's exposure; 0 without one.
        exposed: Whether there is one.
        declared: The bounds that the user gave, with infinite ends where they gave none.
        low, high: The bounds, declared or found.
        piles: The values between them that many outcomes take exactly.
        step: The gap between outcomes, if they are a few whole numbers; or else 0.
        whole: Whether all are whole numbers.
        skewed: Whether they are at least 0, with a long upper tail.
        phrases: What was found, in words.
    """

    outcomes: Outcomes
    log_exposure: Array
    exposed: bool = False
    declared: tuple[float, float] = (-math.inf, math.inf)
    low: float = -math.inf
    high: float = math.inf
    piles: tuple[float, ...] = ()
    step: float = 0.0
    whole: bool = False
    skewed: bool = False
    phrases: tuple[str, ...] = ()

    def examined(self, bounds: Any) -> Self:
        """Look at the values. ``bounds`` is "auto" to find bounds too, or None for none."""
        outcomes, (low, high) = self.outcomes, self.declared
        y, censored = outcomes.y[:, 0], outcomes.ends is not None
        exact = y[outcomes.exact]
        whole = bool(len(exact) and np.all(exact == np.round(exact)) and np.abs(y).max() < 2**53)
        step = _step(exact, y) if whole and bounds is not None else 0.0
        if bounds == "auto":
            low, high = _floor(exact, y, censored and not step), high if censored else _ceiling(y)
        piles = [] if step or bounds is None else [x for x in piles_of(exact) if low < x < high]
        skewed = bool(y.min() >= 0) and (censored or float(skewness(y)) > SKEWED)
        shares = {value: np.sum(exact == value) / len(y) for value in (low, *piles, high)}
        phrases = [
            f"{1 - len(exact) / len(y):.0%} censored" * censored,
            "whole numbers" * whole,
            f"at least {low:g}" * (low > -math.inf),
            f"at most {high:g}" * (high < math.inf),
            *(f"{share:.0%} exactly {x:g}" for x, share in shares.items() if share >= 0.01),
            "a long upper tail" * (skewed and not censored),
        ]
        return replace(
            self,
            low=low,
            high=high,
            piles=tuple(piles),
            step=step,
            whole=whole,
            skewed=skewed and (bounds == "auto" or self.declared[0] >= 0),
            phrases=tuple(filter(None, phrases)),
        )


def piles_of(y: Array) -> list[float]:
    """Return the values that many outcomes take, unless rounding alone explains it."""
    values, counts = np.unique(y, return_counts=True)
    many = counts >= max(_PILE_SHARE * len(y), FEWEST_ROWS)
    if len(values) <= _FEW_VALUES or not many.any():
        return list(map(float, values[many]))
    close = np.diff(values) < 1.5 * resolution(y)
    beside = np.maximum(np.r_[0, counts[:-1] * close], np.r_[counts[1:] * close, 0])
    return list(map(float, values[many & (counts > _STANDS_OUT * beside)]))


def _piles_at(exact: Array, end: float) -> bool:
    return bool(np.sum(exact == end) >= max(_PILE_SHARE * len(exact), FEWEST_ROWS))


def _floor(exact: Array, y: Array, times: bool) -> float:
    """A pile at the least value; or 0, if values come near it and never pass."""
    least = float(y.min())
    if _piles_at(exact, least) and not (times and 0 < least < y.std()):
        return least
    return 0.0 if 0 <= least < y.std() else -math.inf


def _ceiling(y: Array) -> float:
    """A pile at the greatest value; or 1 or 100, if shares come very near it."""
    if _piles_at(y, most := float(y.max())):
        return most
    near = (end for end in (1.0, 100.0) if np.sum((end - y) < 0.1 * y.std()) >= FEWEST_ROWS)
    return next((end for end in near if y.min() >= 0 and most <= end), math.inf)


def _step(exact: Array, y: Array) -> float:
    """Censored times have no likelihood of counts to turn to, so they may take more cells."""
    values, counts = np.unique(exact.astype(np.int64), return_counts=True)
    step = int(np.gcd.reduce(np.diff(values))) if len(values) > 3 else 1
    coarse = len(exact) < len(y) and counts.max() >= _PILE_SHARE * len(y)
    few = np.ptp(y) <= step * (_MOST_CENSORED_CELLS if coarse else _MOST_CELLS)
    return float(step * (few and len(y) >= _ROWS_TO_A_CELL * len(values)))
