"""Which rows are held out. A unit is a row, or a group of rows that must stay together."""

import numpy as np

from pacsquared._arrays import Array
from pacsquared.errors import InputError


def shuffled_units(groups: Array, seed: int, strata: Array | None = None) -> Array:
    """Number each row's unit, from 0 and in a random order. Give lone rows as ``arange(rows)``.

    Units are numbered one stratum after another, so that dealing them spreads each evenly.
    """
    _, first, units = np.unique(groups, return_index=True, return_inverse=True)
    numbers = np.random.default_rng(seed).permutation(len(first))
    if strata is not None:
        numbers = np.argsort(np.lexsort((numbers, strata[first])))
    return np.asarray(numbers[units])


def deal(units: Array, folds: int) -> list[Array]:
    """Deal units out like cards, and return each fold's rows. Few units make fewer folds."""
    check_divisible(units)
    hands = (np.flatnonzero(units % folds == fold) for fold in range(folds))
    return [rows for rows in hands if len(rows)]


def last_rows(units: Array, wanted: int) -> Array:
    """Return the rows of the highest units, or latest times: as near to ``wanted`` as they come."""
    check_divisible(units)
    values, counts = np.unique(units, return_counts=True)
    above = len(units) - np.cumsum(counts)[:-1]
    return np.flatnonzero(units > values[np.argmin(np.abs(above - wanted))])


def check_divisible(units: Array) -> None:
    if units.min() == units.max():
        raise InputError(
            "no rows can be held out, as all share one group or time; name another column"
        )
