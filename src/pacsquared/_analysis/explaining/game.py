"""Sharing predictions out among the cells of their rows.

A set of columns is worth the prediction for a row that has those cells from the row in question,
and the others from a background row, averaged over the background.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pacsquared._analysis.explaining.background import Background
from pacsquared._analysis.explaining.shapley import coalitions
from pacsquared._arrays import Array, blocks
from pacsquared._engine.console import progress_bar

# Each player costs predictions, and each prediction reads every column. So that the time is not
# quadratic, the columns that matter least to a row are one player.
_MOST_PLAYERS = 128


class Parts(NamedTuple):
    """``base [rows]``, and ``[rows, columns]`` that add to it or multiply it; NaN if none can."""

    base: Array
    values: Array
    factors: Array


@dataclass(frozen=True, eq=False)
class Game:
    """Some rows to explain.

    Attributes:
        predict: Maps cells ``[columns, n]``, and the row that each stands for, to n numbers.
        cells: ``[columns, rows]``, with NaN for a missing one.
    """

    predict: Callable[[Array, Array], Array]
    cells: Array
    background: Background
    block_rows: int

    def parts(self, progress: bool | None = False) -> Parts:
        (columns, rows), games = self.cells.shape, len(self.background.weights)
        size = max(
            1, self.block_rows // (games * len(coalitions(min(columns, _MOST_PLAYERS), games)))
        )
        found = Parts(np.empty(rows), *np.empty((2, rows, columns)))
        with progress_bar(progress, rows, "Explaining") as advance:
            for block in blocks(rows, size):
                for whole, part in zip(found, self._parts(np.r_[block]), strict=True):
                    whole[block] = part
                advance(block.stop - block.start)
        return found

    def _parts(self, rows: Array) -> Parts:
        others, weights = self.background
        columns = len(self.cells)
        design = coalitions(min(columns, _MOST_PLAYERS), len(weights))
        players, rough = (
            np.tile(np.arange(columns), (len(rows), 1)),
            np.zeros((2, len(rows), columns)),
        )
        if columns > _MOST_PLAYERS:
            players, rough = self._screened(rows)

        def mixed(row: Array, game: Array, coalition: Array) -> Array:
            own = np.take_along_axis(design.members(game, coalition), players[row].T, axis=0)
            return np.where(own, self.cells[:, rows[row]], others[:, game])

        worth = self._predicted(rows, (len(weights), len(design)), mixed)
        base, values = worth[..., 0] @ weights, weights @ design.shares(worth)
        # A logarithm's shares lead from the geometric mean of the background. The way on to its
        # arithmetic mean is charged to the players by how much they vary in it.
        logs = _logarithm(worth)
        each = design.shares(logs)
        log_factors = weights @ each
        varied = weights @ (each - log_factors[:, None]) ** 2
        log_factors += _shared(logs[..., 0] @ weights - _logarithm(base), varied)
        values, log_factors = map(_by_column, (values, log_factors), (players, players), rough)
        return Parts(base, values, np.exp(log_factors))

    def _screened(self, rows: Array) -> tuple[Array, Array]:
        """Change each cell alone, to the background's lower and to its upper quartile.

        Return each column's player, and rough values of the prediction and of its logarithm.
        """
        others, columns = np.sort(self.background.cells, axis=1), np.arange(len(self.cells))
        quartiles = others[:, np.array([1, 3]) * others.shape[1] // 4]

        def mixed(row: Array, side: Array, column: Array) -> Array:
            changed = columns[:, None] == column
            return np.where(changed, quartiles[:, side], self.cells[:, rows[row]])

        found = self._predicted(rows, (2, len(columns) + 1), mixed)  # The last changes nothing.
        both = np.array([found, _logarithm(found)])
        effects = both[..., -1:] - both[..., :-1]
        ranks = np.argsort(-np.abs(effects[0]).sum(axis=1), axis=1, kind="stable").argsort(axis=1)
        return np.minimum(ranks, _MOST_PLAYERS - 1), effects.mean(axis=2)

    def _predicted(self, rows: Array, shape: tuple[int, ...], mixed: Callable[..., Array]) -> Array:
        """Predict the cells that ``mixed`` makes for each index of ``[rows, *shape]``."""
        found = np.empty((len(rows), *shape))
        for block in blocks(found.size, self.block_rows):
            row, *rest = np.unravel_index(np.r_[block], found.shape)
            found.flat[block] = self.predict(mixed(row, *rest), rows[row])
        return found


def _by_column(shares: Array, players: Array, rough: Array) -> Array:
    """The last player's columns keep their rough values, corrected to add up to its share."""
    last = players == shares.shape[1] - 1
    rough = rough * last
    sizes = np.where(rough.any(axis=1, keepdims=True), np.abs(rough), last)
    rest = rough + _shared(shares[:, -1] - rough.sum(axis=1), sizes)
    return np.where(last, rest, np.take_along_axis(shares, players, axis=1))


def _shared(totals: Array, sizes: Array) -> Array:
    return np.asarray(totals[:, None] * (sizes / np.maximum(sizes.sum(axis=1), 1e-300)[:, None]))


def _logarithm(values: Array) -> Array:
    return np.asarray(np.log(np.where(values > 0, values, np.nan)))
