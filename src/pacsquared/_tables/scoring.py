"""The loss by which predictions of held-out rows are compared, and pools of them are weighted.

It adds the CRPS, the log loss and the squared error of the mean, since each is blind where
another is not. The first and last count as shares of a reference's, so that all three change by
about 0.01 when errors shrink by 1%. Classes and censored outcomes have only the scores that are
proper for them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.classes import ClassDistribution
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.validation.stacking import mixed

_LOG_LOSS, _SQUARED_ERROR = 0.3, 0.1
_WORST = -1e6
_PRIOR_ROWS = 0.3  # Each candidate starts with this many rows in its favour.


class Scores(NamedTuple):
    """One prediction's log-likelihoods, its cdf on the grid, and the errors of its mean."""

    log_lik: Array
    cdf: Array
    errors: Array


class Scorecard:
    """Scores predictions of the same rows.

    The CRPS is integrated on a grid for each row, which is drawn from ``reference``. On one grid
    it is a quadratic in a pool's weights, whatever the members' family.

    Args:
        points: Roughly how many the grids of all rows may have together.
        cell: If given, outcomes count as intervals this wide, so that masses and densities compare.
    """

    def __init__(
        self, outcomes: Outcomes, reference: Any, points: int = 50_000, cell: float = 0.0
    ) -> None:
        self.outcomes, self.cell, y = outcomes, cell, outcomes.y
        self.weights = outcomes.weights / outcomes.weights.sum()
        self.numeric = not isinstance(reference, ClassDistribution) and outcomes.ends is None
        self.grid = self.widths = self.above = np.zeros((0, *y.shape))
        self.outside, self.unit = 0.0, np.ones(1)
        if self.numeric:
            self.unit = np.sqrt(reference.variance().reshape(y.shape).mean(axis=0)) + 1e-300
            draws = int(np.clip(points // y.size, 8, 96))
            edges = np.sort(reference.sample(3 * draws).reshape(-1, *y.shape), axis=0)
            edges = edges[
                np.round((1 - np.cos(np.linspace(0, np.pi, draws))) / 2 * (3 * draws - 1)).astype(
                    int
                )
            ]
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
        pool = self.pool([self.scores(reference)])
        self.sizes = max(pool.crps.item(), 1e-12), max(pool.squares.item(), 1e-12)

    def scores(self, predicted: Any) -> Scores:
        y, cdf, errors = self.outcomes.y, np.zeros(0), np.zeros(0)
        if self.numeric:
            cdf = np.array([predicted.cdf(points) for points in self.grid])
            errors = (predicted.mean().reshape(y.shape) - y) / self.unit
            errors = np.clip(errors, -1e3, 1e3) * np.sqrt(self.weights[:, None] / y.shape[1])
        elif len(self.widths):
            cdf = np.cumsum(predicted.probabilities(), axis=1).T[:-1]
        return Scores(self.log_lik(predicted), cdf.ravel(), errors.ravel())

    def log_lik(self, predicted: Any) -> Array:
        if self.cell and self.numeric:
            y = self.outcomes.y
            return np.asarray(
                np.fmax(predicted.log_prob(y - self.cell / 2, y + self.cell / 2), _WORST)
            )
        return np.asarray(np.fmax(self.outcomes.log_prob(predicted), _WORST))

    def pool(self, each: Sequence[Scores]) -> "Pool":
        log_lik, cdf, errors = map(np.array, zip(*each, strict=True))
        hits = cdf @ self.above
        crps = (cdf * self.widths) @ cdf.T - hits - hits[:, None] + self.above.sum() + self.outside
        log_weight = (_LOG_LOSS if len(self.widths) else 1.0) / self.outcomes.y.shape[1]
        return Pool(
            log_lik,
            self.weights,
            log_weight,
            crps / self.sizes[0],
            errors @ errors.T / self.sizes[1],
        )


@dataclass(frozen=True, eq=False)
class Pool:
    """The loss of any weighted mixture of some predictions. It is convex in the weights."""

    log_lik: Array
    row_weights: Array
    log_weight: float
    crps: Array
    squares: Array

    def loss(self, weights: Array) -> float:
        quadratic = weights @ (self.crps + _SQUARED_ERROR * self.squares) @ weights
        return float(quadratic + self.log_weight * self.log_loss(weights))

    def log_loss(self, weights: Array) -> float:
        return -float(self.row_weights @ mixed(self.log_lik, weights))

    def best(self, among: Array) -> Array:
        """Return the weights of least loss, with 0 for predictions that are not marked."""
        from scipy.optimize import minimize
        from scipy.special import softmax

        quadratic = (self.crps + _SQUARED_ERROR * self.squares)[np.ix_(among, among)]
        ratios = np.exp(self.log_lik[among] - self.log_lik[among].max(axis=0))
        prior = _PRIOR_ROWS * self.log_weight / len(self.row_weights)

        def loss(logits: Array) -> tuple[float, Array]:
            w = softmax(logits)
            density = w @ ratios
            value = w @ quadratic @ w - self.log_weight * self.row_weights @ np.log(density)
            slope = 2 * quadratic @ w - self.log_weight * ratios @ (self.row_weights / density)
            slope = w * slope - prior
            return 100 * (value - prior * np.log(w).sum()), 100 * (slope - w * slope.sum())

        start, weights = np.zeros(among.sum()), np.zeros(len(among))
        found = minimize(loss, start, jac=True, bounds=[(-10, 10)] * len(start), tol=1e-6)
        weights[among] = softmax(found.x)
        return weights
