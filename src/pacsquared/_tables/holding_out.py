"""Which of a table's rows train, which choose among members, and which calibrate."""

import math
from collections.abc import Sequence

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.validation.folds import deal, last_rows
from pacsquared._tables.fingerprints import row_hashes
from pacsquared._tables.learners.learner import Fold

_MOST_HELD_OUT = 20_000
_MOST_OUTPUTS = 1_000_000
_STRETCHES, _ROLLING_SHARE = 4, 0.12


def copies(values: Sequence[Array], y: Array) -> Array:
    """Number the rows so that copies share a number.

    Rows also repeat by chance, when the features take few values. Then new rows will repeat them
    too, and it is fair to learn from one and be judged on another. Such repeats are very many, or
    differ in their targets.
    """
    rows = len(y)
    cells, whole = (
        np.unique(row_hashes(values, part), return_inverse=True)[1] for part in (y[:, :0], y)
    )
    distinct, different = cells.max() + 1, whole.max() + 1
    by_chance = distinct < max(20, rows / 20) or rows - different < 0.8 * (rows - distinct)
    return np.arange(rows) if by_chance or distinct == rows else cells


def dealt_folds(units: Array, weights: Array, width: int) -> list[Fold]:
    """Hold out every row in turn, or of a large table a few tenths.

    Args:
        width: A member's outputs a row, which every candidate keeps for every held-out row.
    """
    rows = len(units)
    wanted = min(rows / 10, _MOST_HELD_OUT, _MOST_OUTPUTS // width + 1)
    hands, used = (5, 5) if rows < 10_000 else (round(rows / wanted), 2 if rows < 60_000 else 1)
    every = np.arange(rows)
    return [Fold(weights * ~np.isin(every, held), held) for held in deal(units, hands)[:used]]


def rolling_folds(times: Array, weights: Array) -> list[Fold]:
    """Hold out late stretches, from the latest back, each from a fit to what came before."""
    wanted = min(math.ceil(_ROLLING_SHARE * len(times)), _MOST_HELD_OUT)
    folds, earlier = list[Fold](), np.arange(len(times))
    for _ in range(_STRETCHES if len(times) < 60_000 else 2):
        if folds and (np.ptp(times[earlier]) == 0 or len(earlier) < len(times) / 2):
            break
        held = earlier[last_rows(times[earlier], wanted)]
        earlier = np.setdiff1d(earlier, held)
        folds.append(Fold(weights * np.isin(np.arange(len(times)), earlier), held))
    return folds


def with_audit(folds: list[Fold]) -> tuple[list[Fold], Array]:
    """Keep back rows to tune nothing: the first of several folds', or half of a lone one's."""
    first, *rest = folds
    return (
        (rest, first.held) if rest else ([first._replace(held=first.held[::2])], first.held[1::2])
    )
