"""Fitting a Gaussian process: its kernel on subsets of rows, and its folds in closed form."""

import math
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, optimize

from pacsquared._arrays import Array, blocks
from pacsquared._core.families.normal import expected_between
from pacsquared._core.privacy import FEWEST_ROWS
from pacsquared._tables.learners.executor import Task
from pacsquared._tables.learners.learner import Candidate, Problem, SplitLearner
from pacsquared._tables.learners.member import Features
from pacsquared._tables.learners.process.kernel import (
    Kernel,
    Line,
    Process,
    distances_to,
    process_inputs,
)
from pacsquared._tables.learners.process.points import inducing_points
from pacsquared._tables.learners.readout import scored_candidate

PROCESS = "gaussian-process"

_MOST_ROWS, _MOST_POINTS, _MOST_INPUTS, _MOST_TARGETS = 4500, 1400, 200, 12
_ROWS_TO_SHARE_LENGTHS, _SUBSET_OF_A_FOLD, _STEPS_OF_A_FOLD = 700, 200, 30
_JITTER = 1e-6
_SUBSET, _STEPS, _RATE = 320, 50, 0.15
_LEAST_NOISE = 1e-6
_IMPUTATIONS = 6
# Of the priors on a constrained input's slope, in the target's sds, and on the factor on all such.
_SLOPE_SD, _FACTOR_SD = 0.4, 0.5
_PROBES, _ROUNDING = 64, 0.01


@dataclass(frozen=True)
class GaussianProcess(SplitLearner):
    """It is written through points that are not rows, and learns from at most 4,500 rows."""

    @staticmethod
    def suits(problem: Problem) -> bool:
        rows, inputs = len(problem.y), sum(part.shape[1] for part in problem.features[:2])
        left = problem.executor.seconds_left or math.inf
        small = FEWEST_ROWS <= rows <= _MOST_ROWS and inputs <= _MOST_INPUTS
        return small and _cost(rows) < 2 * left and problem.response.width <= _MOST_TARGETS

    def tasks(self, problem: Problem) -> list[Task]:
        def run(seconds: float | None) -> Any:
            digest = partial(problem.digest, repr(self))
            return problem.executor.remembered(digest, lambda: _fit(problem, seconds))

        return [Task(run, _cost(len(problem.y)))]

    def gather(self, problem: Problem, results: list[Any]) -> list[Candidate]:
        ((process, held_out),) = results
        return [scored_candidate(problem, PROCESS, [process] * len(problem.folds), held_out)]


def _cost(rows: int) -> float:
    return (
        0.05 + 0.7 * (min(rows, _SUBSET) / _SUBSET) ** 2 + rows * min(rows, _MOST_POINTS) ** 2 / 6e9
    )


def _fit(problem: Problem, seconds: float | None) -> tuple[Process, list[Array]]:
    """Return the process on all training rows, and what it would score without each fold."""
    rng, deadline = (
        np.random.default_rng(problem.seed),
        time.monotonic() + (seconds or math.inf) / 2,
    )
    weights = np.max([fold.weights for fold in problem.folds], axis=0)
    used = np.sort(rng.permutation(np.flatnonzero(weights))[:_MOST_ROWS])
    x, counts = process_inputs(problem.features.take(used)), weights[used] / weights[used].mean()
    signs = np.zeros(0) if problem.signs is None else problem.signs
    tied = np.flatnonzero(signs)
    lines, free = _SLOPE_SD * signs[tied] * x[:, tied], ~np.isin(np.arange(x.shape[1]), tied)
    x, centre = x * free, counts @ lines / len(x)
    lines -= centre
    y = problem.response.link(problem.y.astype(float), problem.offsets)[used]
    mean, spread = np.average(y, axis=0, weights=counts), y.std(axis=0) + 1e-9
    y, ends = (y - mean) / spread, None
    if problem.censored and problem.ends is not None:
        ends = (problem.ends[used, 0].T - problem.offsets[used, 0] - mean) / spread
    modelled = y[:, : 1 if problem.classifies and y.shape[1] == 2 else None]
    folds = [fold for fold in problem.folds if len(fold.held)]
    seen = [fold.weights[used] > 0 for fold in folds]
    # Lengths learned from few rows would flatter those rows, so then each fold has its own.
    apart = len(used) < _ROWS_TO_SHARE_LENGTHS and len(folds) > 1
    effort = (_SUBSET_OF_A_FOLD, _STEPS_OF_A_FOLD) if apart else (_SUBSET, _STEPS)
    logs = [
        _learn_kernel(x[own], lines[own], modelled[own], counts[own], rng, deadline, *effort)
        for own in (seen if apart else [slice(None)])
    ]
    kernel, noise = _kernel(np.mean(logs, axis=0))
    rates = np.sqrt(kernel.variances @ kernel.rates**2)
    points = inducing_points(x, rates, min(len(x), _MOST_POINTS), rng).astype(np.float32)
    whole = _Regression(kernel, noise, points, x, counts)

    def process(regression: _Regression, rows: Array) -> Process:
        factor, line, added = regression.factor(rows), None, 0 * y
        if len(tied):
            turned = np.array([-1, 1]) if problem.classifies else 1
            found = regression.slopes(factor, rows, y * turned, lines) * turned
            factors, added = regression.factors(factor, rows, y, lines @ found)
            slopes = np.zeros((len(signs), y.shape[1]))
            slopes[tied] = _SLOPE_SD * signs[tied, None] * found * spread
            line = Line(slopes, centre @ found * spread, factors)
        left = y - added, None if ends is None else ends - added.T
        coefficients = regression.coefficients(factor, rows, *left) * spread
        kernel = replace(regression.kernel, rates=regression.kernel.rates * free)
        return Process(kernel, points, coefficients, mean, problem.classifies, line)

    held_out = []
    for k, (fold, rows) in enumerate(zip(folds, seen, strict=True)):
        own = _Regression(*_kernel(logs[k]), points, x, counts) if apart else whole
        held_out.append(process(own, rows).scores(problem.features.take(fold.held)))
    probes, final = problem.features.take(used[:_PROBES]), process(whole, np.ones(len(x), bool))
    return _rounded(final, probes, math.sqrt(noise) * spread.min()), held_out


class _Regression:
    """The process as a ridge regression on its covariances with the points, made orthogonal."""

    def __init__(
        self, kernel: Kernel, noise: float, points: Array, x: Array, counts: Array
    ) -> None:
        covariances = kernel.against(points.astype(float))
        among, with_rows = (
            np.vstack([covariances(each[rows].astype(float)) for rows in blocks(len(each), 32)])
            for each in (points, x)
        )
        among[np.diag_indices(len(points))] += _JITTER * kernel.variances.sum()
        self.kernel, self.root = kernel, linalg.cholesky(among, lower=True, check_finite=False)
        self.precisions = np.sqrt(counts / noise)[:, None]
        basis = linalg.solve_triangular(self.root, with_rows.T, lower=True, check_finite=False)
        self.design = basis.T * self.precisions
        self.gram = self.design.T @ self.design + np.eye(len(points))

    def factor(self, rows: Array) -> Any:
        """What the other methods need, to fit the marked rows."""
        left_out = self.design[~rows]
        return linalg.cho_factor(self.gram - left_out.T @ left_out, lower=True, check_finite=False)

    def slopes(self, factor: Any, rows: Array, y: Array, lines: Array) -> Array:
        """Return the slopes on ``lines``, none below 0, that go best with a fit to the rest."""
        root, aims = self._beside(factor, rows, y, lines)
        return np.transpose([optimize.nnls(root, aim)[0] for aim in aims.T])

    def factors(self, factor: Any, rows: Array, y: Array, lines: Array) -> tuple[Array, Array]:
        """Let a coarser process scale each target's line. Return its coefficients, and those."""
        count = min(len(self.root), len(y) // FEWEST_ROWS)  # These points are spread over all rows.
        basis = _FACTOR_SD * self.design[:, :count] / self.precisions
        found = np.zeros((len(self.root), y.shape[1]))
        for k, (own, line) in enumerate(zip(y.T[..., None], lines.T[..., None], strict=True)):
            root, aim = self._beside(factor, rows, own - line, basis * line)
            found[:count, k] = linalg.solve_triangular(root, aim[:, 0])
        coefficients = linalg.solve_triangular(self.root, _FACTOR_SD * found, lower=True, trans="T")
        return coefficients, lines * np.maximum(1 + basis @ found[:count], 0)

    def _beside(self, factor: Any, rows: Array, y: Array, x: Array) -> tuple[Array, Array]:
        """Pose a ridge regression on ``x``, fitted jointly with the process, as least squares."""
        both, count = (np.hstack([x, y]) * self.precisions)[rows], x.shape[1]
        shared = linalg.solve_triangular(factor[0], self.design[rows].T @ both, lower=True)
        products = both.T @ both - shared.T @ shared
        root = linalg.cholesky(products[:count, :count] + np.eye(count))
        return root, linalg.solve_triangular(root, products[:count, count:], trans="T")

    def coefficients(self, factor: Any, rows: Array, y: Array, ends: Array | None) -> Array:
        """Fit the marked rows. A censored one stands at its expected value, given the others."""
        design, precisions, y = self.design[rows], self.precisions[rows], y[rows]
        if ends is not None:
            hidden, scale = ends[0, rows] < ends[1, rows], 1 / precisions[:, 0]
            leverage = np.sum(linalg.solve_triangular(factor[0], design.T, lower=True) ** 2, axis=0)
            for _ in range(_IMPUTATIONS):
                fitted = design @ linalg.cho_solve(factor, design.T @ (y * precisions)) / precisions
                loc, sd = (
                    y[:, 0] - (y - fitted)[:, 0] / (1 - leverage),
                    scale / np.sqrt(1 - leverage),
                )
                y[hidden, 0] = (loc + sd * expected_between(*(ends[:, rows] - loc) / sd))[hidden]
        solved = linalg.cho_solve(factor, design.T @ (y * precisions), check_finite=False)
        return linalg.solve_triangular(self.root, solved, lower=True, trans="T", check_finite=False)


def _rounded(process: Process, probes: Features, noise: float) -> Process:
    """Single precision predicts far sooner, so take it if its errors are lost in the noise."""
    single = replace(process, coefficients=process.coefficients.astype(np.float32))
    error = np.abs(single.scores(probes) - process.scores(probes)).max()
    return single if error < _ROUNDING * noise else process


def _inverse(matrix: Array) -> Array:
    factor = linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    lower = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    whole = lower + lower.T
    np.fill_diagonal(whole, np.diag(lower))
    return np.asarray(whole)


def _learn_kernel(
    x: Array,
    lines: Array,
    y: Array,
    weights: Array,
    rng: np.random.Generator,
    deadline: float,
    subset: int,
    steps: int,
) -> Array:
    """Adam on the marginal likelihood of subsets: in turn random, and the neighbours of one row.

    Returns the logarithms of the rates, the variances and the noise.
    """
    inputs = x.shape[1]
    start = np.concatenate([np.full(2 * inputs, -0.5 * math.log(inputs)), np.log([1.0, 0.2, 0.1])])
    start[inputs : 2 * inputs] -= 0.7
    logs, first, second = start.copy(), 0 * start, 0 * start
    for step in range(1, steps + 1):
        kernel, noise = _kernel(logs)
        rows = rng.permutation(len(x))
        if step % 2 == 0:
            rows = np.argsort(np.sum(((x - x[rows[0]]) * kernel.rates[0]) ** 2, axis=1))
        rows = rows[:subset]
        gradient = _gradient(kernel, x[rows], y[rows], noise / weights[rows], lines[rows])
        gradient += 0.1 * (logs - start)
        first, second = 0.8 * first + 0.2 * gradient, 0.95 * second + 0.05 * gradient**2
        move = first / (1 - 0.8**step) / (np.sqrt(second / (1 - 0.95**step)) + 1e-3)
        logs = np.clip(logs - 2 * _RATE * (1 - step / (steps + 1)) * move, -14, 5)
        if time.monotonic() > deadline:
            break
    return logs


def _kernel(logs: Array) -> tuple[Kernel, float]:
    kernel = Kernel(np.exp(logs[:-3]).reshape(2, -1), np.exp(logs[-3:-1]))
    return kernel, math.exp(logs[-1]) + _LEAST_NOISE


def _gradient(kernel: Kernel, x: Array, y: Array, noise: Array, lines: Array) -> Array:
    """Of the negative log marginal likelihood, in the logarithms of rates, variances and noise."""
    scaled = [x * rates for rates in kernel.rates]
    smooth, rough = (distances_to(each)(each) for each in scaled)
    decay = kernel.variances[0] * np.exp(-smooth)
    parts = decay * (1 + smooth + smooth**2 / 3), kernel.variances[1] * np.exp(-rough)
    own = np.diag(noise + 1e-7 * kernel.variances.sum())
    precision = _inverse(parts[0] + parts[1] + own + lines @ lines.T)
    solved = precision @ y
    blame = (y.shape[1] * precision - solved @ solved.T) / 2
    slopes = decay * (1 + smooth) / 3, parts[1] / np.maximum(rough, 1e-4)
    rates = []
    for z, slope in zip(scaled, slopes, strict=True):
        pull = blame * slope
        rates.append(2 * (np.sum(z * (pull @ z), axis=0) - pull.sum(axis=1) @ z**2))
    return np.concatenate(
        [*rates, [np.vdot(blame, part) for part in parts], [np.diag(blame) @ noise]]
    )
