"""Censored outcomes: their ends, the Kaplan-Meier curve, concordance and the Brier score."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._arrays import Array
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.distributions.members import as_numbers
from pacsquared.errors import InputError

_BEYOND = 1e-13
_BRIER_LEVELS, _BRIER_TIMES = (0.1, 0.9), 25


def times_and_events(y: Any) -> tuple[Any, Any] | None:
    """Split scikit-survival's structured array, whose first field marks the events."""
    names: Any = getattr(getattr(y, "dtype", None), "names", None) or ()
    return (y[names[1]], y[names[0]]) if len(names) == 2 and y.dtype[0].kind == "b" else None


def without_structure(y: Any, event: Any, y_upper: Any) -> tuple[Any, Any]:
    """Return ``y`` and ``event`` apart, refusing censoring that is given twice."""
    pair = times_and_events(y)
    if pair and (event is not None or y_upper is not None):
        raise InputError("y already holds the events; leave event and y_upper out")
    if event is not None and y_upper is not None:
        raise InputError("give censoring by an event or by an upper end, not both")
    return pair or (y, event)


def outcome_ends(
    y: Any, event: ArrayLike | None = None, y_upper: ArrayLike | None = None
) -> tuple[Any, Array | None]:
    """Return the lower and upper ends of outcomes, or ``y`` and None if none can be censored."""
    y, event = without_structure(y, event, y_upper)
    if event is None and y_upper is None:
        return y, None
    name, given = ("y_upper", y_upper) if event is None else ("event", event)
    low, other = as_numbers("the outcome", y).ravel(), as_numbers(name, given).ravel()
    if len(low) != len(other):
        raise InputError(f"y has {len(low)} values but {name} has {len(other)}; pass one a row")
    if event is None:
        return np.where(np.isnan(low) & ~np.isnan(other), -np.inf, low), np.fmin(other, np.inf)
    if not np.isin(other, (0, 1)).all():
        raise InputError("event must be 1 where the event was seen, and 0 where it is censored")
    # A censored row outlasted its time, which matters where times are whole numbers.
    return np.where(other == 1, low, low + _BEYOND * np.abs(low)), np.where(other == 1, low, np.inf)


def only_right_censored(low: Array, high: Array) -> bool:
    return bool(np.all((low == high) | (high == np.inf)))


@dataclass(frozen=True, eq=False)
class KaplanMeier:
    """The estimated chance of outlasting each distinct time, and how many were at risk there."""

    times: Array
    survival: Array
    events: Array
    at_risk: Array

    @classmethod
    def fit(cls, times: Array, seen: Array, weights: Array | None = None) -> Self:
        distinct, which = np.unique(times, return_inverse=True)
        weights = np.ones(len(times)) if weights is None else weights
        events = np.bincount(which, weights * seen)
        at_risk = np.cumsum(np.bincount(which, weights)[::-1])[::-1]
        return cls(distinct, np.cumprod(1 - events / at_risk), events, at_risk)

    def sf(self, times: ArrayLike) -> Array:
        return np.r_[1.0, self.survival][np.searchsorted(self.times, times, side="right")]

    def quantile(self, levels: Array) -> Array:
        """Those that the curve never reaches are infinite."""
        return np.r_[self.times, np.inf][np.searchsorted(1 - self.survival, levels)]

    def standard_error(self) -> Array:
        """By Greenwood's formula."""
        left = np.maximum(self.at_risk - self.events, 1)
        return self.survival * np.sqrt(np.cumsum(self.events / (self.at_risk * left)))


@dataclass(frozen=True, eq=False)
class Brier:
    """The integrated Brier score of right-censored times (Graf and others, 1999).

    A row counts at a time only if its state then is known, and is weighed by the inverse of the
    chance of that. The score is proper if censoring does not depend on the features.

    Attributes:
        times: Those that it averages over: from the 10th to the 90th percentile of follow-up.
        followed: The chance of not yet being censored.
    """

    times: Array
    followed: KaplanMeier

    @classmethod
    def fit(cls, times: Array, seen: Array) -> Self:
        ends = np.quantile(times, _BRIER_LEVELS)
        # At the last time no row is known to live on.
        ends = np.minimum(ends, np.max(times[times < times.max()], initial=times.min()))
        followed = KaplanMeier.fit(_events_first(times, seen), ~seen)
        return cls(np.linspace(ends[0], ends[1], _BRIER_TIMES), followed)

    def curves(self, predicted: Distribution) -> Array:
        """Return the chance of outlasting each time, as ``[rows, times]``."""
        return np.column_stack([predicted.sf(time) for time in self.times])

    def scores(self, survival: Array, times: Array, seen: Array) -> Array:
        """Score each row's curve."""
        alive = times[:, None] > self.times
        weight = seen / np.maximum(self.followed.sf(_events_first(times, seen)), 1e-12)
        later = 1 / np.maximum(self.followed.sf(self.times), 1e-12)
        losses = np.where(alive, later, weight[:, None]) * (alive - survival) ** 2
        return np.trapezoid(losses, dx=1 / (len(self.times) - 1))


def concordance(predicted: Array, low: Array, high: Array) -> float:
    """Return Harrell's C: of the pairs whose order is known, the share predicted in that order.

    Tied predictions count as half. It is NaN if no pair's order is known.
    """
    start = np.where(high == np.inf, np.nextafter(low, np.inf), low)
    latest_first = np.argsort(-start)
    later = np.searchsorted(-start[latest_first], -high)  # How many rows surely outlast each.
    ranks = np.unique(predicted, return_inverse=True)[1]
    # The first `later` rows are one block for each binary digit of that count.
    width, wrong = len(ranks) + 1, 0.0
    for digit in range(len(ranks).bit_length()):
        keys = np.sort((np.arange(len(ranks)) >> digit) * width + ranks[latest_first])
        asking = (later >> digit) % 2 == 1
        block = (later[asking] >> digit) - 1
        sought = block * width + ranks[asking]
        lower = np.searchsorted(keys, sought) + np.searchsorted(keys, sought, side="right")
        wrong += np.sum(lower / 2 - (block << digit))
    return float(1 - wrong / later.sum()) if later.any() else np.nan


def _events_first(times: Array, seen: Array) -> Array:
    """An event comes just before any censoring that is recorded at the same time."""
    return np.where(seen, np.nextafter(times, -np.inf), times)
