"""From a first-order run to a finished fit. Under "auto", held-out rows choose how far to go."""

from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pacsquared._arrays import Array
from pacsquared._core.keeping import AUTO, EVIDENCE, Auto, best_share, effective_rows
from pacsquared._core.validation.folds import deal, shuffled_units
from pacsquared.errors import DivergenceError, InputError
from pacsquared.numpyro._fitting.trainer import Run, Trainer
from pacsquared.numpyro._prediction import Members
from pacsquared.objectives import FirstOrder, Objective

_FOLDS = 3


class Fit(NamedTuple):
    """An objective's fit to some rows, and why it has not converged if it has not."""

    members: Members
    objective: Objective | Auto
    problem: str | None


def finish(trainer: Trainer, first: Run, objective: Objective | Auto, units: Array) -> Fit:
    """Go on from a first-order run. Rows that share one of the ``units`` are held out together."""
    plain = Members(first.last.draws)
    if objective != AUTO:
        if (run := trainer.onward(first, objective)) is first:
            return Fit(plain, FirstOrder(), first.problem)
        return Fit(Members(run.last.draws, plain.draws), objective, run.problem)
    try:
        run = trainer.onward(first, AUTO)
        share = 0.0 if run is first else _share(trainer, first, run, units)
    except DivergenceError:
        return Fit(plain, AUTO, "second order diverged, so it stays at first order")
    if share:
        return Fit(Members(run.last.draws, plain.draws, share), AUTO, run.problem)
    return Fit(plain, AUTO, first.problem)


def _share(trainer: Trainer, first: Run, second: Run, units: Array) -> float:
    """Second order's weight beside first order: 0, unless it clearly predicts better.

    Fitting flatters the training rows by about half a nat for each parameter. So folds are fitted
    only if the gain there is neither too small to count, nor too large to be flattery.
    """
    weights = first.weights
    share, gain = best_share(first.last.log_prob, second.last.log_prob, weights)
    rows, independent = effective_rows(weights), effective_rows(np.bincount(units, weights))
    if gain * rows < EVIDENCE or len(np.unique(units[weights > 0])) < 2:
        return 0.0
    if gain * independent > EVIDENCE + 2 * sum(map(np.size, jax.tree.leaves(second.last.params))):
        return share
    scores = np.zeros((2, len(weights)))
    for held in held_out_rows(weights, units, _FOLDS, trainer.key):
        begun = trainer.first_order(np.where(held, 0.0, weights))
        scores[:, held] = [
            run.last.log_prob[held] for run in (begun, trainer.onward(begun, AUTO, brief=True))
        ]
    share, gain = best_share(scores[0], scores[1], weights)
    return share if gain * rows > EVIDENCE else 0.0


def as_units(weights: Array, groups: ArrayLike | None) -> Array:
    """Number the rows, or their groups."""
    if groups is None:
        return np.arange(len(weights))
    if np.shape(groups) != weights.shape:
        raise InputError(
            f"expected one group for each of {len(weights)} rows, not shape {np.shape(groups)}"
        )
    numbers: Array = pd.factorize(np.asarray(groups))[0]
    if (missing := np.flatnonzero((numbers < 0) & (weights > 0))).size:
        raise InputError(f"row {missing[0]} has no group; give it one")
    return np.maximum(numbers, 0)


def held_out_rows(weights: Array, units: Array, count: int, key: jax.Array) -> list[Array]:
    """For each fold, whether it holds out each row."""
    used, seed = np.flatnonzero(weights), int(np.asarray(jax.random.key_data(key))[-1])
    hands = deal(shuffled_units(units[used], seed), count)
    return [np.isin(np.arange(len(weights)), used[hand]) for hand in hands]
