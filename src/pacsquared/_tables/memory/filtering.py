"""A Kalman filter for many series, in continuous time.

A series' state is its level, a slope that fades, a swing that passes, and its seasonal waves. An
outcome is their sum, and noise. Variances are multiples of the series' own noise, so one set of
them serves series of any size.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pacsquared._arrays import Array
from pacsquared._kernels.filter import HEAD, kalman
from pacsquared._storage.codec import Stored


class Variances(NamedTuple):
    """What is tuned of a filter.

    Attributes:
        start, season: The variance of a new series' level, and a factor on its waves' powers.
        walk: That of a level's change in a step.
        slope, slope_decay, swing, swing_decay: Long-run variances, and their rates of fading.
        season_walk: How much of a wave's variance a step adds to it.
        pooling: For how many of a series' own rows the other series' noise counts.
        forgetting: How much of what is known of its noise each time loses.
    """

    start: float
    season: float
    walk: float
    slope: float
    slope_decay: float
    swing: float
    swing_decay: float
    season_walk: float
    pooling: float
    forgetting: float


@dataclass(frozen=True, eq=False)
class Filter(Stored, kind="filter"):
    """It takes outcomes that are about 0 for a new series.

    Attributes:
        values: The ``Variances``.
        seasons: ``[2, waves]``: each one's cycles a step, and its power.
        noise, least_noise: The variance of a usual series' noise, and a floor under any one's.
        most_surprise: In sds. A greater one counts as this, unless the one before was as great.
    """

    values: Array
    seasons: Array
    noise: float
    least_noise: float
    most_surprise: float

    @property
    def variances(self) -> Variances:
        return Variances(*self.values.tolist())

    @property
    def size(self) -> int:
        return 3 + self.seasons.size

    def fresh(self, count: int, level: float = 0.0, start: float | None = None) -> Array:
        """Return the states of series that have no rows."""
        v = self.variances
        waves = np.tile(v.season * self.seasons[1], 2)
        covariance = np.diag(np.r_[v.start if start is None else start, v.slope, v.swing, waves])
        head = np.r_[np.nan, np.zeros(HEAD - 1), level, np.zeros(self.size - 1)]
        return np.tile(np.r_[head, covariance.ravel()], (count, 1))

    def run(self, states: Array, events: Array) -> Array:
        """Forecast each event, and then take any rows that it has into ``states``.

        A forecast has the parts ``level``, ``trend``, ``swing`` and ``season``. Their sum has the
        variance ``doubt`` times ``noise``. Some of that is ``carried`` from the series' latest
        rows, ``gap`` steps before, and some is the level's ``drift`` since. The other fields say
        how the series has fared.
        """
        settings = np.r_[self.values[2:], self.noise, self.least_noise, self.most_surprise]
        return kalman(settings, self.seasons * [[1], [self.variances.season]], states, events)

    def waves(self, steps: Array) -> Array:
        """Return ``[rows, 2 waves]``: their cosines, and then their sines."""
        angles = 2 * np.pi * np.multiply.outer(steps, self.seasons[0])
        return np.hstack([np.cos(angles), np.sin(angles)])


def centre(forecasts: Array) -> Array:
    return np.asarray(sum(forecasts[part] for part in ("level", "trend", "swing", "season")))


def questions(series: Array, steps: Array) -> Array:
    """Return events that have no rows."""
    return np.column_stack([series, steps, np.zeros((len(steps), 3))])


def cells(series: Array, steps: Array, values: Array) -> Array:
    """Return an event for the rows of each series and time, in order of both.

    An event is its series, its step, and its rows' number, mean and sum of squares about that.
    """
    order = np.lexsort((steps, series))
    series, steps, values = series[order], steps[order], values[order]
    starts = np.flatnonzero(np.r_[True, (np.diff(series) != 0) | (np.diff(steps) != 0)])
    rows = np.diff(starts, append=len(series))
    mean = np.add.reduceat(values, starts) / rows
    squares = np.add.reduceat((values - np.repeat(mean, rows)) ** 2, starts)
    return np.column_stack([series[starts], steps[starts], rows, mean, squares])


def interleaved(known: Array, asked: Array, origins: Array) -> tuple[Array, Array]:
    """Put each question after the cells up to its origin. Return the events, and its place."""
    events = np.vstack([known, asked])
    order = np.lexsort((np.r_[known[:, 1], origins], events[:, 0]))
    return events[order], np.argsort(order)[len(known) :]
