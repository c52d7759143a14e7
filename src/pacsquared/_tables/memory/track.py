"""What is remembered of one output: each series' state, and a coarse trail of its past."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.privacy import FEWEST_ROWS
from pacsquared._storage.codec import Stored
from pacsquared._tables.memory.filtering import Filter, cells, centre, interleaved, questions

_MOST_KNOTS = 64  # That one batch of rows adds to a series' trail.
_FEWEST_SERIES = 3  # To tell from them what a new one is like.


@dataclass(frozen=True, eq=False)
class Track(Stored, kind="track"):
    """An outcome is the ``intercept``, what its columns add, and what the filter follows.

    Attributes:
        slopes, means: Of the columns, and then of the waves that all series have in common.
        states: Each series', and last that of a new one.
        trail: The series, step, mean, variance and reach of runs of five rows or more, in order.
    """

    filter: Filter
    intercept: float
    slopes: Array
    means: Array
    states: Array
    trail: Array

    def effects(self, x: Array, steps: Array) -> tuple[Array, Array]:
        """Return what the columns add to the intercept, and what the common waves do."""
        terms = (np.hstack([x, self.filter.waves(steps)]) - self.means) * self.slopes
        return terms[:, : x.shape[1]].sum(axis=1), terms[:, x.shape[1] :].sum(axis=1)

    def forecast(self, series: Array, steps: Array) -> Array:
        """A row of the past is read off the trail, if that reaches it."""
        own = np.where((series >= 0) & (series < len(self.states)), series, len(self.states) - 1)
        found = self.filter.run(self.states, questions(own, steps))
        past = np.flatnonzero(found["gap"] < 0)
        if not len(past) or not self.trail.size:
            return found
        owners, times, means, variances, reaches = self.trail
        own, steps = own[past], steps[past]
        after = np.searchsorted(owners + 1j * times, own + 1j * steps)
        ends = np.clip([after - 1, after], 0, len(times) - 1)
        ends = np.where(owners[ends] == own, ends, ends[::-1])
        near = ((owners[ends] == own) & (np.abs(times[ends] - steps) <= reaches[ends])).any(axis=0)
        (first, second), steps, past = ends[:, near], steps[near], past[near]
        share = ((steps - times[first]) / np.maximum(times[second] - times[first], 1e-9)).clip(0, 1)
        for name in set(found.dtype.names or ()) - {"season", "average"}:
            found[name][past] = 0
        for name, values in (("level", means), ("noise", variances)):
            found[name][past] = values[first] + share * (values[second] - values[first])
        return found

    def followed(
        self, series: Array, steps: Array, origins: Array, values: Array, timed: bool
    ) -> tuple[Self, Array]:
        """Take in more rows, and return each one's forecast from its origin too."""
        more = max(series.max() + 2 - len(self.states), 0)
        states = np.vstack([self.states, np.repeat(self.states[-1:], more, axis=0)])
        events, places = interleaved(
            cells(series, steps, values), questions(series, steps), origins
        )
        found = self.filter.run(states, events)[places]
        if not timed:
            return replace(self, states=states), found
        if len(known := np.flatnonzero(~np.isnan(states[:, 0]))) >= _FEWEST_SERIES:
            # A new series is like the known ones as they are now, not as they began.
            now = self.filter.run(states, questions(known, states[known, 0]))
            spread = now["level"].var(ddof=1) * (1 + 4 / len(known)) / self.filter.noise
            states[np.isnan(states[:, 0])] = self.filter.fresh(1, now["level"].mean(), spread)
        latest = self.filter.run(states, questions(series, steps))
        trail = np.hstack([self.trail, _knots(series, steps, values - latest["season"], latest)])
        return replace(self, states=states, trail=trail[:, np.lexsort(trail[1::-1])]), found


def _knots(series: Array, steps: Array, values: Array, latest: Array) -> Array:
    order, lengths = np.lexsort((steps, series)), np.bincount(series)
    order = order[lengths[series[order]] >= FEWEST_ROWS]
    if not len(order):
        return np.zeros((5, 0))
    series, steps, values, noise = (
        series[order],
        steps[order],
        values[order],
        latest["noise"][order],
    )
    rank = np.arange(len(order)) - np.searchsorted(series, series)
    run = rank * np.minimum(lengths // FEWEST_ROWS, _MOST_KNOTS)[series] // lengths[series]
    starts = np.flatnonzero((np.diff(run, prepend=-1) != 0) | (rank == 0))
    rows = np.diff(starts, append=len(order))
    times, means = (np.add.reduceat(each, starts) / rows for each in (steps, values))
    squares = np.add.reduceat((values - np.repeat(means, rows)) ** 2, starts)
    own = series[starts]
    usual = np.maximum(
        np.bincount(own, squares)[own] / np.bincount(own, rows - 1)[own], noise[starts]
    )
    variances = (squares + 2 * FEWEST_ROWS * usual) / (rows - 1 + 2 * FEWEST_ROWS) * (1 + 1 / rows)
    reaches = np.ceil(steps[starts + rows - 1] - steps[starts]) + 1
    return np.array([series[starts], times, means, variances, reaches])


def signs(found: Array, noise: float, columns: Array, waves: Array) -> list[Array]:
    """What members are told of a forecast. The first two are where it lies, and how sure it is."""
    sd = np.sqrt(found["noise"] * (1 + found["doubt"]))
    moves = found["trend"], found["swing"], found["season"] + waves, columns
    above = np.where(found["average"] != 0, found["level"] - found["average"], 0)
    return [
        centre(found) + columns + waves,
        np.log1p(found["doubt"]),
        np.log(found["noise"] / noise),
        *(np.arcsinh(each / sd) for each in (*moves, above)),
        *(np.arcsinh(found[name]) for name in ("bias", "lately", "last", "unrest")),
    ]
