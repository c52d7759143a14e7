"""Rows whose normal scores are sums of Gaussian parts, some of which they share.

A normal score is an outcome's place in its own distribution, on a standard normal scale. A joint
draw is a draw of the parts, sent back through each row's quantiles.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array, block_rows, blocks
from pacsquared._core.distributions.dependence import Dependence, Drawing, Independent, Marginals

_MOST_DOUBT = 0.7  # Of a row's variance.
_TINY = 1e-300


class Part(NamedTuple):
    """Standard normal factors, which rows of one key have in common.

    Attributes:
        keys: Each row's, as a whole number that is not negative.
        loadings: ``[factors, rows]``. Over all parts, a row's squares add up to less than 1.
    """

    keys: Array
    loadings: Array


@dataclass(frozen=True, eq=False)
class Copula(Dependence):
    """Rows share the doubt about a fit, and any ``parts``. The rest is each row's own noise.

    Attributes:
        trained_on: How many rows the model learned from. Its overall level is known no better
            than the mean of that many, whatever ``moves`` says.
        moves: ``[directions, rows, outputs or classes]``: independent moves of the rows' means or
            logits, of one standard deviation each, if the model were fitted to other data.
        relative: Whether they are shares of the mean, rather than in the target's units.
        correlations: Of several targets' normal scores, as the members imply them and as
            held-out rows showed them: ``[2, targets, targets]``.
    """

    trained_on: float
    moves: Array | None = None
    relative: bool | Array = False
    parts: tuple[Part, ...] = ()
    correlations: Array | None = None

    def apart(self) -> Dependence:
        if self.correlations is None:
            return Independent()
        return Copula(np.inf, correlations=self.correlations)

    def order(self, rows: int) -> Array:
        return np.argsort(self.parts[0].keys, kind="stable") if self.parts else np.arange(rows)

    def take(self, rows: Array) -> Self:
        parts = tuple(Part(keys[rows], loadings[:, rows]) for keys, loadings in self.parts)
        return replace(self, moves=None if self.moves is None else self.moves[:, rows], parts=parts)

    def joined(self, others: Sequence[Self]) -> Self:
        every = (self, *others)
        moves = [each.moves for each in every if each.moves is not None]
        parts = zip(*(each.parts for each in every), strict=True)
        return replace(
            self,
            moves=np.concatenate(moves, axis=1) if moves else None,
            parts=tuple(Part(*map(np.hstack, zip(*own, strict=True))) for own in parts),
        )

    def sample(self, rows: Marginals, drawing: Drawing) -> Array:
        if not len(rows):
            return Independent().sample(rows, drawing)
        if hasattr(rows, "probabilities"):
            return self._classes(rows.probabilities(), drawing)
        whole: Any = rows
        many, drawn = drawing.enough, np.empty((drawing.count, *whole.shape))
        order = self.order(len(rows))
        for block in blocks(len(rows), block_rows(many.count * drawn[0, 0].size)):
            own = order[block]
            drawn[:, own] = self.take(own)._numbers(whole[own], many)[: drawing.count]
        return drawn

    def _numbers(self, rows: Any, drawing: Drawing) -> Array:
        """Put each row's independent draws in the order of its scores."""
        count, several = drawing.count, len(rows.shape) > 1
        distinct = count if several else count // drawing.repeats
        own = Independent().sample(rows, replace(drawing, count=distinct))
        cells = np.ascontiguousarray(own.reshape(distinct, len(rows), -1).transpose(1, 2, 0))
        grid, noise = special.ndtri((np.arange(distinct) + 0.5) / distinct), None
        if several:  # The members say how a row's targets move together, on average too weakly.
            noise = _placed(grid, np.lexsort((drawing.rng.random(cells.shape), cells)))
            if self.correlations is not None:
                implied, seen = self.correlations
                noise = _power(seen, 0.5) @ _power(implied, -0.5) @ noise
                noise /= noise.std(axis=-1, keepdims=True)
        cells.sort()
        mean, sd = cells.mean(axis=-1), np.maximum(cells.std(axis=-1), _TINY)
        moves = np.zeros((0, *sd.shape)) if self.moves is None else self.moves
        slopes = np.maximum((cells - mean[..., None]) @ grid / distinct / sd, 1e-3)
        moves = moves * np.where(self.relative, mean, 1) / sd * (sd > _TINY)
        scores = self._scores(moves, slopes, self.trained_on, noise, drawing)
        drawn = _placed(cells[..., np.arange(count) * distinct // count], scores.argsort())
        return drawn.transpose(2, 0, 1).reshape(count, *rows.shape)

    def _classes(self, chances: Array, drawing: Drawing) -> Array:
        """From the last class down, each is taken if none was yet and its score is high enough."""
        upto = np.maximum(np.cumsum(chances, axis=1), _TINY)
        given = np.clip((chances / upto)[:, 1:], 1e-12, 1 - 1e-12)
        sd, edges = np.sqrt(given * (1 - given)), -special.ndtri(given)
        moves = np.zeros((0, *sd.shape))
        if self.moves is not None:  # Of each class's logit against those before it.
            before = np.cumsum(self.moves * chances, axis=-1) / upto
            moves = (self.moves[..., 1:] - before[..., :-1]) * sd
        slopes = np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi) / sd
        scores = self._scores(
            moves, slopes, self.trained_on * upto[:, 1:].mean(axis=0), None, drawing
        )
        numbers = np.arange(1, chances.shape[1])[:, None]
        return np.asarray(((scores > edges[..., None]) * numbers).max(axis=1, initial=0).T)

    def _scores(
        self,
        moves: Array,
        slopes: Array,
        rows: float | Array,
        noise: Array | None,
        drawing: Drawing,
    ) -> Array:
        """Return normal scores ``[rows, outputs, draws]``.

        Args:
            moves: In each row's own standard deviations.
            slopes: How many of those its outcome gains for each unit of its score.
            rows: That each output's level was learned from.
            noise: Each row's own part, if it is not to be drawn afresh.
        """
        count, outputs = drawing.count, slopes.shape[1]
        colour = None if self.correlations is None else _power(self.correlations[1], 0.5)

        def factors(size: int, *key: int) -> Array:
            drawn = drawing.shared(*key).standard_normal((count, size, outputs), np.float32)
            return np.moveaxis(drawn if colour is None else drawn @ colour, 0, -1)

        if noise is None:
            noise = drawing.rng.standard_normal((*slopes.shape, count), np.float32)
        shared = sum(((part.loadings**2).sum(axis=0) for part in self.parts), np.zeros(len(slopes)))
        noise *= np.sqrt(np.maximum(1 - shared, 0)).astype(noise.dtype)[:, None, None]
        for number, (keys, loadings) in enumerate(self.parts):
            order = np.argsort(keys, kind="stable")
            for own in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
                common = factors(len(loadings), 2 + number, int(keys[own[0]]))
                noise[own] += np.tensordot(loadings[:, own].T, common, 1)
        level = np.sqrt(np.maximum(1 / rows - np.sum(moves.mean(axis=1) ** 2, axis=0), 0))
        doubt = np.concatenate([moves, np.broadcast_to(level, (1, *slopes.shape))]) / slopes
        doubt /= np.sqrt(np.maximum((doubt**2).sum(axis=0) / _MOST_DOUBT, 1))
        noise *= np.sqrt(1 - (doubt**2).sum(axis=0)).astype(noise.dtype)[..., None]
        doubt = doubt.astype(np.float32)
        noise += doubt[-1, ..., None] * factors(1, 0)
        folds = drawing.shared(1).standard_normal((count, len(moves)), np.float32)
        noise += np.tensordot(doubt[:-1], folds, (0, 1))
        return noise


def _placed(rising: Array, order: Array) -> Array:
    """Give ``rising`` values to the places that ``order`` lists, along the last axis."""
    placed = np.empty(order.shape, rising.dtype)
    np.put_along_axis(placed, order, rising, axis=-1)
    return placed


def _power(matrix: Array, power: float) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.maximum(values, 1e-4) ** power @ vectors.T)


def normal_scores(predicted: Any, y: Array, rng: np.random.Generator) -> Array:
    """Return outcomes' scores ``[rows, outputs]``, drawn at random within a pile or a class."""
    if hasattr(predicted, "probabilities"):
        chances, at = predicted.probabilities(), (np.arange(len(y)), y[:, 0].astype(int))
        upto, mass = np.cumsum(chances, axis=1)[at], chances[at]
    else:
        upto, mass = predicted.cdf(y), predicted.mass(y)
    places = np.clip(upto - mass * rng.random(mass.shape), 1e-4, 1 - 1e-4)
    return np.asarray(special.ndtri(places).reshape(len(y), -1))
