"""A summary of the training rows' features. It holds none of the rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.privacy import rough
from pacsquared._reading.schema import Column
from pacsquared._storage.codec import Stored
from pacsquared._tables.familiarity.copula import Copula
from pacsquared._tables.familiarity.marginals import Levels, Numbers

_MOST_ROWS, _MOST_NUMBERS = 20_000, 2_000_000
_ROWS_TO_LEARN, _SHARE_TO_LEARN = 10, 0.02
_TAIL_ROWS, _FENCED_OUT = 20, 0.002
_FOLDS, _DISTANCES = 4, 201
_ORDERED_BY = 32


@dataclass(frozen=True, eq=False)
class Profile(Stored, kind="profile"):
    """Each column's distribution and range, and a Gaussian copula of them all.

    Its methods take ``values [columns, rows]``, as ``stacked`` gives them.

    Attributes:
        rows: How many rows it describes.
        missing: The share of them in which each column was missing.
        pooled: The share in which a category had a level too rare to be told from an unseen one.
        edges: ``[2, columns]``: the means of the few least and the few greatest values.
        margins: ``[2, columns]``: how far beyond those an ordinary row may still lie.
        time: The column that orders rows in time, or -1. New rows are meant to lie beyond it.
        distances: Quantiles of how unusual the training rows were.
    """

    marginals: list[Numbers | Levels]
    copula: Copula
    rows: int
    missing: Array
    pooled: Array
    edges: Array
    margins: Array
    time: int
    distances: Array

    @classmethod
    def fit(
        cls, columns: Sequence[Column], parsed: Sequence[Array], told_apart: Array, time: str | None
    ) -> Self:
        """``told_apart`` is the number of levels that the members know of each category."""
        rows, count = len(parsed[0]), len(columns)
        size = min(rows, _MOST_ROWS, _MOST_NUMBERS // count)
        some = np.random.default_rng(0).choice(rows, size, replace=False)
        values = stacked(columns, [column[some] for column in parsed])
        # In an exponential tail, a share _FENCED_OUT of rows has a value this many scales out.
        scales = max(1.0, math.log(2 * count / rows / _FENCED_OUT))
        found: dict[int, Numbers | Levels] = {}
        missing, pooled, (edges, margins) = (
            np.zeros(count),
            np.zeros(count),
            np.zeros((2, 2, count)),
        )
        categories = [j for j, column in enumerate(columns) if column.kind == "category"]
        for j in sorted(set(range(count)) - set(categories)):
            known = parsed[j][~np.isnan(parsed[j])].astype(float)
            found[j] = marginal = Numbers.fit(known)
            edges[:, j], missing[j] = marginal.corners[0, [0, -1]], 1 - len(known) / rows
            ends = zip((-known, known), edges[:, j] * [-1, 1], strict=True)
            margins[:, j] = [_margin(*end, scales) for end in ends]
        numbers = np.nan_to_num([found[j].scores(values[j]) for j in list(found)[:_ORDERED_BY]])
        for j, levels in zip(categories, told_apart, strict=True):
            counts = np.bincount(parsed[j][parsed[j] >= 0], minlength=1)
            found[j] = Levels.fit(counts, values[j], numbers)
            missing[j], pooled[j] = (
                np.mean(parsed[j] == -1),
                np.mean((parsed[j] == -2) | (parsed[j] >= levels)),
            )
            edges[1, j] = len(counts) - 1
        names, marginals = [column.name for column in columns], [found[j] for j in range(count)]
        scores = np.array([each.scores(row) for each, row in zip(marginals, values, strict=True)])
        place = names.index(time) if time in names else -1
        profile = cls(
            marginals, Copula.fit(scores), rows, missing, pooled, edges, margins, place, np.zeros(0)
        )
        # A copula finds its own rows less unusual than fresh ones, so each is held out.
        fold = np.arange(size) % min(_FOLDS, size)
        distances = [
            replace(profile, copula=Copula.fit(scores[:, fold != k]))._distances(
                values[:, fold == k], scores[:, fold == k]
            )
            for k in range(min(_FOLDS, size))
        ]
        levels = np.linspace(0, 1, _DISTANCES)
        return replace(profile, distances=np.quantile(np.concatenate(distances), levels))

    def check(self, columns: Sequence[Column]) -> None:
        """Raise ValueError unless it could describe these columns."""
        count, copula = len(columns), self.copula
        vectors = (self.missing, self.pooled, copula.centre, copula.spread, copula.noise)
        if not (
            {vector.shape for vector in (*vectors, *self.edges, *self.margins)} == {(count,)}
            and [isinstance(each, Levels) for each in self.marginals]
            == are_categories(columns).tolist()
            and self.distances.shape == (_DISTANCES,)
            and np.all(copula.noise > 0)
            and self.rows > 0
        ):
            raise ValueError("the profile does not match the columns")

    def learned(self, shares: Array) -> Array:
        """Whether so many rows of a kind are enough for members to have learned what it means."""
        return (shares * self.rows > _ROWS_TO_LEARN - 0.5) | (shares >= _SHARE_TO_LEARN)

    def scores(self, values: Array) -> Array:
        return np.array(
            [each.scores(row) for each, row in zip(self.marginals, values, strict=True)]
        )

    def novelty(self, values: Array) -> Array:
        """Return the share of training rows that were less unusual than each row."""
        distances = self._distances(values, self.scores(values))
        below = np.searchsorted(self.distances, distances - 1e-9)
        between = np.interp(distances, self.distances, np.linspace(0, 1, _DISTANCES))
        return np.asarray(np.minimum(between, below / (_DISTANCES - 1)))

    def imputed(self, values: Array, unknown: Array, draws: int) -> Array:
        """Return ``[columns, draws, rows]``, with the unknown cells drawn given the other cells."""
        scores = self._timeless(self.scores(np.where(unknown, np.nan, values)))
        levels = special.ndtr(self.copula.completed(scores, normal_nodes(draws)))
        filled = np.repeat(values[:, None], draws, axis=1)
        for j in np.flatnonzero(unknown.any(axis=1)):
            filled[j] = np.where(unknown[j], self.marginals[j].quantile(levels[j]), filled[j])
        return filled

    def sample(self, rows: int) -> Array:
        """Return made-up rows that are like the training rows, missing values included."""
        blank = np.full((len(self.marginals), 1), np.nan)
        values = self.imputed(blank, np.isnan(blank), rows)[..., 0]
        ranks = np.random.default_rng(0).random(values.shape).argsort(axis=1)
        return np.where(ranks + 0.5 < rows * self.missing[:, None], np.nan, values)

    def _timeless(self, scores: Array) -> Array:
        return np.where(np.arange(len(scores))[:, None] == self.time, np.nan, scores)

    def _distances(self, values: Array, scores: Array) -> Array:
        """Twice the surprise at each row: at its scores, its levels, and which cells are empty."""
        scores, least = self._timeless(scores), 1 / self.rows
        total = self.copula.distances(scores)
        for j, marginal in enumerate(self.marginals):
            absent = np.isnan(values[j])
            chance = np.where(absent, self.missing[j], 1 - self.missing[j])
            if isinstance(marginal, Levels):
                chance *= np.where(absent, 1, marginal.share(values[j]))
                # The level's share replaces its place on the line, which is arbitrary.
                own = (scores[j] - self.copula.centre[j]) / self.copula.spread[j]
                total -= np.where(np.isnan(own), 1, own**2)
            total -= 2 * np.log(np.maximum(chance, least))
        return total


def stacked(columns: Sequence[Column], parsed: Sequence[Array]) -> Array:
    """Return parsed columns as one array ``[columns, rows]``, with NaN for any missing value."""
    values = np.array(parsed, float)
    values[(values == -1) & are_categories(columns)[:, None]] = np.nan
    return values


def unstacked(columns: Sequence[Column], values: Array) -> list[Array]:
    return [
        np.where(np.isnan(row), -1, row).astype(np.int32) if column.kind == "category" else row
        for column, row in zip(columns, values, strict=True)
    ]


def are_categories(columns: Sequence[Column]) -> Array:
    return np.array([column.kind == "category" for column in columns])


def normal_nodes(count: int) -> Array:
    """The middles of equally likely slices of the standard normal distribution."""
    return np.asarray(special.ndtri((np.arange(count) + 0.5) / count))


def _margin(known: Array, edge: float, scales: float) -> float:
    """To the greatest value, and so many times the mean excess of the few greatest beyond it."""
    if len(known) < 2:
        return 0.0
    top = min(_TAIL_ROWS, len(known) // 4 + 1)
    tail = np.partition(known, -top - 1)[-top - 1 :] / 64
    margin = tail.max() - edge / 64 + scales * np.mean(tail[1:] - tail[0])
    return rough(min(margin, 1e300)) * 64 if margin > 0 else 0.0
