"""Times as steps, the origins from which rows are forecast, and the seasons that series show."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._storage.codec import Stored

_YEAR, _SHORTEST_MONTH = 365.2425, 28
_GRAIN, _FARTHEST = 2.0**-7, 1e9  # In steps.
_HORIZON = 1 / 6  # The farthest that is learned from, as a share of the rows' span.
_FLATTERY = 3.0  # At a gap as long as that span. A random walk's unknown drift alone would give 1.
_MOST_HARMONICS, _LEAST_CYCLES = 84, 1.5
# What the cycles may be, in steps, where times are plain numbers.
_GUESSES = ((4,), (5,), (7,), (7, _YEAR), (12,), (24,), (24, 168), (48, 336), (52,))
_PRICE_OF_A_WAVE = 2.0  # In nats, for such a guess.
_BESIDE = np.array([0, -2 / 3, -1 / 2, -1 / 3, 1 / 3, 1 / 2, 2 / 3])  # In harmonics.


@dataclass(frozen=True, eq=False)
class Clock(Stored, kind="clock"):
    """A step is the usual gap between a series' times.

    Attributes:
        unit: "day" for dates; "month" if only their month counts; "yyyymm" for numbers that spell
            months; or "" for plain numbers.
        start, step: In that unit.
        horizon: The most steps ahead that rows are forecast in training.
    """

    unit: str
    start: float
    step: float
    horizon: float

    @classmethod
    def fit(cls, series: Array, times: Array, dates: bool) -> Self:
        gaps, unit = _gaps(series, times), "day" * dates
        if dates and gaps.min() >= _SHORTEST_MONTH and np.median(gaps) >= 30:
            unit = "month"
        elif (
            np.isin(times % 100, range(1, 13)).all() and 1800e2 < times.min() < times.max() < 2200e2
        ):
            unit = "yyyymm"
        counted = _counted(times, unit)
        gaps = _gaps(series, counted)
        step = float(gaps[np.abs(gaps / np.quantile(gaps, 0.5, method="lower") - 1) < 0.25].mean())
        return cls(
            unit, float(counted.min()), step, float(max(_HORIZON * np.ptp(counted) / step, 1))
        )

    def steps(self, times: Array) -> Array:
        with np.errstate(over="ignore"):
            exact = (_counted(times, self.unit) - self.start) / self.step
        return np.asarray(np.round(exact.clip(-_FARTHEST, _FARTHEST) / _GRAIN) * _GRAIN)

    def flattery(self, gaps: Array) -> Array:
        """The share of a forecast's doubt to add for what tuning on few such gaps cannot see."""
        return np.asarray(_FLATTERY * np.minimum(np.abs(gaps) * _HORIZON / self.horizon, 1))

    def __str__(self) -> str:
        if not self.unit:
            return f"{self.step:.3g}"
        units = {"day": 1, "hour": 24, "minute": 1440, "second": 86400}
        units = units if self.unit == "day" else {"month": 1}
        name = next((x for x in units if self.step * units[x] > 0.999), "second")
        count = f"{self.step * units[name]:.3g}"
        return f"{count} {name}{'s' * (count != '1')}"

    def origins(self, series: Array, steps: Array, rng: np.random.Generator) -> Array:
        """Cut time into stretches of all lengths, mostly short, and return each row's last cut.

        No origin lies before its series' first time, but for that time's own.
        """
        first, span = steps.min() - 1, np.ptp(steps) + 2
        # In shares of the rows, the lengths' square roots are uniform. Golden steps spread them.
        top, count = np.sqrt(self.horizon + 0.5), int(min(span, 1e6)) + 1
        places = (rng.random() + 0.618034 * np.arange(count)) % 1
        lengths = np.round((1 / 0.75 + places * (1 / top - 1 / 0.75)) ** -2)
        cuts = first + np.r_[0, np.cumsum(lengths * max(span / 1e6, 1))]
        origins, starts = (
            cuts[np.searchsorted(cuts, steps - 0.5) - 1],
            np.full(series.max() + 1, np.inf),
        )
        np.minimum.at(starts, series, steps)
        return np.asarray(
            np.where(steps > starts[series], np.maximum(origins, starts[series]), origins)
        )

    def seasons(self, cells: Array, most: int) -> Array:
        """Return the frequencies and powers of the strongest harmonics in some series' cells."""
        series, steps, _, values, _ = cells.T
        own = np.flatnonzero(np.diff(series) == 0)
        changes, series = values[own + 1] - values[own], series[own]
        calendar = np.array([1, 7, _YEAR] if self.unit == "day" else [12]) / self.step
        best, found = -np.inf if self.unit else 0.0, np.zeros((2, 0))
        for cycles in [calendar] if self.unit else _GUESSES:
            frequencies = _harmonics(np.array(cycles), np.ptp(steps))
            if not len(own) or not len(frequencies):
                continue
            power, gain = _spectrum(series, steps[own], steps[own + 1], changes, frequencies)
            noise = power[:, 1:].mean(axis=1) + 1e-9
            ratios = np.maximum(power[:, 0] / noise, 1)
            evidence = np.sum(np.minimum(ratios - 1 - np.log(ratios), 10 * np.log(ratios)))
            if (evidence := evidence - _PRICE_OF_A_WAVE * (1 + len(ratios))) > best:
                powers = (ratios - 1) * noise / np.median(noise) / gain
                kept = np.argsort(-ratios)[: min(most, np.count_nonzero(powers))]
                best, found = evidence, np.array([frequencies[kept, 0], powers[kept]])
        return found


def _counted(times: Array, unit: str) -> Array:
    times = times.astype(float)
    if unit == "month":
        return np.asarray(
            np.floor(times.clip(-1e9, 1e9)).astype("M8[D]").astype("M8[M]").astype(float)
        )
    return 12 * (times // 100) + times % 100 if unit == "yyyymm" else times


def _gaps(series: Array, times: Array) -> Array:
    order = np.lexsort((times, series))
    gaps = np.diff(times[order])[np.diff(series[order]) == 0]
    gaps = gaps if gaps.any() else np.diff(np.unique(times))
    return gaps[gaps > 0] if gaps.any() else np.ones(1)


def _harmonics(cycles: Array, span: float) -> Array:
    """Return ``[harmonics, 7]``: each one's frequency, followed by some beside it."""
    found = [np.zeros((0, len(_BESIDE)))]
    for cycle in cycles[_LEAST_CYCLES * cycles <= span + 1]:
        numbers = np.arange(1, min(int(cycle / 2 + 1e-3), _MOST_HARMONICS) + 1)
        taken = np.concatenate(found)[:, 0]
        new = ~(np.abs(numbers[:, None] - taken * cycle) < 0.25).any(axis=1)
        found.append((numbers[new, None] + _BESIDE) / cycle)
    return np.concatenate(found)


def _spectrum(
    series: Array, before: Array, after: Array, changes: Array, frequencies: Array
) -> tuple[Array, Array]:
    """Return the mean power of the series' changes, and what a wave of variance 1 adds to it."""
    starts = np.flatnonzero(np.diff(series, prepend=-1))
    lengths = np.diff(starts, append=len(series))
    changes = changes - np.repeat(np.add.reduceat(changes, starts) / lengths, lengths)
    sizes = np.add.reduceat(changes**2, starts) / lengths + 1e-300
    times, at = np.unique([before, after], return_inverse=True)
    power, gain = [], []
    for own in frequencies:
        waves = np.exp(2j * np.pi * np.multiply.outer(times, own))
        moves = np.subtract(*waves[at.reshape(2, -1)])
        norms = np.add.reduceat(np.abs(moves) ** 2, starts) + 1e-9
        each = np.abs(np.add.reduceat(moves * changes[:, None], starts)) ** 2 / norms
        power.append(np.average(each / sizes[:, None], axis=0, weights=lengths))
        gain.append(np.average(norms[:, 0], weights=lengths) / 2)
    return np.array(power), np.array(gain)
