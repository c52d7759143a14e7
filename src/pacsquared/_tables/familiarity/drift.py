"""Which columns of a table are distributed otherwise than in training.

Each column is asked a few questions: is it missing, is it above this quantile, is it that level?
The share of rows that say yes is compared with training's by a G-test of two samples.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._reading.messages import quote
from pacsquared._reading.schema import Column
from pacsquared._tables.familiarity.marginals import Levels, Numbers
from pacsquared._tables.familiarity.profile import Profile, stacked

_LEAST_SIZE, _SIGNIFICANCE = 0.1, 0.01
_MOST_LEVELS = 24
_LAST_DAY = 2_932_896  # Of the year 9999.


@dataclass(frozen=True)
class Drift:
    """A column whose values have moved since training.

    Attributes:
        column: Its name.
        size: The largest change in the share of rows above some value, at some level, or missing.
            It runs from 0 to 1; for numbers it is the Kolmogorov-Smirnov distance.
        p_value: The chance of so clear a change in any column if nothing had moved, and rows were
            independent. It allows for the noise of both samples.
        phrase: That change in words, such as "above 3.1 in 62% of rows, against 25% in training".
    """

    column: str
    size: float
    p_value: float
    phrase: str


def drifted(profile: Profile, columns: Sequence[Column], parsed: Sequence[Array]) -> list[Drift]:
    found, rows = [], len(parsed[0])
    for j, column in enumerate(columns):
        if j == profile.time or not rows or (column.is_wide and column in columns[:j]):
            continue
        asked = _questions(profile, j, column, stacked([column], [parsed[j]])[0])
        words, *numbers = zip(*asked, strict=True)
        before, now, rows_before, rows_now = map(np.array, numbers)
        chances = _p_values(before, now, rows_before, rows_now) * len(words) * len(columns)
        sizes = np.abs(now - before) * (chances < _SIGNIFICANCE)
        if sizes[k := sizes.argmax()] >= _LEAST_SIZE:
            subject = "length " * (column.is_wide and k > 0)
            phrase = (
                f"{subject}{words[k]} in {now[k]:.0%} of rows, against {before[k]:.0%} in training"
            )
            found.append(Drift(column.name, float(sizes[k]), float(chances[k]), phrase))
    return sorted(found, key=lambda drift: -drift.size)


def _questions(
    profile: Profile, j: int, column: Column, values: Array
) -> Iterator[tuple[str, float, float, float, int]]:
    """Yield words, the shares of yes in training and now, and how many rows each is a share of."""
    known, marginal = np.sort(values[~np.isnan(values)]), profile.marginals[j]
    yield "missing", profile.missing[j], 1 - len(known) / len(values), profile.rows, len(values)
    sizes = profile.rows * (1 - profile.missing[j]), len(known)
    if min(sizes) < 1:
        return
    if isinstance(marginal, Levels):
        shares = marginal.shares
        for code in range(min(len(shares), _MOST_LEVELS, len(column.levels))):
            yield quote(column.levels[code]), shares[code], np.mean(known == code), *sizes
        # As many new levels are to be expected as training had levels of one row (Good-Turing).
        once = max(shares[shares * sizes[0] < 1.5].sum(), profile.pooled[j])
        if (new := float(np.mean(marginal.share(known) == 0))) > once:
            yield "a level not seen before", once, new, *sizes
    elif column.kind == "boolean":
        yield "yes", 1 - _up_to(marginal, 0.0), known.mean(), *sizes
    else:
        points, shares = marginal.corners
        below = np.searchsorted(known, points[0]) / len(known)
        yield f"below {_shown(column, points[0])}", 0.0, below, *sizes
        now = np.searchsorted(known, points[1::2], "right") / len(known)
        for point, old, own in zip(points[1::2], shares[1::2], now, strict=True):
            if own < old:
                yield f"above {_shown(column, point)}", 1 - old, 1 - own, *sizes
            else:
                yield f"at most {_shown(column, point)}", old, own, *sizes


def _up_to(marginal: Numbers, value: float) -> float:
    points, shares = marginal.corners
    return float(shares[points <= value].max(initial=0))


def _p_values(before: Array, now: Array, rows_before: Array, rows_now: Array) -> Array:
    common = (before * rows_before + now * rows_now) / (rows_before + rows_now)
    evidence = 0.0
    for share, rows in ((before, rows_before), (now, rows_now)):
        share = share - np.clip(share - common, -0.5 / rows, 0.5 / rows)  # Yates's correction.
        evidence += rows * (
            special.rel_entr(share, common) + special.rel_entr(1 - share, 1 - common)
        )
    return np.asarray(special.chdtrc(1, 2 * np.maximum(evidence, 0)))


def _shown(column: Column, value: float) -> str:
    if column.kind == "date" and abs(value) < _LAST_DAY:
        return str(np.datetime64(int(np.floor(value)), "D"))
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
