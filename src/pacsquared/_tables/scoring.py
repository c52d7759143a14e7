"""The loss by which predictions of held-out rows are compared, and pools of them are weighted.

It adds the CRPS, the log loss and the squared error of the mean, since each is blind where
another is not. The first and last count as shares of a reference's, so that all three change by
about 0.01 when errors shrink by 1%. Classes and censored outcomes have only the scores that are
proper for them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.classes import ClassDistribution
from pacsquared._core.outcomes import WORST, Outcomes
from pacsquared.objectives import CRPS, Distances, Mixture, Predictions

_LOG_LOSS, _SQUARED_ERROR = 0.3, 0.1
_PRIOR_ROWS = 0.3  # Each candidate starts with this many rows in its favour.


class Marks(NamedTuple):
    """One prediction's log-likelihoods, its cdf on the grid, and the errors of its mean."""

    log_lik: Array
    cdf: Array
    errors: Array


class Scorecard:
    """Scores predictions of the same rows.

    Distances are integrated on a grid for each row, which is drawn from ``reference``. So they are
    found once for any pool of the predictions, whatever the members' family.

    Args:
        points: Roughly how many the grids of all rows may have together.
        cell: If given, outcomes count as intervals this wide, so that masses and densities compare.
    """

    def __init__(
        self, outcomes: Outcomes, reference: Any, points: int = 50_000, cell: float = 0.0
    ) -> None:
        self.outcomes, self.cell, self.weights, y = outcomes, cell, outcomes.shares, outcomes.y
        self.numeric = not isinstance(reference, ClassDistribution) and outcomes.ends is None
        self.grid = self.widths = self.above = np.zeros((0, *y.shape))
        self.outside, self.unit = 0.0, np.ones(1)
        if self.numeric:
            self.unit = np.sqrt(reference.variance().reshape(y.shape).mean(axis=0)) + 1e-300
            count = int(np.clip(points // y.size, 8, 96))
            ranks = np.round((1 - np.cos(np.linspace(0, np.pi, count))) / 2 * (3 * count - 1))
            draws = reference.sample(3 * count, joint=False).reshape(-1, *y.shape)
            edges = np.sort(draws, axis=0)[ranks.astype(int)]
            self.grid, self.widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges, axis=0)
            self.above = np.clip(edges[1:] - y, 0, self.widths)
            beyond = np.maximum(edges[0] - y, 0) + np.maximum(y - edges[-1], 0)
            self.outside = float(self.weights @ (beyond / self.unit).mean(axis=1))
        elif getattr(reference, "ordered", False):
            self.above = (np.arange(len(reference.classes) - 1)[:, None, None] >= y).astype(float)
            self.widths = np.ones(self.above.shape)
        counts = self.weights[:, None] / self.unit / y.shape[1]
        self.widths, self.above = ((each * counts).ravel() for each in (self.widths, self.above))
        self.sizes = 1.0, 1.0
        alone = self.pool([reference])
        self.sizes = max(alone.crps(), 1e-12), max(alone.products.item(), 1e-12)

    def loss(self, predicted: Any) -> float:
        return self.pool([predicted]).loss()

    def log_lik(self, predicted: Any) -> Array:
        y = self.outcomes.y
        if self.cell and self.numeric:
            return np.asarray(
                np.fmax(predicted.log_prob(y - self.cell / 2, y + self.cell / 2), WORST)
            )
        return np.asarray(np.fmax(self.outcomes.log_prob(predicted), WORST))

    def pool(self, predictions: Sequence[Any]) -> "Pool":
        """Return their equal pool."""
        log_lik, cdf, errors = map(np.array, zip(*map(self._marks, predictions), strict=True))
        areas = cdf @ self.widths
        misses = areas + self.above.sum() - 2 * cdf @ self.above + self.outside
        pairs = areas + areas[:, None] - 2 * (cdf * self.widths) @ cdf.T
        return Pool(
            log_lik,
            self.weights,
            (_LOG_LOSS if len(self.widths) else 1.0) / self.outcomes.y.shape[1],
            misses / self.sizes[0],
            pairs / self.sizes[0],
            errors @ errors.T / self.sizes[1],
            np.full((len(log_lik), 1), 1 / len(log_lik)),
        )

    def _marks(self, predicted: Any) -> Marks:
        y, cdf, errors = self.outcomes.y, np.zeros(0), np.zeros(0)
        if self.numeric:
            cdf = np.array([predicted.cdf(points) for points in self.grid])
            errors = (predicted.mean().reshape(y.shape) - y) / self.unit
            errors = np.clip(errors, -1e3, 1e3) * np.sqrt(self.weights[:, None] / y.shape[1])
        elif len(self.widths):
            cdf = np.cumsum(predicted.probabilities(), axis=1).T[:-1]
        return Marks(self.log_lik(predicted), cdf.ravel(), errors.ravel())


@dataclass(frozen=True, eq=False)
class Pool(Predictions):
    """Whole predictions as the members of one mixture. Its loss is convex in their weights.

    Attributes:
        misses, pairs: Mean distances over the rows: to the outcome, and between each two members.
        products: The mean products of each two members' errors.
    """

    log_lik: Array
    row_weights: Array
    log_weight: float
    misses: Array
    pairs: Array
    products: Array
    weights: Array

    @property
    def log_likelihoods(self) -> Array:
        return self.log_lik

    @property
    def distances(self) -> Distances:
        return Distances(
            self.misses[:, None], np.diag(self.pairs)[:, None], self.pairs @ self.weights
        )

    def weighted(self, weights: Array) -> "Pool":
        return replace(self, weights=(weights / weights.sum())[:, None])

    def crps(self) -> float:
        return float(CRPS().loss(self).item())

    def log_loss(self) -> float:
        return float(self.row_weights @ Mixture().loss(self))

    def loss(self) -> float:
        squares = (self.weights.T @ self.products @ self.weights).item()
        return self.crps() + self.log_weight * self.log_loss() + _SQUARED_ERROR * float(squares)

    def best(self, among: Array) -> "Pool":
        """Return the pool of least loss among the marked members, seeking it from this one."""
        from scipy.optimize import minimize

        prior = _PRIOR_ROWS * self.log_weight / len(self.row_weights)

        def pool(logits: Array) -> Pool:
            weights = np.zeros(len(among))
            weights[among] = np.exp(logits)
            return self.weighted(weights)

        def loss(logits: Array) -> float:
            found = pool(logits)
            return 100 * (found.loss() - prior * float(np.log(found.weights[among]).sum()))

        start = np.log(self.weights[among, 0] + 0.01)
        return pool(
            minimize(loss, start, bounds=[(-12, 8)] * len(start), tol=1e-6, options={"eps": 1e-6}).x
        )
