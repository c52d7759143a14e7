"""Learning a filter: its seasons, its variances, and what the columns add to an outcome."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._tables.memory.clock import Clock
from pacsquared._tables.memory.filtering import Filter, Variances, cells, centre, interleaved

_MOST_WAVES, _MOST_STORED = 16, 2e7  # The second bounds the numbers in all series' states.
_MOST_ROWS, _MOST_CELLS, _CELLS, _WORK = 20_000, 50_000, (3000, 6000), 2e6
_TILINGS, _NUDGE, _ROWS_TO_A_SLOPE = 2, 1e-4, 15
# In nats. A part that gains less is left out. A lasting one costs more to miss than to keep.
_PRICES = {"slope": 0.5, "walk": 0.5, "swing": 2.0}
_TAILS, _MOST_SURPRISE = 5.0, 4.0  # The first is of the Student's t that judges forecasts.
_LEAST_LUMPY = 0.25  # Of the usual noise, as a series of zeros may have a one at any time.
_SWINGS = 3.0  # Must fade in the farthest horizon. A slower one is not told from a lasting change.
_PRIOR_SD = 4.0  # Of each variance's logarithm, about where it starts.
_STARTS = Variances(100.0, 1.0, 0.05, 1e-3, 0.02, 0.5, 0.2, 1e-3, 8.0, 0.01)
_LEAST = Variances(1e-4, 1e-4, 1e-8, 1e-12, 1e-6, 1e-4, 2e-3, 1e-7, 0.1, 1e-3)
_MOST = Variances(1e12, 1e4, 1e2, 1e2, 1.0, 1e2, 5.0, 1.0, 1e3, 0.1)
_TIMELESS = Variances(100.0, 0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 8.0, 0.0)


@dataclass(frozen=True, eq=False)
class Lessons:
    """Rows to learn from. Without a clock, a series' steps only put its rows in some order.

    Attributes:
        y: The outcomes, which are about 0.
        x: Gives the columns of some rows.
        lumpy: Whether outcomes take few values, or many take one.
        resolution: The least variance of any noise.
    """

    clock: Clock | None
    series: Array
    steps: Array
    y: Array
    x: Callable[[Array], Array]
    lumpy: bool
    resolution: float


@dataclass(frozen=True, eq=False)
class Tuned:
    """A filter, and its forecasts' log loss. The arrays are as a ``Track`` has them."""

    filter: Filter
    slopes: Array
    means: Array
    loss: float


def tune(lessons: Lessons, rounds: int, seed: int) -> Tuned:
    """Find the variances that forecast best at all horizons, in so many rounds of a search."""
    rng, clock, spread = np.random.default_rng([seed, 3]), lessons.clock, lessons.y.var() + 1e-12
    series, steps, seasons = lessons.series, lessons.steps, np.zeros((2, 0))
    rows = _sample(series, steps, _MOST_ROWS, rng)
    if clock is not None:
        most = np.clip((np.sqrt(_MOST_STORED / (series.max() + 1)) - 3) // 2, 2, _MOST_WAVES)
        seasons = clock.seasons(cells(series[rows], steps[rows], lessons.y[rows]), int(most))
    surprise = np.inf if lessons.lumpy else _MOST_SURPRISE
    starts = np.array(_TIMELESS if clock is None else _STARTS)
    found = Filter(starts, seasons, spread, lessons.resolution, surprise)
    budget = int(np.clip(_WORK / found.size**2, *_CELLS))
    some = _sample(series, steps, _MOST_CELLS, rng, cells_of=budget)
    rows = rows if found.size < 20 else _sample(series, steps, _MOST_ROWS // 2, rng)
    x, few = (np.hstack([lessons.x(own), found.waves(steps[own])]) for own in (rows, some))
    known = cells(series[some], steps[some], lessons.y[some])
    for share in (0, 1 / 3, 2 / 3):
        found = _rescaled(found, known, lessons)
        if share:
            found, loss = _best(found, known, lessons, int(share * rounds), share > 1 / 2, rng)
        else:
            start = np.clip(spread / found.noise, _LEAST.start, _MOST.start)
            found = replace(found, values=np.r_[start, found.values[1:]])
        if share < 1 / 2:
            slopes = _slopes(found, series[rows], steps[rows], x, lessons.y[rows])
            rest = lessons.y[some] - (few - x.mean(axis=0)) @ slopes
            known = cells(series[some], steps[some], rest)
    return Tuned(_rescaled(found, known, lessons), slopes, x.mean(axis=0), loss)


def _sample(
    series: Array, steps: Array, most: int, rng: np.random.Generator, cells_of: int = 0
) -> Array:
    """Pick at most so many rows, of whole series that have at most ``cells_of`` cells if given.

    If series are long, their latest cells are kept and the earlier ones thinned.
    """
    turn, budget = rng.permutation(series.max() + 1)[series], cells_of or most
    order = np.lexsort((steps, turn))
    new = np.r_[True, (np.diff(turn[order]) != 0) | (np.diff(steps[order]) != 0)]
    owners, times = turn[order][new], steps[order][new]
    # A few series count even if they are long, so that one odd one cannot decide.
    kept = np.flatnonzero(owners <= max(owners[min(budget, len(owners)) - 1], 3))
    if len(kept) > 1.5 * budget:
        early, late = np.split(kept[np.argsort(times[kept], kind="stable")], [-(2 * budget // 3)])
        kept = np.r_[late, rng.permutation(early)[: budget // 3]]
    rows = order[np.isin(np.cumsum(new) - 1, kept)]
    return rows[np.sort(rng.permutation(len(rows))[:most])]


def _numbered(events: Array) -> tuple[Array, int]:
    labels, series = np.unique(events[:, 0], return_inverse=True)
    return np.column_stack([series, events[:, 1:]]), len(labels)


def _rescaled(found: Filter, known: Array, lessons: Lessons) -> Filter:
    """Measure the usual noise: the geometric mean of the series' own."""
    known, count = _numbered(known)
    errors = known[:, 3] - centre(seen := found.run(found.fresh(count), known))
    series, later = known[:, 0].astype(int), seen["gap"] > 0
    squares = later * errors**2 / (seen["doubt"] + 1 / known[:, 2]) + known[:, 4]
    sums, counts = np.bincount(series, squares), np.bincount(series, known[:, 2] - 1 + later)
    if not (used := sums > 1e-18 * sums.max()).any():
        return found
    if lessons.lumpy:
        noise = float(sums.sum() / counts.sum())
        return replace(found, noise=noise, least_noise=_LEAST_LUMPY * noise)
    logs = np.log(sums[used] / counts[used]) + 1.2 / counts[used]  # A log of few is too low.
    return replace(found, noise=float(np.exp(np.average(logs, weights=counts[used]))))


def _slopes(found: Filter, series: Array, steps: Array, x: Array, y: Array) -> Array:
    """Regress what earlier rows do not foretell of the outcome on the same of the columns.

    Rows are in order of series and time.
    """
    rows, count = _numbered(np.column_stack([series, steps, np.ones(len(y)), y, 0 * y]))
    plain, spread = replace(found, most_surprise=np.inf), y.var()
    seen = plain.run(plain.fresh(count), rows)
    sd = np.sqrt(seen["noise"] * (1 + seen["doubt"]))
    slopes, used, errors = np.zeros(x.shape[1]), np.flatnonzero(np.ptp(x, axis=0) > 1e-6), []
    for column in x.T[used]:
        rows[:, 3] = column - column.mean()
        errors.append((rows[:, 3] - centre(plain.run(plain.fresh(count), rows))) / sd)
    if not errors or len(y) < _ROWS_TO_A_SLOPE:
        return slopes
    x, y = np.array(errors), (y - centre(seen)) / sd
    # Members are judged on these rows too, so the regression may not have room to overfit them.
    best = np.argsort(-np.abs(x @ y) / (np.linalg.norm(x, axis=1) + 1e-300))[
        : len(y) // _ROWS_TO_A_SLOPE
    ]
    x, used, trust = x[best], used[best], np.ones(len(y))
    prior = np.full(len(used), 1 / (spread + 1e-12))
    for _ in range(12):  # Odd rows lose weight, and so do columns that show no effect.
        inverse = np.linalg.pinv((x * trust) @ x.T + np.diag(prior), 1e-13, hermitian=True)
        slopes[used] = own = inverse @ (x @ (trust * y))
        squares = (y - own @ x) ** 2
        tails = _TAILS if np.isfinite(found.most_surprise) else 1e3
        trust = (tails + 1) / (tails * max(squares.mean(), 1e-6) + squares)
        prior = np.maximum(1 - prior * np.diag(inverse), 1e-3) / (own**2 + 1e-6 * sd.min() ** 2)
    return slopes


def _best(
    found: Filter, known: Array, lessons: Lessons, rounds: int, last: bool, rng: np.random.Generator
) -> tuple[Filter, float]:
    from scipy.optimize import minimize

    (known, count), clock = _numbered(known), lessons.clock
    events, asked, places = known, known, np.arange(len(known))
    if clock is not None:
        origins = [
            clock.origins(known[:, 0].astype(int), known[:, 1], rng) for _ in range(_TILINGS)
        ]
        some = rng.permutation(_TILINGS * len(known))[: _CELLS[1]]
        asked = np.tile(known, (_TILINGS, 1))[some]
        events, places = interleaved(known, asked * [1, 1, 0, 0, 0], np.concatenate(origins)[some])
    # Totals need the variances of cells' means as they are. Lone rows are judged more robustly.
    robust = clock is not None and not lessons.lumpy and known[:, 2].mean() < 1.5
    free = np.arange(len(found.values)) if clock else np.array([0, 8])
    usual = np.log(np.r_[found.values[0], _STARTS[1:]][free])

    def changed(logs: Array) -> Filter:
        values = found.values.copy()
        values[free] = np.exp(logs)
        return replace(found, values=values)

    def misfit(logs: Array) -> float:
        tried = changed(logs)
        seen: Any = tried.run(tried.fresh(count), events)[places]
        variance = seen["noise"] * (seen["doubt"] + 1 / asked[:, 2])
        squares, scale = (asked[:, 3] - centre(seen)) ** 2 / variance, 1.0
        for _ in range(8 * robust):
            scale = np.mean((_TAILS + 1) * squares / (_TAILS + squares / scale)) + 1e-9
        each = (_TAILS + 1) * np.log1p(squares / scale / _TAILS) if robust else squares
        return float(np.mean(each + np.log(variance * scale))) / 2

    def loss(logs: Array) -> float:
        return float(
            50 * (misfit(logs) + np.sum((logs - usual) ** 2) / (2 * _PRIOR_SD**2 * len(known)))
        )

    slowest = min(_SWINGS / clock.horizon, 1) if clock else 1
    # No rows can rule out a level that wanders by its own standard error over their span.
    walk = 1 / (1 + np.ptp(known[:, 1])) ** 2 / known[:, 2].mean()
    bounds = np.log([_LEAST._replace(walk=walk, swing_decay=slowest), _MOST]).T[free]
    options = {"maxiter": max(rounds, 1), "maxfun": 14 * rounds, "eps": _NUDGE, "gtol": 0.01}
    best = minimize(
        loss, np.log(found.values[free]).clip(*bounds.T), bounds=bounds, options=options
    ).x
    for part, price in _PRICES.items() if clock and last else ():
        without = np.where(np.array(Variances._fields) == part, bounds[:, 0], best)
        best = without if (misfit(without) - misfit(best)) * len(known) < price else best
    return changed(best), misfit(best)
