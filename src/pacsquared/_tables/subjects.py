"""Finding rows that repeat one subject, such as a patient's visits, by what stays the same."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from pacsquared._arrays import Array
from pacsquared._reading.schema import Column

_LEAST_VALUES, _LEAST_SUBJECTS = 15, 20
_MOST_COLUMNS, _MOST_ROWS = 12, 30_000
_SMOOTH = 0.8  # If one column changes as smoothly as this with another, they are one measurement.
_TIED = 1.6  # How many times more combinations two columns would have if they were unrelated.
_ALONE = 0.1  # With more rows alone, ordinary folds hold out whole subjects often enough.


def find_subjects(
    columns: Sequence[Column], values: Sequence[Array]
) -> tuple[list[str], Array] | None:
    """Return the columns that together name a subject, and each row's subject; or None.

    Several measurements of many values each must change together. Two are enough if each of them
    nearly names the subject alone; otherwise it takes three.
    """
    rows, codes = len(values[0]), {}
    for column, own in zip(columns, values, strict=True):
        measured = column.kind != "category" and not column.is_wide
        if measured and len(np.unique(own[:2000])) < 0.995 * min(rows, 2000):
            distinct, numbered = np.unique(own, return_inverse=True)
            if _LEAST_VALUES <= len(distinct) <= rows / 2:
                codes[column.name] = numbered.astype(np.int32)
    names = sorted(codes, key=lambda name: -codes[name].max())[:_MOST_COLUMNS]
    pairs = [(_tie(codes[a], codes[b]), [a, b]) for a, b in combinations(names, 2)]
    if not pairs or max(pairs)[0] < _TIED:
        return None
    chosen = max(pairs)[1]
    units = _combined(codes[chosen[0]], codes[chosen[1]])
    for name in (name for name in names if name not in chosen):
        if (
            _alone(more := _combined(units, codes[name])) < _ALONE
            and _tie(units, codes[name]) >= _TIED
        ):
            chosen, units = [*chosen, name], more
    count = units.max() + 1
    named = len(chosen) > 2 or all(codes[name].max() >= 0.4 * count for name in chosen)
    return (
        (chosen, units) if named and count >= _LEAST_SUBJECTS and _alone(units) < _ALONE else None
    )


def _tie(one: Array, other: Array) -> float:
    """How many times more combinations there would be, were ``other`` shuffled."""
    pairs = np.unique([one[:_MOST_ROWS], other[:_MOST_ROWS]], axis=1)
    along = pairs[1], pairs[0, np.argsort(pairs[1], kind="stable")]
    if any(np.mean(np.diff(each) ** 2.0) < 2 * (1 - _SMOOTH) * each.var() for each in along):
        return 0.0
    some = one % (1 + len(one) // _MOST_ROWS) == 0  # All the rows of some values.
    one, other = one[some], other[some]
    real, shuffled = (
        _combined(one, other),
        _combined(one, np.random.default_rng(0).permutation(other)),
    )
    return float((shuffled.max() + 1) / (real.max() + 1)) * (_alone(real) < _ALONE)


def _combined(one: Array, other: Array) -> Array:
    return np.unique(one.astype(np.int64) * (other.max() + 1) + other, return_inverse=True)[1]


def _alone(units: Array) -> float:
    return float(np.sum(np.bincount(units) == 1) / len(units))
