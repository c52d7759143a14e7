"""The diagnosis of a NumPyro model."""

import inspect
import warnings
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from pacsquared._analysis.diagnosis.crossfit import LEVEL, OBJECTIVES, Trial
from pacsquared._analysis.diagnosis.folds import Fold, split_rows
from pacsquared._analysis.diagnosis.leads import Feature, array_features
from pacsquared._analysis.diagnosis.procedure import Subject, examine
from pacsquared._analysis.diagnosis.result import Diagnosis
from pacsquared._arrays import Array
from pacsquared._checks import check_count
from pacsquared._core.outcomes import Outcomes
from pacsquared.errors import InputError
from pacsquared.numpyro._compiling import check_jobs, side_by_side
from pacsquared.numpyro._fitting.trainer import Run, Trainer
from pacsquared.numpyro._model.program import Arguments
from pacsquared.numpyro._model.rows import RowSites
from pacsquared.numpyro._model.scorer import Scorer
from pacsquared.numpyro._prediction import Members, Prediction, covered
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
        features: A frame or a dict of arrays in which to look for repairs, and for the rows that
            gain. By default they are the model's arguments, by their names, less its outcomes.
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
    plain = Prediction(scorer, Members(firsts[0].last.draws), trainer.key)
    sites = list(scorer.outline.numbers)
    has_intervals = list(plain.errors(1)) == sites
    site = sites[0] if len(sites) == 1 and (has_intervals or plain.has_classes(sites[0])) else None

    def train(fold: Fold, objective: Objective) -> Trial:
        run = runs[id(fold)][OBJECTIVES.index(objective)]
        return _trial(trainer, run, fold.held, has_intervals, site)

    subject = Subject(train, features=columns)
    if site is not None:
        seen = plain.outcomes(site)
        if features is None:
            columns = [each for each in _arguments(scorer) if not _tells(each, seen)]
        if groups is not None and not any(_same_groups(x.values, split.units) for x in columns):
            columns += array_features({"group": np.asarray(groups).astype(str)}, len(seen))
        y = seen.y[:, 0] if seen.y.shape[1] == 1 else seen.y
        subject = Subject(train, y, columns, ends=seen.ends)
    found = examine(subject, split, least_gain)
    for problem in filter(None, (run.problem for run in seconds)):
        warnings.warn(f"a fit has not converged: {problem}", RuntimeWarning, stacklevel=2)
        return replace(
            found, finding="unconverged", symptom=None, regions=[], spreads=[], repairs=[]
        )
    return found


def _arguments(scorer: Scorer) -> list[Feature]:
    """The columns of those arguments that have a value for each row."""
    program, rows = scorer.program, len(scorer.weights)
    given = inspect.signature(program.model).bind(*program.args, **program.kwargs).arguments
    named: dict[Any, Any] = {}
    for name, value in given.items():
        value = getattr(value, "features", value)  # A translated PyMC model holds its own.
        named |= dict(value.items()) if hasattr(value, "items") else {name: value}
    arrays = {
        str(n): np.asarray(x) for n, x in named.items() if getattr(x, "shape", ())[:1] == (rows,)
    }
    return array_features(arrays, rows)


def _tells(feature: Feature, seen: Outcomes) -> bool:
    """Whether a column is the outcome in some form, or says whether that was censored."""
    values = feature.values[rows := seen.weights > 0]
    for outcome in (seen.y if seen.ends is None else seen.ends)[rows].T:
        known = np.isfinite(outcome)
        for signed in (values[known], -values[known]):
            if known.any() and (np.diff(signed[np.lexsort((signed, outcome[known]))]) >= 0).all():
                return True
    return seen.ends is not None and _same_groups(values, seen.exact[rows])


def _same_groups(one: Array, other: Array) -> bool:
    counts = {len(np.unique(x, axis=0)) for x in (one, other, np.column_stack([one, other]))}
    return len(counts) == 1


def _trial(trainer: Trainer, run: Run, held: Array, has_intervals: bool, site: str | None) -> Trial:
    scorer, states = trainer.scorer, run.states

    def prediction(candidate: int) -> Prediction:
        return Prediction(scorer, Members(states[candidate].draws), trainer.key)

    def inside(candidate: int) -> Array:
        """The share of each held-out row's values in their central intervals."""
        sums = np.zeros((len(scorer.weights), 2))
        for name, (errors, seen) in prediction(candidate).errors(_DRAWS).items():
            found = np.column_stack([seen.weights * covered(errors, seen, LEVEL), seen.weights])
            np.add.at(sums, scorer.rows_of_values(name), found)
        return np.asarray(sums[held, 0] / sums[held, 1])

    return Trial(
        np.array([state.steps for state in states]),
        lambda candidate: jax.device_get(states[candidate].members),
        lambda candidate, members: trainer.log_prob(states[candidate].params, members)[held],
        inside if has_intervals else None,
        (lambda candidate: prediction(candidate).distribution(site)[held]) if site else None,
    )
