"""Fitting a Gaussian process: its kernel on subsets of rows, and its folds in closed form."""

import math
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from pacsquared._arrays import Array, blocks
from pacsquared._core.families.normal import expected_between
from pacsquared._tables.learners.executor import Task
from pacsquared._tables.learners.learner import Candidate, Problem, SplitLearner
from pacsquared._tables.learners.member import Features
from pacsquared._tables.learners.process.kernel import Kernel, Process, distances_to, process_inputs
from pacsquared._tables.learners.readout import scored_candidate

PROCESS = "gaussian-process"

_MOST_ROWS, _MOST_INPUTS, _MOST_TARGETS = 3000, 200, 12
_SUBSET, _STEPS, _RATE = 320, 50, 0.15
_LEAST_NOISE = 1e-6
_IMPUTATIONS = 6
_PROBES, _ROUNDING = 64, 0.01


@dataclass(frozen=True)
class GaussianProcess(SplitLearner):
    """It costs the cube of its rows, so of a larger table it takes 3,000 at random."""

    @staticmethod
    def suits(problem: Problem) -> bool:
        rows, inputs = len(problem.y), sum(part.shape[1] for part in problem.features[:2])
        left = problem.executor.seconds_left or math.inf
        small = rows <= 1.5 * _MOST_ROWS and inputs <= _MOST_INPUTS and _cost(rows) < 2 * left
        return small and problem.response.width <= _MOST_TARGETS

    def tasks(self, problem: Problem) -> list[Task]:
        def run(seconds: float | None) -> Any:
            digest = partial(problem.digest, repr(self))
            return problem.executor.remembered(digest, lambda: _fit(problem, seconds))

        return [Task(run, _cost(len(problem.y)))]

    def gather(self, problem: Problem, results: list[Any]) -> list[Candidate]:
        ((process, held_out),) = results
        return [scored_candidate(problem, PROCESS, [process] * len(problem.folds), held_out)]


def _cost(rows: int) -> float:
    return 0.05 + 0.7 * (min(rows, _SUBSET) / _SUBSET) ** 2 + (min(rows, _MOST_ROWS) / 2400) ** 3


def _fit(problem: Problem, seconds: float | None) -> tuple[Process, list[Array]]:
    """Return the process on all training rows, and what it would score without each fold."""
    rng = np.random.default_rng(problem.seed)
    weights = np.max([fold.weights for fold in problem.folds], axis=0)
    used = np.sort(rng.permutation(np.flatnonzero(weights))[:_MOST_ROWS])
    x = process_inputs(problem.features.take(used)).astype(np.float32)
    y = problem.response.link(problem.y.astype(float), problem.offsets)[used]
    mean, spread = np.average(y, axis=0, weights=weights[used]), y.std(axis=0) + 1e-9
    relative = weights[used] / weights[used].mean()
    deadline = time.monotonic() + (seconds or math.inf) / 2
    modelled = slice(1 if problem.classifies and y.shape[1] == 2 else None)
    kernel, noise = _learn_kernel(
        x.astype(float), ((y - mean) / spread)[:, modelled], relative, rng, deadline
    )
    covariances = kernel.against(x.astype(float))
    covariance = np.vstack([covariances(x[rows].astype(float)) for rows in blocks(len(x), 32)])
    precision = _inverse(covariance + np.diag(noise / relative))
    if problem.censored and problem.ends is not None:
        y = _imputed(
            y, problem.ends[used, 0].T - problem.offsets[used, 0], mean, precision / spread**2
        )
    process = Process(kernel, x, precision @ (y - mean), mean, problem.classifies)
    held_out = []
    for fold in (fold for fold in problem.folds if len(fold.held)):
        out = fold.weights[used] == 0
        coefficients = process.coefficients.copy()
        if out.any():
            coefficients -= precision[:, out] @ linalg.solve(
                precision[np.ix_(out, out)], coefficients[out], assume_a="pos", check_finite=False
            )
        own = Process(kernel, x[~out], coefficients[~out], mean, problem.classifies)
        held_out.append(own.scores(problem.features.take(fold.held)))
    probes = problem.features.take(used[:_PROBES])
    return _rounded(process, probes, math.sqrt(noise) * spread.min()), held_out


def _rounded(process: Process, probes: Features, noise: float) -> Process:
    """Single precision predicts far sooner, so take it if its errors are lost in the noise."""
    single = replace(process, coefficients=process.coefficients.astype(np.float32))
    error = np.abs(single.scores(probes) - process.scores(probes)).max()
    return single if error < _ROUNDING * noise else process


def _imputed(y: Array, ends: Array, mean: Array, precision: Array) -> Array:
    """Put each censored target at its expected value, given the process on the other rows."""
    y, censored = y.copy(), ends[0] < ends[1]
    scale = np.diag(precision)[censored] ** -0.5
    for _ in range(_IMPUTATIONS):
        loc = y[censored, 0] - (precision[censored] @ (y - mean))[:, 0] * scale**2
        y[censored, 0] = loc + scale * expected_between(*(ends[:, censored] - loc) / scale)
    return y


def _inverse(matrix: Array) -> Array:
    factor = linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    lower = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    whole = lower + lower.T
    np.fill_diagonal(whole, np.diag(lower))
    return np.asarray(whole)


def _learn_kernel(
    x: Array, y: Array, weights: Array, rng: np.random.Generator, deadline: float
) -> tuple[Kernel, float]:
    """Adam on the marginal likelihood of subsets: in turn random, and the neighbours of one row."""
    inputs = x.shape[1]
    start = np.concatenate([np.full(2 * inputs, -0.5 * math.log(inputs)), np.log([1.0, 0.2, 0.1])])
    start[inputs : 2 * inputs] -= 0.7
    logs, first, second = start.copy(), 0.0, 0.0
    for step in range(1, _STEPS + 1):
        kernel = Kernel(np.exp(logs[:-3]).reshape(2, -1), np.exp(logs[-3:-1]))
        rows = rng.permutation(len(x))
        if step % 2 == 0:
            rows = np.argsort(np.sum(((x - x[rows[0]]) * kernel.rates[0]) ** 2, axis=1))
        rows = rows[:_SUBSET]
        noise = (math.exp(logs[-1]) + _LEAST_NOISE) / weights[rows]
        gradient = _gradient(kernel, x[rows], y[rows], noise) + 0.1 * (logs - start)
        first, second = 0.8 * first + 0.2 * gradient, 0.95 * second + 0.05 * gradient**2
        move = first / (1 - 0.8**step) / (np.sqrt(second / (1 - 0.95**step)) + 1e-3)
        logs = np.clip(logs - 2 * _RATE * (1 - step / (_STEPS + 1)) * move, -14, 5)
        if time.monotonic() > deadline:
            break
    kernel = Kernel(np.exp(logs[:-3]).reshape(2, -1), np.exp(logs[-3:-1]))
    return kernel, math.exp(logs[-1]) + _LEAST_NOISE


def _gradient(kernel: Kernel, x: Array, y: Array, noise: Array) -> Array:
    """Of the negative log marginal likelihood, in the logarithms of rates, variances and noise."""
    scaled = [x * rates for rates in kernel.rates]
    smooth, rough = (distances_to(each)(each) for each in scaled)
    decay = kernel.variances[0] * np.exp(-smooth)
    parts = decay * (1 + smooth + smooth**2 / 3), kernel.variances[1] * np.exp(-rough)
    precision = _inverse(parts[0] + parts[1] + np.diag(noise + 1e-7 * kernel.variances.sum()))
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
