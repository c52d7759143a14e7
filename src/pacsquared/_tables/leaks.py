"""Columns that give the target away, as one does that was only filled in once it was known."""

from collections.abc import Sequence

import numpy as np

from pacsquared._arrays import Array
from pacsquared._reading.messages import listing, quote, warn
from pacsquared._reading.schema import Column

_LEAST_ROWS, _MOST_ROWS = 50, 2000
_SAME_ORDER = 0.999  # A rank correlation.


def announce_leaks(
    columns: Sequence[Column],
    values: Sequence[Array],
    targets: Sequence[Column],
    y: Array,
    source: str,
) -> None:
    some = np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS]
    for target, outcomes in zip(targets, y[some].T, strict=True):
        test = _sorts if target.levels else _follows
        pairs = zip(columns, values, strict=True)
        if found := sorted({quote(c.name) for c, own in pairs if test(c, own[some], outcomes)}):
            warn(
                f"{source}: {listing(found)} alone gives {quote(target.name)} almost exactly, "
                "which is likely a leak; drop it unless it is known before the outcome"
            )


def _follows(column: Column, x: Array, y: Array) -> bool:
    """Whether a number has the target's order. Rows at a pile would agree by that alone."""
    if column.kind == "category" or len(np.unique(y[known := ~np.isnan(x)])) < _LEAST_ROWS:
        return False
    ranks = [np.unique(each[known], return_inverse=True)[1] for each in (x, y)]
    return bool(ranks[0].any() and abs(np.corrcoef(ranks[0], ranks[1])[0, 1]) > _SAME_ORDER)


def _sorts(column: Column, x: Array, y: Array) -> bool:
    """Whether each level, or each of as many ranges as there are classes, holds one class."""
    if len(y) - np.bincount(y).max() < _LEAST_ROWS / 2:
        return False
    codes = np.unique(x, return_inverse=True)[1]
    if len(np.unique(codes * (y.max() + 1) + y)) > codes.max() + 1:
        return False
    changes = np.count_nonzero(np.diff(y[np.argsort(codes)]))
    return bool(codes.max() < len(y) / 10 or changes < len(np.unique(y)))
