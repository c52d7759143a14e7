"""Which rows train, which choose the stopping point, and which are scored."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._checks import check_count
from pacsquared._core.validation.folds import deal, shuffled_units
from pacsquared.errors import InputError

FOLDS = 3
PARTS = 5
LEAST_UNITS = 2 * FOLDS * PARTS
_MOST_SCORED = 10_000


@dataclass(frozen=True, eq=False)
class Fold:
    """The rows of one pair of fits.

    Attributes:
        weights: Each row's weight in training; 0 if it is held out.
        held: The held-out rows that are scored.
        parts: The part that each of them is in. A part is scored at the stopping point that the
            other parts choose.
        seed: Shared by both fits, so that they start alike and see the same batches.
    """

    weights: Array
    held: Array
    parts: Array
    seed: Array


@dataclass(frozen=True)
class Split:
    """The folds, with every row's weight and the number of its independent unit."""

    folds: list[Fold]
    weights: Array
    units: Array

    @property
    def scored(self) -> Array:
        """The rows that some fold scores, in rising order."""
        return np.sort(np.concatenate([fold.held for fold in self.folds]))


def split_rows(weights: Array, groups: Any, seed: int) -> Split:
    """Deal rows, or whole groups, into folds and parts. Rows of weight 0 are in none."""
    check_count("the seed", seed, least=0, most=2**32 - 1)
    rows = np.flatnonzero(weights)
    groups = None if groups is None else _group_numbers(groups, len(weights))
    units = np.full(len(weights), -1)
    units[rows] = shuffled_units(rows if groups is None else groups[rows], seed)
    if (count := units.max() + 1) < LEAST_UNITS:
        noun = "rows" if groups is None else "groups"
        raise InputError(f"a diagnosis needs at least {LEAST_UNITS} {noun}, not {count}; add more")
    # Of a large table a sample of units is scored, though all of its rows train.
    sampled = units < max(LEAST_UNITS, count * FOLDS * _MOST_SCORED / len(rows))
    folds = []
    for fold, hand in enumerate(deal(units[rows], FOLDS)):
        out = np.isin(np.arange(len(weights)), rows[hand])
        held = np.flatnonzero(out & sampled)
        words = np.random.SeedSequence([seed, fold]).generate_state(2)
        folds.append(Fold(np.where(out, 0.0, weights), held, units[held] // FOLDS % PARTS, words))
    return Split(folds, weights, units)


def _group_numbers(groups: Any, rows: int) -> Array:
    try:
        given = np.asarray(groups)
        numbers = np.unique(given, return_inverse=True)[1]
    except (TypeError, ValueError):
        raise InputError("groups must be all numbers or all text; fill the missing ones") from None
    if given.shape != (rows,):
        raise InputError(f"expected one group for each of {rows} rows, not shape {given.shape}")
    return numbers
