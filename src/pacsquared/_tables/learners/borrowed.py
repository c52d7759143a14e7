"""Other libraries' estimators as members, and any model's predictions as a learner's scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.privacy import rough
from pacsquared._core.targets.base import Target
from pacsquared._storage.codec import EstimatorError, Stored
from pacsquared._tables.estimators import fitted, is_frozen, name_of, predictions, seeded, using
from pacsquared._tables.learners.executor import Task
from pacsquared._tables.learners.learner import Candidate, Fold, Problem, SplitLearner, TableLearner
from pacsquared._tables.learners.member import Features
from pacsquared._tables.learners.readout import Scorer, scored_candidate
from pacsquared._tables.learners.trees.boosting import level_means
from pacsquared._tables.learners.trees.forest import tree_inputs
from pacsquared.errors import InputError

BASE = "base"
_LEAST_SHARE = 0.05  # Of the median prediction: what one of 0 or less counts as under a logarithm.
_LEAST_PROBABILITY = 0.003
_PROBES = 64
_REMEDY = "a member gets the table as an array of numbers, so leave out steps that name columns"


@dataclass(frozen=True, eq=False)
class Placing(Stored, kind="placing"):
    """From predictions at an exposure of 1, or class probabilities, to a scorer's scores."""

    target: Target
    least: Array

    @classmethod
    def fit(cls, target: Target, predicted: Array) -> Self:
        least = np.array([rough(_LEAST_SHARE * np.median(x) + 1e-30) for x in np.abs(predicted.T)])
        positive = target.logarithmic or not target.likelihood.in_support(np.array(-1.0))
        return cls(target, least if positive else np.full(len(least), -np.inf))

    def __call__(self, predicted: Array) -> Array:
        if self.target.classifies:
            return np.log(predicted + _LEAST_PROBABILITY).T[..., None]
        y = self.target.encoded(Outcomes.of(np.maximum(predicted, self.least)))[0].astype(float)
        return self.target.link(y, self.target.offsets(np.zeros(len(y))))[None]


@dataclass(frozen=True, eq=False)
class Given(Scorer, kind="given"):
    """The base's own predictions."""

    placing: Placing

    def scores(self, features: Features) -> Array:
        return self.placing(_base_rates(features))


class AroundBase(TableLearner):
    """A spread that depends on the base's prediction alone, which few rows suffice for."""

    def train(self, problem: Problem) -> list[Candidate]:
        features = problem.features
        given = Given(Placing.fit(problem.response, _base_rates(features)))
        held = [given.scores(features.take(fold.held)) for fold in problem.folds if len(fold.held)]
        return [scored_candidate(problem, BASE, [given] * len(problem.folds), held)]


@dataclass(frozen=True, eq=False)
class Lent(Scorer, kind="lent"):
    """Fitted estimators, one for each target. A file keeps only their places.

    Attributes:
        level_means: The mean target of each level of large categories, which are further inputs.
        inputs, checksum: Their number of inputs, and a sum of what they make of made-up ones, by
            which a file knows them again.
    """

    estimators: list[Any]
    placing: Placing
    level_means: Array
    inputs: int
    checksum: float | None = None

    def __post_init__(self) -> None:
        probes = np.sin(np.arange(_PROBES * self.inputs, dtype=np.float32) ** 2 % 1009)
        try:
            found = _predicted(self.estimators, probes.reshape(_PROBES, -1), self.placing.target)
        except InputError:
            if self.checksum is None:
                raise
            raise EstimatorError from None
        checksum = float(np.abs(found[:, :1] if self.placing.target.classifies else found).mean())
        if self.checksum is None:
            object.__setattr__(self, "checksum", checksum)
        elif not np.isclose(checksum, self.checksum, rtol=1e-4, atol=0):
            raise EstimatorError

    def scores(self, features: Features) -> Array:
        x = tree_inputs(features, self.level_means[features.codes])
        return self.placing(_predicted(self.estimators, x, self.placing.target))


@dataclass(frozen=True, eq=False)
class Borrowed(SplitLearner, kind="borrowed"):
    """Copies of an estimator predict the folds; then one that learned from all rows is kept."""

    name: str
    estimator: Any = field(default=None, repr=False)

    @classmethod
    def of(cls, estimator: Any) -> Self:
        if is_frozen(estimator):
            raise InputError(
                "a member is fitted to each fold, so it cannot be frozen; pass a fitted model as "
                "base=, or its predictions as a column"
            )
        return cls(name_of(estimator), estimator)

    def tasks(self, problem: Problem) -> list[Task]:
        if self.estimator is None:
            raise InputError(f"a file does not hold the {self.name}; put it in learners again")
        if problem.censored:
            raise InputError(f"{self.name} would take censored outcomes as seen; leave it out")
        if problem.classifies and not hasattr(self.estimator, "predict_proba"):
            raise InputError(f"{self.name} gives no probabilities; use one with predict_proba")
        if not problem.classifies and hasattr(self.estimator, "predict_proba"):
            raise InputError(f"{self.name} predicts classes; use a regressor")
        folds = [fold for fold in problem.folds if len(fold.held)]
        every = Fold(np.max([fold.weights for fold in problem.folds], axis=0), np.arange(0))
        if len(folds) == len(problem.folds) == 1:  # Its training rows are all that there are.
            return [Task(lambda _: self._fit(problem, folds[0]), 1.0)]
        return [Task(lambda _, f=f: self._fit(problem, f), 0.3) for f in (*folds, every)]  # type: ignore[misc]

    def gather(self, problem: Problem, results: list[Any]) -> list[Candidate]:
        held = [predicted for *_, predicted in results if predicted is not None]
        placing = Placing.fit(problem.response, np.vstack(held))
        estimators, means, inputs, _ = results[-1]
        scorers = [Lent(estimators, placing, means, inputs)] * len(problem.folds)
        return [scored_candidate(problem, self.name, scorers, list(map(placing, held)))]

    def _fit(self, problem: Problem, fold: Fold) -> tuple[list[Any], Array, int, Array | None]:
        (means, own), features = level_means(problem, fold), problem.features
        x, rows = tree_inputs(features, own), np.flatnonzero(fold.weights)
        y = problem.y.astype(int) if problem.classifies else _rates(problem.observed, features)
        weights = fold.weights * np.exp(features.log_exposure)
        with using(self.estimator, "be fitted", _REMEDY):
            copy = seeded(self.estimator, problem.seed)
            found = [fitted(copy, x[rows], each[rows], weights[rows]) for each in y.T]
        held = _predicted(found, x[fold.held], problem.response) if len(fold.held) else None
        return found, means, x.shape[1], held


def _predicted(estimators: Sequence[Any], x: Array, target: Target) -> Array:
    if not target.classifies:
        return np.column_stack([predictions(each, x) for each in estimators])
    found = np.zeros((len(x), target.width))  # A fold may lack a class.
    with using(estimators[0], "predict"):
        found[:, np.asarray(estimators[0].classes_, int)] = estimators[0].predict_proba(x)
    return found


def _base_rates(features: Features) -> Array:
    return _rates(np.asarray(features.base)[:, None], features)


def _rates(amounts: Any, features: Features) -> Array:
    return np.asarray(amounts / np.exp(features.log_exposure, dtype=float)[:, None])
