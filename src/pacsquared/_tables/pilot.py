"""Quick trial fits, by which held-out rows choose among ways to pose a table's problem."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from pacsquared._core.likelihoods.scaling import resolution
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.targets.heads import Heads
from pacsquared._core.validation.differences import mean_and_error
from pacsquared._tables.learners.baseline import Baseline
from pacsquared._tables.learners.executor import Task
from pacsquared._tables.learners.learner import Fold, Problem, TableLearner
from pacsquared._tables.learners.trees.boosting import Trees
from pacsquared._tables.lineup import load_trees
from pacsquared._tables.scoring import Scorecard
from pacsquared.errors import InputError

_MOST_ROWS, _ROWS_A_SECOND = 6000, 400
_FOLDS = 3
_LOG_LOSS = 0.4  # More of it, since under a heavy tail a few rows decide the other scores.
_CLEAR_GAIN = 0.01


def _learner(problem: Problem) -> TableLearner:
    """A fit whose learners include no trees needs no LightGBM."""
    with suppress(InputError):
        if Trees.suits(problem):
            load_trees()
            return Trees(quick=True)
    return Baseline()


def choose(problems: Sequence[Problem], outcomes: Outcomes) -> int:
    """Return the number of the best of some problems that share their rows and folds.

    Another must be clearly better than the first. With little time, only two are tried.
    """
    first = problems[0]
    if len(problems) == 1:
        return 0
    left = first.executor.seconds_left or 1e3
    problems = problems[: 2 if left < 1 else None]
    most = min(_MOST_ROWS, int(_ROWS_A_SECOND * (1 + left)))
    folds, rng = (
        [fold for fold in first.folds if len(fold.held)][:_FOLDS],
        np.random.default_rng(first.seed),
    )
    held = rng.permutation(first.held_rows(len(folds)))[: most * 3 // 5]
    others = np.setdiff1d(np.flatnonzero(np.min([fold.weights for fold in folds], axis=0)), held)
    rows = np.sort(np.concatenate([held, rng.permutation(others)[: most - len(held)]]))
    folds = [Fold(fold.weights[rows], np.flatnonzero(np.isin(rows, fold.held))) for fold in folds]
    executor = replace(first.executor, folder=None, deadline=None, _advance=lambda share: None)
    trials = [replace(each.take(rows, folds), executor=executor) for each in problems]
    learner = _learner(trials[0])

    def predict(trial: Problem) -> Any:
        (candidate,) = learner.gather(trial, [task.run(None) for task in learner.tasks(trial)])
        exposure = trial.features.log_exposure[trial.held_rows()]
        return trial.response.mixture(Heads.end_to_end(candidate.held_out), exposure)

    predicted = executor.run([Task(lambda _, trial=trial: predict(trial), 1.0) for trial in trials])  # type: ignore[misc]
    outcomes = outcomes.take(rows[trials[0].held_rows()])
    card = Scorecard(
        outcomes, predicted[0], cell=0.0 if first.classifies else resolution(outcomes.y[:, 0])
    )
    pool = card.pool(predicted)
    alone = map(pool.weighted, np.eye(len(problems)))
    losses = np.array([each.loss() + _LOG_LOSS * each.log_loss() for each in alone])
    errors = [mean_and_error(each - pool.log_lik[0], card.weights)[1] for each in pool.log_lik]
    losses[1:] += _CLEAR_GAIN + np.nan_to_num(errors[1:])
    return int(np.nanargmin(losses))
