"""The diagnosis of a NumPyro model."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from pacsquared._analysis.diagnosis.crossfit import LEVEL, OBJECTIVES, Trial
from pacsquared._analysis.diagnosis.folds import Fold, split_rows
from pacsquared._analysis.diagnosis.leads import array_features
from pacsquared._analysis.diagnosis.procedure import Subject, examine
from pacsquared._analysis.diagnosis.result import Diagnosis
from pacsquared._arrays import Array
from pacsquared._checks import check_count
from pacsquared.errors import InputError
from pacsquared.numpyro._compiling import check_jobs, side_by_side
from pacsquared.numpyro._fitting.trainer import Run, Trainer
from pacsquared.numpyro._model.program import Arguments
from pacsquared.numpyro._model.rows import RowSites
from pacsquared.numpyro._model.scorer import Scorer
from pacsquared.numpyro._scores import inside
from pacsquared.objectives import Objective

_DRAWS = 512


def diagnose(
    model: Callable[..., Any],
    arguments: Arguments,
    *,
    guide: Callable[..., Any] | None = None,
    num_particles: int = 16,
    steps: int = 2000,
    optimiser: Any = None,
    groups: ArrayLike | None = None,
    features: Any = None,
    least_gain: float | None = None,
    seed: int = 0,
    row_plate: str | None = None,
    data_sites: Collection[str] | None = None,
    row_latents: Collection[str] | None = None,
    n_jobs: int | None = None,
) -> Diagnosis:
    """Ask whether a model is wrong, and what that costs, as ``pacsquared.diagnose`` does.

    Args:
        model: The NumPyro model. Subsampling is turned off.
        arguments: Its arguments, with all the rows: a tuple, or a mapping of named ones.
        guide: As for ``fit``. Only an ``AutoEnsemble`` can find several modes.
        groups: Rows that share a value are held out together.
        features: A frame or a dict of arrays in which to look for the rows that gain.
        least_gain: The nats a row below which no alarm is raised.
        seed: Of the folds and the fits.
        n_jobs: As for ``compare``.
        num_particles, steps, optimiser, row_plate, data_sites, row_latents: As for ``fit``.

    Returns:
        The diagnosis. If any fit has not converged its finding is "unconverged", and a
        ``RuntimeWarning`` says why.
    """
    check_count("steps", steps, least=16)
    check_count("the seed", seed, least=0, most=2**32 - 1)
    check_jobs(n_jobs)
    scorer = Scorer.for_training(model, arguments, RowSites(row_plate, data_sites, row_latents))
    split = split_rows(scorer.weights, None if groups is None else np.asarray(groups), seed)
    columns = array_features(features, len(scorer.weights))
    settings = guide, num_particles, steps, optimiser, _DRAWS, jax.random.key(seed)
    trainer = Trainer(scorer, OBJECTIVES, *settings)
    if not any(trainer.second_order):
        raise InputError("with one particle both objectives are the same; use at least 2")
    firsts = side_by_side(trainer.first_order, [(fold.weights,) for fold in split.folds], n_jobs)
    seconds = side_by_side(trainer.onward, [(first, OBJECTIVES[1]) for first in firsts], n_jobs)
    runs = dict(zip(map(id, split.folds), zip(firsts, seconds, strict=True), strict=True))
    drawable = scorer.errors(*firsts[0].last.draws, trainer.key, _DRAWS).keys()
    has_intervals = drawable == scorer.outline.numbers.keys()

    def train(fold: Fold, objective: Objective) -> Trial:
        run = runs[id(fold)][OBJECTIVES.index(objective)]
        return _trial(trainer, run, fold.held, has_intervals)

    found = examine(Subject(train, features=columns), split, least_gain)
    for problem in filter(None, (run.problem for run in seconds)):
        warnings.warn(f"a fit has not converged: {problem}", RuntimeWarning, stacklevel=2)
        return replace(found, finding="unconverged", symptom=None, regions=[], spreads=[])
    return found


def _trial(trainer: Trainer, run: Run, held: Array, has_intervals: bool) -> Trial:
    scorer, states = trainer.scorer, run.states

    def covered(candidate: int) -> Array:
        """The share of each held-out row's values in their central intervals."""
        sums = np.zeros((len(scorer.weights), 2))
        for site, each in scorer.errors(*states[candidate].draws, trainer.key, _DRAWS).items():
            weights = scorer.value_weights[site]
            rows = np.broadcast_to(scorer.outline.numbers[site], weights.shape)
            np.add.at(sums, rows, np.stack([weights * inside(each, LEVEL), weights], axis=-1))
        return np.asarray(sums[held, 0] / sums[held, 1])

    return Trial(
        np.array([state.steps for state in states]),
        lambda candidate: jax.device_get(states[candidate].members),
        lambda candidate, members: trainer.log_prob(states[candidate].params, members)[held],
        covered if has_intervals else None,
    )
