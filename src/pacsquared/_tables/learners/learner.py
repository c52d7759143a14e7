"""What a learner of tables is given, and what it returns."""

import functools
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.adjustments.base import least
from pacsquared._core.distributions.members import log_average
from pacsquared._core.outcomes import WORST
from pacsquared._core.targets.base import Target
from pacsquared._core.targets.heads import Heads
from pacsquared._storage import FORMAT_VERSION
from pacsquared._storage.codec import Stored
from pacsquared._tables.learners.executor import Executor, Task
from pacsquared._tables.learners.member import Features, Member
from pacsquared._tables.learners.spilled import Spilled

FIRST_ORDER = "first-order"
_WILD_NATS = (
    12.0  # Below the baseline. That member is there for such rows, so others need not widen.
)
_SCALE_STEP, _LOG_FACTORS = 0.3, (-0.35, 1.2)


class Fold(NamedTuple):
    """Every row's weight in training, and the rows that are held out, whose weight is 0."""

    weights: Array
    held: Array


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way to predict that the blend may use. ``Problem.candidate`` makes it.

    Attributes:
        name: The kind of learner that its weight is reported under.
        members: Each fold's.
        held_out: For each fold that has held-out rows, what its members predict for them.
        objective: The objective that its weight is reported under.
        curves: Its learning curve, by name, if it has one.
    """

    name: str
    members: Sequence[Sequence[Member]]
    held_out: Sequence[Heads]
    objective: str = FIRST_ORDER
    curves: dict[str, dict[str, list[float]]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Problem:
    """A table that is ready to learn from.

    Attributes:
        features: Every row's.
        y: The targets ``[rows, outputs]``, in the units that members predict in. A censored one
            stands at its expected value.
        response: The likelihood, and the way back to the target's units.
        folds: A member is fitted to each. With ``time=`` the last holds out no rows.
        embedded: One more than the largest of ``features.codes``.
        seed: For every random choice.
        executor: Runs tasks side by side, and keeps the time budget.
        weights: Every row's weight, whatever its fold.
        ends: ``[rows, outputs, 2]``: the interval that each target stands for, if any is not exact.
        observed: The targets in their own units.
        signs: If predictions must be monotone, 1 or -1 for each of ``features.dense`` that they
            may only rise or only fall with, and 0 for the others.
        spilled: Of a table too large to hold, all the rows that no fold holds out, on disk.
    """

    features: Features
    y: Array
    response: Target
    folds: Sequence[Fold]
    embedded: int
    seed: int
    executor: Executor
    weights: Array
    ends: Array | None = None
    observed: Array | None = None
    signs: Array | None = None
    spilled: Spilled | None = None

    @property
    def censored(self) -> bool:
        """Whether any of those intervals comes of censoring."""
        return self.response.censored

    @property
    def classifies(self) -> bool:
        """Whether ``y`` holds the numbers of classes."""
        return self.response.classifies

    @property
    def offsets(self) -> Array:
        """What exposure adds to each row's first parameter, as ``[rows, outputs]``."""
        return self.response.offsets(self.features.log_exposure)

    def candidate(
        self, name: str, members: Sequence[Sequence[Member]], objective: str = FIRST_ORDER
    ) -> Candidate:
        """Return the candidate of each fold's members, with their out-of-fold predictions.

        Args:
            name: What ``selection_.learners`` reports its weight under.
            members: For each fold, the members that were fitted to it.
            objective: What ``selection_.weights`` reports its weight under.
        """
        held_out = []
        for own, fold in zip(members, self.folds, strict=True):
            if len(fold.held):
                features = self.features.take(fold.held)
                held_out.append(
                    Heads.mixed([self.response.settled(m.predict(features)) for m in own])
                )
        return Candidate(name, members, held_out, objective)

    def held_rows(self, folds: int | None = None) -> Array:
        """The rows that the first folds hold out, in the order of their predictions."""
        return np.concatenate([fold.held for fold in self.folds[:folds]])

    def log_likelihoods(self, raw: Array, rows: Array) -> Array:
        """Score ``[size, heads, rows, outputs]`` on these rows, as ``[heads, rows]``."""
        ends, exposure = None if self.ends is None else self.ends[rows], self.features.log_exposure
        return self.response.log_likelihoods(raw, self.y[rows], ends, exposure[rows])

    def rescaled(self, heads: Heads, rows: Array) -> tuple[float, Array]:
        """Return the best log factor on the scale of ``heads``, and the ``rows``' scores at it."""
        target = self.response
        unfloored = replace(target.scaling, floor=-40.0)
        baseline = np.broadcast_to(target.baseline[:, None, None], heads.raw[:, :1].shape)
        lowest = np.fmax(self.log_likelihoods(baseline, rows)[0] - _WILD_NATS, WORST)

        def scores(log_factor: float) -> Array:
            raw = target.likelihood.widened(heads.raw, unfloored, log_factor)
            return np.asarray(
                np.fmax(log_average(heads.shares, self.log_likelihoods(raw, rows)), lowest)
            )

        best = least(lambda x: -float(self.weights[rows] @ scores(x)), _SCALE_STEP, _LOG_FACTORS[1])
        return (best := max(best, _LOG_FACTORS[0])), scores(best)

    def digest(self, name: str) -> str:
        """What a checkpoint of the named work is known by."""
        return hashlib.sha256(f"{name} {self._digest}".encode()).hexdigest()

    @functools.cached_property
    def _digest(self) -> str:
        digest = hashlib.sha256(
            repr((FORMAT_VERSION, self.seed, self.response.likelihood)).encode()
        )
        weights = (fold.weights for fold in self.folds)
        for array in (*self.features, self.y, self.ends, self.signs, *weights):
            digest.update(b"" if array is None else array.tobytes())
        return digest.hexdigest()

    def output(self, number: int) -> "Problem":
        """The problem of the target of this ``number`` alone."""
        one = slice(number, number + 1)
        ends = None if self.ends is None else self.ends[:, one]
        return replace(self, y=self.y[:, one], response=self.response.output(number), ends=ends)

    def take(self, rows: Array, folds: Sequence[Fold]) -> "Problem":
        """The problem of some rows, with folds of those."""
        ends = None if self.ends is None else self.ends[rows]
        features, weights = self.features.take(rows), self.weights[rows]
        return replace(
            self, features=features, y=self.y[rows], folds=folds, weights=weights, ends=ends
        )


class TableLearner(Stored, ABC):
    """A way to learn members from a table. Pass one in an estimator's ``learners``.

    Write it as a frozen dataclass with a ``train`` method.
    """

    @abstractmethod
    def train(self, problem: Problem) -> list[Candidate]:
        """Fit members to each of ``problem.folds``, and offer them by ``problem.candidate``."""

    def tasks(self, problem: Problem) -> list[Task]:
        """Split training into work that can run side by side."""
        return [Task(lambda seconds: self.train(problem), 1.0)]

    def gather(self, problem: Problem, results: list[Any]) -> list[Candidate]:
        """Make candidates of the tasks' results."""
        return [candidate for result in results for candidate in result]


class SplitLearner(TableLearner):
    """A learner that gives ``tasks`` and ``gather`` instead of ``train``."""

    def train(self, problem: Problem) -> list[Candidate]:
        return self.gather(problem, problem.executor.run(self.tasks(problem)))
