"""Groups of separate networks, trained under the objectives on log-likelihoods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from scipy import special

from pacsquared._arrays import Tree
from pacsquared._engine import posteriors
from pacsquared._engine.folds import FoldTrainer
from pacsquared._engine.model import Prior
from pacsquared._engine.training import Training
from pacsquared._engine.trees import count_rows
from pacsquared._tables.learners.executor import Task
from pacsquared._tables.learners.learner import Candidate, Problem, SplitLearner
from pacsquared._tables.learners.member import Member
from pacsquared._tables.learners.network.forward import NetworkMember
from pacsquared._tables.learners.network.model import ScaledModel, TableNetwork
from pacsquared._tables.learners.network.stopping import (
    Run,
    best_stops,
    finished_folds,
    history_terms,
    warn_if_rushed,
)
from pacsquared.objectives import FirstOrder, Mixture, Objective, SecondOrder

_STOPPING_POINTS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)
_AUTO = ("first-order, smooth", "first-order", "pac2t", "pacm, smooth", "pacm")


@dataclass(frozen=True)
class Ensembles(SplitLearner):
    """Its attributes are the estimators' arguments, and how many members a group keeps.

    Noisy or smooth tables need a narrow prior and slow periodic features, and finely detailed
    ones the opposite, so an objective is trained in both ways.
    """

    objective: str
    posterior: str
    members: int
    hidden: tuple[int, ...]
    steps: int | None
    learning_rate: float
    batch_size: int | None
    kept: int

    def tasks(self, problem: Problem) -> list[Task]:
        if problem.executor.deadline is not None:  # Or the first runs would only compile.
            self._run(problem, 0, self._labels[0], None, steps=1, checkpoint=None)
        folds = range(len(problem.folds))
        return [
            Task(partial(self._run, problem, k, name), 1.0) for k in folds for name in self._labels
        ]

    def gather(self, problem: Problem, results: list[Run]) -> list[Candidate]:
        warn_if_rushed(problem, results, self._training(problem).steps or 0)
        variants = zip(self._labels, finished_folds(results, len(self._labels)), strict=True)
        return best_stops(problem, dict(variants))

    def _run(
        self, problem: Problem, fold: int, label: str, seconds: float | None, **changes: Any
    ) -> Run:
        executor, response, outputs = problem.executor, problem.response, problem.y.shape[1]
        widths = (array.shape[1] for array in problem.features[:3])
        network = TableNetwork(*widths, problem.embedded, self.hidden)  # type: ignore[call-arg]
        among = tuple(dict.fromkeys(_objective(each, problem.plenty) for each in self._labels))
        data = (problem.features, problem.y, problem.ends)[: 2 if problem.ends is None else 3]
        trainer = FoldTrainer(
            data, self._posterior, among, executor.placement, _STOPPING_POINTS, self.kept
        )
        located = outputs * (not problem.classifies and not response.likelihood.takes_exposure)
        smooth = label.endswith("smooth")
        prior = Prior((1.0 if problem.plenty else 0.2) if smooth else 3.0)
        changes |= {"weight_decay": 0.15 if smooth else 0.06, "time_budget": seconds}
        kept, history = trainer.train(
            ScaledModel(network, response.likelihood, response.scaling, prior, outputs),
            _objective(label, problem.plenty),
            replace(self._training(problem), **changes),
            problem.folds[fold].weights,
            np.random.SeedSequence([problem.seed, fold, *label.encode()]).generate_state(2),
            stop=executor.stop,
            prepare=partial(_prepare, label, located),
        )
        members = [_members(stacked, outputs) for stacked in kept]
        return Run(members, history_terms(history), executor.stop.is_set())

    @property
    def _labels(self) -> Sequence[str]:
        # One member has no diversity, so that every objective is first order.
        alone = self.posterior == "point" or self.members == 1
        name = "first-order" if alone else self.objective
        return _AUTO if name == "auto" else (f"{name}, smooth", name)

    @property
    def _posterior(self) -> posteriors.Posterior:
        return {
            "ensemble": posteriors.Ensemble(self.members),
            "point": posteriors.Point(),
            "mean-field": posteriors.MeanField(draws=self.members, initial_scale=0.01),
            "low-rank": posteriors.LowRank(draws=self.members, initial_scale=0.01),
            "full-rank": posteriors.FullRank(draws=self.members, initial_scale=0.01),
        }[self.posterior]

    def _training(self, problem: Problem) -> Training:
        rows = len(problem.y) if problem.plenty else min(len(problem.y), 4000)
        steps = np.interp(np.log(rows), np.log([1e3, 3e3, 1e4, 1e6]), [1000, 2000, 8000, 16_000])
        return Training(
            steps=self.steps or int(steps),
            batch_size=self.batch_size or (64 if rows < 20_000 else 128),
            learning_rate=self.learning_rate,
            clip_norm=1.0,
            checkpoint=problem.executor.folder,
        )


def _objective(label: str, plenty: bool) -> Objective:
    # PAC^m below strength 1 pulls every member toward every row. That stops it overfitting, but
    # blurs separate modes, so where overfitting is no danger only a trace is kept.
    return {
        "first-order": FirstOrder(),
        "pac2": SecondOrder(tight=False),
        "pac2t": SecondOrder(),
        "pacm": Mixture(strength=0.995 if plenty or label.endswith("smooth") else 0.9),
    }[label.split(",")[0]]


def _prepare(label: str, located: int, state: Tree) -> Tree:
    """Start smooth members with low frequencies, and PAC^m members at different levels.

    Members that start in order take one mode each everywhere, rather than swapping modes from row
    to row. The first ``located`` outputs are locations, and the next their scales.
    """
    network = state.get("mean", state)["network"]
    if label.endswith("smooth") and "frequency" in network:
        network["frequency"] = network["frequency"] / 8
    bias = network["layers"][-1]["bias"]
    if label.startswith("pacm") and bias.ndim == 2:
        levels = special.ndtri((np.arange(len(bias)) + 0.5) / len(bias))
        start = np.zeros_like(bias)
        start[:, :located], start[:, located : 2 * located] = levels[:, None], -0.5
        network["layers"][-1]["bias"] = bias + start
    return state


def _members(stacked: Tree, outputs: int) -> list[Member]:
    each = (jax.tree.map(itemgetter(k), stacked["network"]) for k in range(count_rows(stacked)))
    return [NetworkMember(params, outputs) for params in each]
