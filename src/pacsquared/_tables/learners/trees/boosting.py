"""Growing boosted trees on all folds in step, until their held-out loss stops falling."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.privacy import FEWEST_ROWS
from pacsquared._tables.learners.executor import Task
from pacsquared._tables.learners.learner import Candidate, Fold, Problem, SplitLearner
from pacsquared._tables.learners.readout import scored_candidate
from pacsquared._tables.learners.trees.forest import Boosted, Forest, tree_inputs
from pacsquared._tables.monotone import ramps

TREES = "trees"

_WAYS = ("greedy", "random")
_ROUNDS_TO_A_CHECK, _PATIENCE = 10, 3
_FASTEST = 0.35  # A learning rate.
_WORK = 4e9  # Rows times columns times trees, in one way of growing them.
_PRIOR_ROWS, _INNER_FOLDS, _MOST_LEVEL_MEANS = 10.0, 5, 8


@dataclass(frozen=True)
class Trees(SplitLearner):
    """Trees with the best splits, and trees with random ones, which are smoother.

    Attributes:
        quick: Grow few and small trees, in one way, to compare likelihoods by.
    """

    quick: bool = False

    @staticmethod
    def suits(problem: Problem) -> bool:
        return len(problem.y) >= 30 and problem.response.width <= (40 if problem.classifies else 12)

    def tasks(self, problem: Problem) -> list[Task]:
        def run(way: str, seconds: float | None) -> Any:
            digest = partial(problem.digest, f"{self} {way}")
            return problem.executor.remembered(digest, lambda: self._grow(problem, way, seconds))

        return [Task(partial(run, way), _cost(problem)) for way in _WAYS[: 1 if self.quick else 2]]

    def gather(self, problem: Problem, results: list[Any]) -> list[Candidate]:
        scorers = [
            Boosted([way[k] for way in results], level_means(problem, fold)[0], problem.classifies)
            for k, fold in enumerate(problem.folds)
        ]
        pairs = zip(scorers, problem.folds, strict=True)
        held = [s.scores(problem.features.take(fold.held)) for s, fold in pairs if len(fold.held)]
        return [scored_candidate(problem, TREES, scorers, held)]

    def _grow(self, problem: Problem, way: str, seconds: float | None) -> list[list[Forest]]:
        """Return each fold's forests, one for each target."""
        outputs, settings = problem.y.shape[1], self._settings(problem, way)
        if seconds is not None and seconds < _cost(problem):  # Fewer trees must go as far.
            hurried = settings["learning_rate"] * _cost(problem) / seconds
            settings["learning_rate"] = min(hurried, _FASTEST)
        inputs = [
            tree_inputs(problem.features, level_means(problem, f)[1])
            for f in problem.folds[: None if problem.features.codes.size else 1]
        ]
        if problem.signs is not None:
            signs = np.pad(problem.signs, (0, inputs[0].shape[1] - len(problem.signs)))
            settings["monotone_constraints"] = signs.tolist()
            settings["monotone_constraints_method"] = "intermediate"
            for x in inputs:  # Trees need no ramps, and would split on those columns too often.
                x[:, ramps(problem.signs)] = 0
        each = [
            _boost(problem, inputs, j, settings, seconds and seconds / outputs)
            for j in range(outputs)
        ]
        return [list(forests) for forests in zip(*each, strict=True)]

    def _settings(self, problem: Problem, way: str) -> dict[str, Any]:
        rows, columns = problem.features.dense.shape
        sums = problem.response.width
        sums = 1 if sums == 2 and problem.classifies else sums
        work = _WORK / (rows * (columns + 10) * sums * len(problem.folds))
        most = 250 if rows < 4000 else 500 if rows < 15_000 else 1000
        rounds = 60 if self.quick else int(np.clip(work, 60, most / math.sqrt(sums)))
        return {
            "rounds": rounds,
            "learning_rate": 0.2 if self.quick else float(np.clip(20 / rounds, 0.05, 0.2)),
            "num_leaves": 12 if self.quick else 24 if rows < 15_000 else 63,
            "min_data_in_leaf": int(
                np.clip(rows // 100, FEWEST_ROWS, 20 if way == "greedy" else FEWEST_ROWS)
            ),
            "feature_fraction": 1.0 if columns < 4 else 0.7 if columns < 100 else 0.3,
            "bagging_fraction": 0.8 if rows < 200_000 else 160_000 / rows,
            "bagging_freq": 1,
            "lambda_l2": 1.0,
            "extra_trees": way == "random",
            "max_bin": 63 if self.quick or columns > 100 else 255,
            "min_data_in_bin": 1,
            "seed": problem.seed % 2**31,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "feature_pre_filter": False,
            "use_missing": False,
            "verbose": -1,
        }


def _cost(problem: Problem) -> float:
    return 0.3 + len(problem.y) * len(problem.folds) * 2e-5


def _boost(
    problem: Problem,
    inputs: list[Array],
    output: int,
    settings: dict[str, Any],
    seconds: float | None,
) -> list[Forest]:
    import lightgbm

    deadline = time.monotonic() + (seconds or math.inf)
    settings, (objective, start) = dict(settings), _objective(problem, output)
    rounds = settings.pop("rounds")
    offsets = np.squeeze(start + problem.offsets[:, [output]])
    settings |= objective
    boosters, losses, labels = [], list[float](), problem.y
    if problem.response.deviance == "squared":
        labels = problem.response.link(labels, 0 * problem.offsets)

    def dataset(x: Array, rows: Array, weights: Array, **like: Any) -> Any:
        y, like = labels[rows, output], like | {"weight": weights[rows], "params": settings}
        return lightgbm.Dataset(x[rows], y, init_score=offsets[rows], **like)

    for k, fold in enumerate(problem.folds):
        part = partial(dataset, inputs[k % len(inputs)])
        rows = np.flatnonzero(fold.weights)
        booster = lightgbm.Booster(settings, data := part(rows, fold.weights))
        if len(fold.held):
            booster.add_valid(part(fold.held, problem.weights, reference=data), "held")
        boosters.append((booster, rows, fold.held))
    censored: Any = _Censored(problem) if problem.censored else None
    while len(losses) * _ROUNDS_TO_A_CHECK < rounds:
        for booster, rows, _ in boosters:
            for _ in range(_ROUNDS_TO_A_CHECK):
                booster.update(fobj=censored and censored.derivatives(rows))
        scores = (
            b.eval_valid(censored and censored.loss(held)) for b, _, held in boosters if len(held)
        )
        losses.append(sum(each[-1][2] for each in scores))
        stale = len(losses) - 1 - np.argmin(losses) >= _PATIENCE
        problem.executor.check()
        if stale or time.monotonic() > deadline:
            break
    best = (int(np.argmin(losses)) + 1) * _ROUNDS_TO_A_CHECK
    return [Forest.parse(booster.model_to_string(best), start) for booster, _, _ in boosters]


def _objective(problem: Problem, output: int) -> tuple[dict[str, Any], Array]:
    """LightGBM's loss for the likelihood's first parameter, and that parameter's start."""
    baseline = problem.response.baseline[:, output]
    match problem.response.deviance:
        case "classes" if len(baseline) > 2:
            return {"objective": "multiclass", "num_class": len(baseline)}, baseline
        case "classes":
            return {"objective": "binary"}, np.diff(baseline)
        case "intervals":
            return {"objective": "none", "metric": "none"}, baseline[:1]
        case "squared":
            return {"objective": "l2"}, baseline[:1]
    power = 1.1 if problem.response.deviance == "counts" else 1.5
    return {"objective": "tweedie", "tweedie_variance_power": power, "max_delta_step": 2}, baseline[
        :1
    ]


@dataclass(frozen=True)
class _Censored:
    """The normal log loss of intervals, at a scale that follows the held-out errors."""

    problem: Problem

    def derivatives(self, rows: Array) -> Callable[[Array, Any], tuple[Array, Array]]:
        def of(loc: Array, data: Any) -> tuple[Array, Array]:
            below, at, above = (self._losses(loc + nudge, rows, 0.7) for nudge in (-1e-3, 0, 1e-3))
            weights = self.problem.weights[rows] * 0.7**2
            curvature = np.clip((below + above - 2 * at) / 1e-6, 0.3, None)
            return weights * (above - below) / 2e-3, weights * curvature

        return of

    def loss(self, rows: Array) -> Callable[[Array, Any], tuple[str, float, bool]]:
        def of(loc: Array, data: Any) -> tuple[str, float, bool]:
            each = [self._losses(loc, rows, scale) for scale in 0.75 ** np.arange(-1, 8)]
            return "censored", float(np.min(each @ self.problem.weights[rows])), False

        return of

    def _losses(self, loc: Array, rows: Array, scale: float) -> Array:
        loc = loc - self.problem.offsets[rows, 0]
        raw = np.array([loc, np.full(len(loc), math.log(scale))])[:, None, :, None]
        return np.asarray(-self.problem.log_likelihoods(raw, rows)[0])


def level_means(problem: Problem, fold: Fold) -> tuple[Array, Array]:
    """Return each level's mean target, shrunk; and each row's, found without the row's own part."""
    codes, y = problem.features.codes, problem.y
    if not codes.size:
        return np.zeros((1, 0), np.float32), np.zeros((len(y), 0))
    if problem.classifies:
        y = y == np.arange(1, min(problem.response.likelihood.size, _MOST_LEVEL_MEANS + 1))
    y = y[:, :_MOST_LEVEL_MEANS]
    expected = np.exp(problem.offsets[:, 0]) if problem.response.likelihood.takes_exposure else 1.0
    overall = fold.weights @ y / np.sum(fold.weights * expected)

    def means(weights: Array) -> Array:
        def by_level(values: Array) -> Array:
            return np.bincount(codes.ravel(), np.repeat(values, codes.shape[1]), problem.embedded)

        sums = np.array([by_level(weights * column) for column in y.T]).T
        shrunk = (sums + _PRIOR_ROWS * overall) / (by_level(weights * expected) + _PRIOR_ROWS)[
            :, None
        ]
        return shrunk.astype(np.float32)

    whole = means(fold.weights)
    own, part = (
        whole[codes],
        np.random.default_rng(problem.seed).integers(_INNER_FOLDS, size=len(y)),
    )
    for k in range(_INNER_FOLDS):
        rows = (part == k) & (fold.weights > 0)
        own[rows] = means(fold.weights * (part != k))[codes[rows]]
    return whole, own
