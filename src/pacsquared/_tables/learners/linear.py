"""Ridge regression, which few rows often cannot improve on. Of log times it is the AFT model."""

from dataclasses import dataclass

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.families.normal import expected_between, variance_between
from pacsquared._tables.learners.learner import Candidate, Problem, TableLearner
from pacsquared._tables.learners.member import Features
from pacsquared._tables.learners.readout import Scorer, scored_candidate

LINEAR = "linear"
_MOST_ROWS, _MOST_INPUTS, _MOST_TARGETS = 1500, 500, 12
_PENALTIES = np.geomspace(0.01, 3000, 12)
_IMPUTATIONS = 12


@dataclass(frozen=True, eq=False)
class Plane(Scorer, kind="plane"):
    slopes: Array
    intercepts: Array

    def scores(self, features: Features) -> Array:
        return np.asarray(np.einsum("ri,io->ro", features.dense, self.slopes) + self.intercepts)[
            None
        ]


@dataclass(frozen=True)
class Ridge(TableLearner):
    """Each fold's penalty is the one that leaving out its own rows in turn prefers."""

    @staticmethod
    def suits(problem: Problem) -> bool:
        rows, inputs = problem.features.dense.shape
        small = rows <= _MOST_ROWS and inputs <= _MOST_INPUTS
        return small and problem.response.width <= _MOST_TARGETS and not problem.classifies

    def train(self, problem: Problem) -> list[Candidate]:
        planes = [_signed(problem, fold.weights) for fold in problem.folds]
        pairs = zip(planes, problem.folds, strict=True)
        held = [
            plane.scores(problem.features.take(fold.held))
            for plane, fold in pairs
            if len(fold.held)
        ]
        return [scored_candidate(problem, LINEAR, planes, held)]


def _signed(problem: Problem, weights: Array) -> Plane:
    """Leave out inputs whose slopes have a forbidden sign, until none has."""
    used = np.ones(problem.features.dense.shape[1], bool)
    signs = 0 if problem.signs is None else problem.signs[:, None]
    while True:
        plane = _fit(problem, weights, used)
        if not (wrong := np.any(plane.slopes * signs < 0, axis=1)).any():
            return plane
        used &= ~wrong


def _fit(problem: Problem, weights: Array, used: Array) -> Plane:
    rows = np.flatnonzero(weights)
    x = problem.features.dense[rows].astype(float) * used
    counts = weights[rows] / weights[rows].mean()
    y = problem.response.link(problem.y.astype(float), problem.offsets)[rows]
    centre, roots = counts @ x / len(rows), np.sqrt(counts)[:, None]
    basis, sizes, turn = np.linalg.svd(roots * (x - centre), full_matrices=False)
    shrunk = sizes**2 / (sizes**2 + _PENALTIES[:, None])
    leverage = np.minimum(shrunk @ basis.T**2 + counts / len(rows), 0.99)[..., None]
    unseen = np.zeros(y.shape)  # The variance of what censored outcomes may have been.
    for _ in range(_IMPUTATIONS if problem.censored else 1):
        mean = counts @ y / len(rows)
        parts = basis.T @ (roots * (y - mean))
        errors = (roots * (y - mean) - basis @ (shrunk[..., None] * parts)) / (1 - leverage)
        best = int(np.argmin(np.sum(errors**2, axis=(1, 2))))
        slopes = turn.T @ ((sizes / (sizes**2 + _PENALTIES[best]))[:, None] * parts)
        if problem.censored and problem.ends is not None:
            fitted = (x - centre) @ slopes + mean
            scale = np.sqrt(np.mean(errors[best] ** 2 + unseen)) + 1e-9
            low, high = (
                np.moveaxis(problem.ends[rows], -1, 0) - problem.offsets[rows] - fitted
            ) / scale
            y = np.where(low < high, fitted + scale * expected_between(low, high), y)
            unseen = np.where(low < high, scale**2 * variance_between(low, high), 0)
    return Plane(slopes * used[:, None], mean - centre @ slopes)
