"""Draws in which rows share the doubt about a fit, and not their noise."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pacsquared._arrays import Array

_MOST_SHARED = 0.7  # Of a row's variance.


@dataclass(frozen=True)
class Doubt:
    """How the rows' means would move together if the model were fitted to other data.

    Attributes:
        moves: ``[directions, rows, outputs]``: independent moves, of one standard deviation each.
        relative: Whether they are shares of the mean, rather than in the target's units.
        trained_on: How many rows the model learned from. Its overall level is known no better
            than the mean of that many, whatever ``moves`` says.
    """

    moves: Array
    relative: bool
    trained_on: float

    def take(self, rows: Array | slice) -> "Doubt":
        return replace(self, moves=self.moves[:, rows])

    def coupled(self, draws: Array, mean: Array, rng: np.random.Generator) -> Array:
        """Reorder independent ``[draws, rows, outputs]`` by a Gaussian copula.

        Each row keeps its own draws, so its distribution is as before. Several outputs are
        reordered together, by their standardised sum.
        """
        count, sd = len(draws), np.maximum(draws.std(axis=0), 1e-300)
        size = (draws / sd).sum(axis=2)
        order = np.argsort(size, axis=0)
        scores = special.ndtri((np.arange(count) + 0.5) / count)
        # What a row's outcome gains for each unit of its normal score.
        slope = np.maximum(scores @ np.take_along_axis(size, order, axis=0) / count, 1e-3)
        moves = (self.moves * (mean if self.relative else 1) / sd).sum(axis=2)
        level = np.sqrt(max(1 / self.trained_on - np.sum(moves.mean(axis=1) ** 2), 0))
        loadings = np.vstack([moves, level * size.std(axis=0)]) / slope
        loadings /= np.sqrt(np.maximum((loadings**2).sum(axis=0) / _MOST_SHARED, 1))
        own = np.sqrt(1 - (loadings**2).sum(axis=0)) * rng.normal(size=size.shape)
        ranks = (rng.normal(size=(count, len(loadings))) @ loadings + own).argsort(0).argsort(0)
        return np.take_along_axis(draws, np.take_along_axis(order, ranks, 0)[..., None], axis=0)
