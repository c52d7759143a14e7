"""Which rows train, which choose the stopping point, and which are scored."""

from dataclasses import dataclass

import numpy as np

from pacsquared._checks import check_count
from pacsquared.errors import InputError
from pacsquared.predictive.families import Floats

FOLDS = 3
PARTS = 5
LEAST_UNITS = 2 * FOLDS * PARTS
_MOST_SCORED = 10_000


@dataclass(frozen=True)
class Fold:
    """The rows of one pair of fits.

    Attributes:
        weights: Each row's weight in training; 0 if it is held out.
        held: The held-out rows that are scored.
        parts: The part that each of them is in. A part is scored at the stopping point that the
            other parts choose.
        seed: Shared by both fits, so that they start alike and see the same batches.
    """

    weights: Floats
    held: Floats
    parts: Floats
    seed: Floats


@dataclass(frozen=True)
class Split:
    """The folds, with every row's weight and the number of its independent unit."""

    folds: list[Fold]
    weights: Floats
    units: Floats

    @property
    def scored(self) -> Floats:
        """The rows that some fold scores, in rising order."""
        return np.sort(np.concatenate([fold.held for fold in self.folds]))


def split_rows(weights: Floats, groups: Floats | None, seed: int) -> Split:
    """Deal rows, or whole groups, into folds and parts. Rows of weight 0 are in none."""
    check_count("the seed", seed, least=0, most=2**32 - 1)
    rows = np.flatnonzero(weights)
    if groups is not None and np.shape(groups) != weights.shape:
        raise InputError(
            f"expected one group for each of {len(weights)} rows, not shape {np.shape(groups)}"
        )
    labels, numbers = np.unique(rows if groups is None else groups[rows], return_inverse=True)
    if len(labels) < LEAST_UNITS:
        noun = "rows" if groups is None else "groups"
        raise InputError(
            f"a diagnosis needs at least {LEAST_UNITS} {noun}, not {len(labels)}; add more"
        )
    units = np.full(len(weights), -1)
    units[rows] = np.random.default_rng(seed).permutation(len(labels))[numbers]
    # Of a large table a sample of units is scored, though all of its rows train.
    sampled = units < max(LEAST_UNITS, len(labels) * FOLDS * _MOST_SCORED / len(rows))
    folds = []
    for fold in range(FOLDS):
        out = (units >= 0) & (units % FOLDS == fold)
        held = np.flatnonzero(out & sampled)
        words = np.random.SeedSequence([seed, fold]).generate_state(2)
        folds.append(Fold(np.where(out, 0.0, weights), held, units[held] // FOLDS % PARTS, words))
    return Split(folds, weights, units)
