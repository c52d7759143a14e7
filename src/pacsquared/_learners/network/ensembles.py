"""Groups of separate networks, trained under the objectives on log-likelihoods."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import jax
import numpy as np
from scipy import special

from pacsquared._arrays import Tree
from pacsquared._engine import posteriors
from pacsquared._engine.folds import FoldTrainer
from pacsquared._engine.history import History
from pacsquared._engine.model import Prior
from pacsquared._engine.training import Training
from pacsquared._engine.trees import count_rows
from pacsquared._learners.learner import Candidate, Problem, TableLearner
from pacsquared._learners.network.forward import NetworkMember
from pacsquared._learners.network.model import ScaledModel, TableNetwork
from pacsquared.objectives import FirstOrder, Mixture, Objective, SecondOrder

_STOPPING_POINTS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)
_FEW_STEPS = 100
_AUTO = ("first-order, smooth", "first-order", "pac2t", "pacm, smooth", "pacm")


@dataclass(frozen=True)
class Ensembles(TableLearner):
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

    def train(self, problem: Problem) -> list[Candidate]:
        executor, response, outputs = problem.executor, problem.response, problem.y.shape[1]
        widths = (array.shape[1] for array in problem.features[:3])
        network = TableNetwork(*widths, problem.embedded, self.hidden)  # type: ignore[call-arg]
        objectives = {label: _objective(label, problem.plenty) for label in self._labels}
        among, training = tuple(dict.fromkeys(objectives.values())), self._training(problem)
        data, place = (problem.features, problem.y), executor.placement
        trainer = FoldTrainer(data, self._posterior, among, place, _STOPPING_POINTS, self.kept)
        located = outputs * (not problem.classifies and not response.likelihood.takes_exposure)

        def run(
            fold: int, label: str, seconds: float | None, training: Training = training
        ) -> tuple[list[Tree], History]:
            smooth = label.endswith("smooth")
            prior = Prior((1.0 if problem.plenty else 0.2) if smooth else 3.0)
            return trainer.train(
                ScaledModel(network, response.likelihood, response.scaling, prior, outputs),
                objectives[label],
                replace(training, weight_decay=0.15 if smooth else 0.06, time_budget=seconds),
                problem.folds[fold].weights,
                np.random.SeedSequence([problem.seed, fold, *label.encode()]).generate_state(2),
                stop=executor.stop,
                prepare=partial(_prepare, label, located),
            )

        if executor.deadline is not None:  # Or the first runs would spend their time compiling.
            run(0, self._labels[0], None, replace(training, steps=1, checkpoint=None))
        runs = executor.over_folds(run, len(problem.folds), self._labels)
        most = max(history.step[-1] for folds in runs.values() for _, history in folds)
        if executor.deadline is not None and most < min(_FEW_STEPS, training.steps or 0):
            warnings.warn(
                f"the time budget allowed only {most} steps, too few to learn much; raise it",
                stacklevel=2,
            )
        return [each for label in runs for each in _candidates(problem, label, runs[label])]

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


def _candidates(
    problem: Problem, label: str, runs: Sequence[tuple[list[Tree], History]]
) -> list[Candidate]:
    """One for each stopping point. A run that was cut short has fewer, and repeats its last."""

    def members(stacked: Tree) -> list[NetworkMember]:
        each = (jax.tree.map(itemgetter(k), stacked["network"]) for k in range(count_rows(stacked)))
        return [NetworkMember(params, problem.y.shape[1]) for params in each]

    candidates = []
    for point in range(max(len(kept) for kept, _ in runs)):
        picks = [(kept, vars(history), min(point, len(kept) - 1)) for kept, history in runs]
        terms = {
            term: float(np.mean([history[term][i] for _, history, i in picks]))
            for term in ("step", "fit", "diversity", "penalty")
        }
        found = problem.candidate(label.split(",")[0], [members(kept[i]) for kept, _, i in picks])
        candidates.append(replace(found, label=label, terms=terms))
    return candidates
