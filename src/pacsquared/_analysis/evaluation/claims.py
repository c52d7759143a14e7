"""What a model claims of each row, and whether the rows of a segment bear it out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse, special

from pacsquared._arrays import Array

Kind = Literal["total", "events", "class", "coverage", "confidence", "pile", "median"]
TOTALS = ("total", "events", "class")
LEAST_ROWS = 10

# A smaller gap is no fault, however sure: as a share of the total, in predicted standard
# deviations of a row, and as a share of the rows.
_LEAST_BIAS, _LEAST_SHIFT, LEAST_MISS = 0.02, 0.1, 0.02


@dataclass(frozen=True, eq=False)
class Claim:
    """A quantity for each row, with the mean and the variance that the model gives it.

    Attributes:
        subject: The target, class or value that it is about, if that needs saying.
        calibrated_on: How many rows set a conformal level, which is therefore itself uncertain.
        at_least: Whether more than was predicted is no fault.
    """

    kind: Kind
    subject: str
    observed: Array
    predicted: Array
    variance: Array
    calibrated_on: int = 0
    at_least: bool = False

    @classmethod
    def of_chance(cls, kind: Kind, subject: str, observed: Array, chance: Array) -> Self:
        variance = np.maximum(chance * (1 - chance), 0)
        return cls(kind, subject, observed.astype(float), chance, variance)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return replace(
            parts[0],
            observed=np.concatenate([part.observed for part in parts]),
            predicted=np.concatenate([part.predicted for part in parts]),
            variance=np.concatenate([part.variance for part in parts]),
        )


@dataclass(frozen=True, eq=False)
class Comparison:
    """Claims against outcomes. Every array is ``[segments, claims]``, and of means over rows.

    Attributes:
        rows: How many there are, or under weights how many equal ones they are worth.
        size: The mean absolute value of what was observed.
        error: The standard error of the gap between predicted and observed.
        p_value: The chance of such a gap if the model is right. It is 1 where there is no telling.
        excess: The gap, as a multiple of the least one that matters.
    """

    rows: Array
    observed: Array
    predicted: Array
    size: Array
    error: Array
    p_value: Array
    excess: Array

    @property
    def gap(self) -> Array:
        return self.predicted - self.observed

    @property
    def clarity(self) -> Array:
        """The gap in standard errors, which ranks gaps whose p-values underflow."""
        with np.errstate(all="ignore"):
            return np.where(self.p_value < 1, np.abs(self.gap) / self.error, 0)


class Claims:
    """All the claims about some rows.

    Args:
        units: Rows that share a number may depend on each other; None if none do.
        weights: The rows', which are above 0.

    Attributes:
        drawn: Joint draws ``[draws, rows]`` less their means, if the model says how rows move.
    """

    drawn: Array | None = None

    def __init__(self, each: Sequence[Claim], units: Array | None, weights: Array) -> None:
        self.each, self.units, self.weights = each, units, weights
        parts = [
            (c.observed, c.predicted, np.abs(c.observed), c.variance, c.variance * weights)
            for c in each
        ]
        self._table = np.array([part[k] * weights for k in range(5) for part in parts])
        self._gaps = np.array([claim.predicted - claim.observed for claim in each])
        self._correlation = (
            np.zeros(len(each)) if units is None else _correlation(self._gaps, units)
        )
        self.effective_rows = _worth(weights.sum(), weights @ weights)
        self.independent = min(
            self.effective_rows, np.inf if units is None else len(np.unique(units))
        )

    def compare(self, codes: Array, count: int, allowed: Array | float = 0.0) -> Comparison:
        """Compare within each segment that ``codes`` numbers. Rows with -1 are in none.

        The error is the larger of two: the one that the model implies, and the one that the rows
        show. A lone large outcome would fool the first, and a run of zeros the second.

        Args:
            allowed: For each claim, a gap that is already accounted for.
        """
        inside = np.flatnonzero(codes >= 0)
        owner = codes[inside].astype(np.intp)
        weights = self.weights[inside]
        total, squares = (np.bincount(owner, w, count)[:, None] for w in (weights, weights**2))
        calibrated_on = np.array([claim.calibrated_on for claim in self.each])
        is_total = np.array([claim.kind in TOTALS for claim in self.each])
        with np.errstate(all="ignore"):
            rows = np.nan_to_num(_worth(total, squares))
            means = _sums(owner, count, self._table.take(inside, axis=1)) / total
            observed, predicted, size, variance, weighed = np.split(means, 5, axis=1)
            shared = np.where(calibrated_on, variance / calibrated_on, 0)
            shown, units, pairs = self._jackknife(inside, owner, total[:, 0], predicted - observed)
            shown, units = np.sqrt(shown + shared), np.minimum(units, rows)
            dependence = 1 + self._correlation * (pairs / squares - 1)
            if self.drawn is not None:
                dependence = np.fmax(dependence, self._drawn_dependence(inside, owner, count))
            implied = np.sqrt(
                np.where(np.isfinite(weighed), weighed, 0) * dependence / total + shared
            )
            predicted = predicted - allowed
            gap = np.abs(predicted - observed)
            p_value = 2 * np.maximum(
                special.stdtr(units - 1, -gap / shown), special.ndtr(-gap / implied)
            )
            bias = np.fmin(_LEAST_BIAS * size, _LEAST_SHIFT * np.sqrt(variance))
            excess = gap / np.where(is_total, bias, LEAST_MISS)
        harmless = (observed > predicted) & [claim.at_least for claim in self.each]
        p_value[np.isnan(p_value) | (rows < LEAST_ROWS) | harmless] = 1
        rows = np.broadcast_to(rows, gap.shape)
        error = np.maximum(shown, implied)
        return Comparison(rows, observed, predicted, size, error, p_value, excess)

    def within(self, marked: Array, allowed: Array | float = 0.0) -> Comparison:
        """Compare within the one segment of the marked rows."""
        return self.compare(np.where(marked, 0, -1), 1, allowed)

    @cached_property
    def _moves(self) -> list[Array]:
        """The weighted draws, and whether each lay in its row's outer tenth."""
        drawn: Any = self.drawn
        far = np.abs(drawn) > np.quantile(np.abs(drawn), 0.9, axis=0)
        return [np.asarray(self.weights * x, np.float32).T for x in (drawn, far - far.mean(axis=0))]

    def _drawn_dependence(self, inside: Array, owner: Array, count: int) -> Array:
        """The variance of each segment's sum, over what it would be were its rows independent."""
        adder = sparse.csr_array((np.ones(len(owner)), (owner, inside)), (count, len(self.weights)))
        level, width = (
            np.sum((adder @ x) ** 2, axis=1) / (adder @ np.sum(x**2, axis=1)) for x in self._moves
        )
        return np.transpose([width if claim.kind == "coverage" else level for claim in self.each])

    def _jackknife(
        self, inside: Array, owner: Array, total: Array, mean: Array
    ) -> tuple[Array, Array, Array]:
        """The squared error of ``mean_and_error`` for all segments at once.

        Also return how many units each has, and the sum of the squares of their weights.
        """
        count, sizes = len(total), self.weights[inside]
        sums = (self._gaps.take(inside, axis=1) - mean.T.take(owner, axis=1)) * sizes
        if self.units is not None:
            cells, which = np.unique(self.units[inside] * count + owner, return_inverse=True)
            owner, sums = cells % count, _sums(which, len(cells), sums).T
            sizes = np.bincount(which, sizes)
        shifts = sums / (total[owner] - sizes)
        units = np.bincount(owner, minlength=count)[:, None]
        squares = _sums(owner, count, shifts**2) * (units - 1) / units
        pairs = np.bincount(owner, sizes**2, count)[:, None]
        return np.where(units > 1, squares, np.nan), units, pairs


def _worth(total: Array, squares: Array) -> Array:
    """Kish's effective number of rows, from the sums of their weights and of their squares."""
    return np.round(total**2 / squares, 6)


@np.errstate(all="ignore")
def _correlation(gaps: Array, units: Array) -> Array:
    """For each claim, that of two rows of one unit. A segment has too few units to show it."""
    gaps, sizes = gaps - gaps.mean(axis=1, keepdims=True), np.bincount(units)
    squares = np.sum(gaps**2, axis=1)
    products = np.sum(_sums(units, len(sizes), gaps) ** 2, axis=0) - squares
    return np.clip(np.nan_to_num(products / (sizes @ (sizes - 1)) / (squares / len(units))), 0, 1)


def _sums(codes: Array, count: int, columns: Array) -> Array:
    """Sum ``[columns, rows]`` over each segment, as ``[segments, columns]``."""
    return np.array([np.bincount(codes, each, count) for each in columns], float).T
