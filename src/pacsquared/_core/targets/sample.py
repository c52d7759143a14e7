"""A target's training outcomes, and what their own values say: bounds, piles, steps and tail."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.likelihoods.scaling import skewness
from pacsquared._core.outcomes import Outcomes

_PILE_SHARE, _PILE_ROWS = 0.05, 5
_MOST_CELLS, _ROWS_TO_A_CELL = 40, 4
_SKEWED = 0.75


@dataclass(frozen=True, eq=False)
class Sample:
    """What a ``Target`` is fitted to.

    Attributes:
        outcomes: The training rows'.
        log_exposure: The logarithm of each row's exposure; 0 without one.
        exposed: Whether there is one.
        declared: The bounds that the user gave, with infinite ends where they gave none.
        low, high: The bounds, declared or found.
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
    step: float = 0.0
    whole: bool = False
    skewed: bool = False
    phrases: tuple[str, ...] = ()

    def examined(self, bounds: Any) -> Self:
        """Look at the values. ``bounds`` is "auto" to find bounds too, or None for none."""
        outcomes, (low, high) = self.outcomes, self.declared
        y, exact = outcomes.y, outcomes.y[outcomes.exact]
        single, censored = y.shape[1] == 1, outcomes.ends is not None
        if bounds == "auto":
            # Several targets share one link, so they take only bounds that all have.
            lows, highs = (set(map(side, exact.T, y.T)) for side in (_floor, _ceiling))
            low = lows.pop() if len(lows) == 1 else low
            high = highs.pop() if len(highs) == 1 and not censored else high
        whole = (
            single and not censored and bool(np.all(y == np.round(y)) and np.abs(y).max() < 2**53)
        )
        skewed = single and bool(y.min() >= 0) and (censored or skewness(y).item() > _SKEWED)
        shares = {end: np.sum(exact == end) / y.size for end in (low, high)}
        phrases = [
            f"{1 - len(exact) / len(y):.0%} censored" * censored,
            "whole numbers" * whole,
            f"at least {low:g}" * (low > -math.inf),
            f"at most {high:g}" * (high < math.inf),
            *(f"{share:.0%} exactly {end:g}" for end, share in shares.items() if share >= 0.01),
            "a long upper tail" * (skewed and not censored),
        ]
        return replace(
            self,
            low=low,
            high=high,
            step=_step(y) if whole and bounds is not None else 0.0,
            whole=whole,
            skewed=skewed and (bounds == "auto" or self.declared[0] >= 0),
            phrases=tuple(filter(None, phrases)),
        )


def _piles_at(exact: Array, end: float) -> bool:
    return bool(np.sum(exact == end) >= max(_PILE_SHARE * len(exact), _PILE_ROWS))


def _floor(exact: Array, y: Array) -> float:
    """A pile at the least value; or 0, if values come near it and never pass."""
    least = float(y.min())
    if _piles_at(exact, least) and not (0 < least < y.std() and len(exact) < len(y)):
        return least
    return 0.0 if 0 <= least < y.std() else -math.inf


def _ceiling(exact: Array, y: Array) -> float:
    """A pile at the greatest value; or 1 or 100, if shares come very near it."""
    most = float(y.max())
    if _piles_at(exact, most):
        return most
    shares = (
        end
        for end in (1.0, 100.0)
        if y.min() >= 0 and np.sum((end - y) < 0.1 * y.std()) >= _PILE_ROWS and most <= end
    )
    return next(shares, math.inf)


def _step(y: Array) -> float:
    values = np.unique(y).astype(np.int64)
    step = int(np.gcd.reduce(np.diff(values)))
    few = np.ptp(values) <= _MOST_CELLS * step and len(y) >= _ROWS_TO_A_CELL * len(values)
    return (
        float(step if len(values) > 3 else 1 if np.ptp(values) <= _MOST_CELLS else 0)
        if few
        else 0.0
    )
