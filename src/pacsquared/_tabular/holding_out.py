"""Which of a table's rows train, which choose among members, and which calibrate."""

import math

import numpy as np

from pacsquared._arrays import Array
from pacsquared._validation.folds import deal, last_rows

_FOLDS = 3
_PLENTY_OF_ROWS = 4000
_PLENTY_OF_MINORITY = 1000
_MOST_HELD_OUT = 20_000
_MOST_OUTPUTS = 1_000_000


def is_plenty(rows: int, labels: Array | None) -> bool:
    """Whether a table tells enough to choose on one fold, and to need less regularising.

    What a classifier learns from is the rows outside the commonest class.
    """
    if labels is not None and rows - np.bincount(labels).max() < _PLENTY_OF_MINORITY:
        return False
    return rows >= _PLENTY_OF_ROWS


def held_out_rows(units: Array, in_time: bool, plenty: bool, width: int) -> list[Array]:
    """Return disjoint sets of rows, each held out from one set of members.

    ``width`` is a member's outputs a row, which every candidate keeps for every held-out row.
    """
    rows = len(units)
    share = float(np.interp(math.log(rows), np.log([100, 1000, 10_000]), [1 / 3, 1 / 6, 1 / 10]))
    wanted = min(math.ceil(share * rows), _MOST_HELD_OUT, _MOST_OUTPUTS // width + 1)
    if in_time:
        return [last_rows(units, wanted)]
    return deal(units, round(rows / wanted))[: 1 if plenty else _FOLDS]
