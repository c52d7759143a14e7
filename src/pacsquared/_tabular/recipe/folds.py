"""Which rows are held out."""

import math

import numpy as np

from pacsquared._arrays import Array
from pacsquared.errors import InputError

_FOLDS = 3
PLENTY_OF_ROWS = 4000
_PLENTY_OF_MINORITY = 1000
_MOST_HELD_OUT = 20_000
_MOST_OUTPUTS = 1_000_000


def is_plenty(rows: int, labels: Array | None) -> bool:
    """Whether a table tells enough to choose on one fold, and to need less regularising.

    What a classifier learns from is the rows outside the commonest class.
    """
    if labels is not None and rows - np.bincount(labels).max() < _PLENTY_OF_MINORITY:
        return False
    return rows >= PLENTY_OF_ROWS


def held_out_folds(order: Array, units: Array, single: bool, width: int) -> list[Array]:
    """Return disjoint sets of positions in ``order``, each held out from one set of members.

    A small table gets several, so that every row trains most members and the blend still rests
    on many rows.

    Args:
        order, units: As ``shuffled`` or ``in_time`` return them.
        single: Whether to hold out only the end of the order.
        width: The network's outputs a row, which every candidate keeps for every held-out row.
    """
    rows = len(order)
    share = float(np.interp(math.log(rows), np.log([100, 1000, 10_000]), [1 / 3, 1 / 6, 1 / 10]))
    folds: list[Array] = []
    for _ in range(1 if single else _FOLDS):
        if folds and len(np.unique(units)) < 2:
            folds.append(order)
            break
        cut = cut_off(
            units, min(math.ceil(share * rows), _MOST_HELD_OUT, _MOST_OUTPUTS // width + 1)
        )
        folds.append(order[cut:])
        order, units = order[:cut], units[:cut]
    return folds


def cut_off(units: Array, wanted: int) -> int:
    """Return the boundary between units that leaves nearest to ``wanted`` rows after it."""
    boundaries = np.flatnonzero(units[1:] != units[:-1]) + 1
    if not len(boundaries):
        raise InputError(
            "no rows can be held out, as all share one group or time; name another column"
        )
    return int(boundaries[np.argmin(np.abs(len(units) - boundaries - wanted))])


def shuffled(
    rows: int, groups: Array | None, strata: Array | None, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the rows in a random order, and in that order the unit that each belongs to.

    A group's rows stay together. Without groups, each stratum is spread evenly over the order.
    """
    if groups is not None:
        units = np.unique(groups, return_inverse=True)[1]
        return in_time(rng.permutation(units.max() + 1)[units])
    order = rng.permutation(rows)
    if strata is not None:
        place = np.empty(rows)
        for stratum in np.unique(strata):
            among = order[strata[order] == stratum]
            place[among] = (np.arange(len(among)) + rng.random()) / len(among)
        order = np.argsort(place)
    return order, np.arange(rows)


def in_time(times: Array) -> tuple[Array, Array]:
    """Return the rows from earliest to latest, and their times, which serve as units."""
    order = np.argsort(times, kind="stable")
    return order, times[order]
