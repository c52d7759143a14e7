"""Fit one model in several ways, and let held-out rows choose."""

import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pacsquared._arrays import Array
from pacsquared._checks import check_count
from pacsquared._core.validation.differences import mean_and_error
from pacsquared._core.validation.folds import deal, shuffled_units
from pacsquared._engine.noise import as_key
from pacsquared.errors import DivergenceError, InputError
from pacsquared.numpyro._comparison import BASELINE, LEVEL, NUTS, Accuracy, Candidate, Comparison
from pacsquared.numpyro._compiling import check_jobs, side_by_side
from pacsquared.numpyro._fit import as_predictor
from pacsquared.numpyro._fitting.nuts import Sampler
from pacsquared.numpyro._fitting.trainer import Run, Trainer
from pacsquared.numpyro._model.program import Arguments, split_arguments
from pacsquared.numpyro._model.rows import RowSites
from pacsquared.numpyro._model.scorer import Draws, Scorer
from pacsquared.numpyro._predictor import Predictor
from pacsquared.numpyro._saving import Contents
from pacsquared.numpyro._scores import crps, inside, mixture_scores
from pacsquared.objectives import FirstOrder, Mixture, Objective, SecondOrder

_DRAWS = 512


def compare(
    model: Callable[..., Any],
    train: Arguments,
    held_out: Arguments | None = None,
    *,
    folds: int = 5,
    groups: ArrayLike | None = None,
    objectives: Mapping[str, Objective] | None = None,
    nuts: bool | None = None,
    guide: Callable[..., Any] | None = None,
    num_particles: int = 16,
    steps: int = 3000,
    optimiser: Any = None,
    draws: int = 512,
    key: jax.Array | int = 0,
    row_plate: str | None = None,
    data_sites: Collection[str] | None = None,
    row_latents: Collection[str] | None = None,
    n_jobs: int | None = None,
) -> Comparison:
    """Fit a model under the ELBO, under other objectives and by NUTS, and score each on new rows.

    Args:
        model: The NumPyro model.
        train: Its arguments: a tuple of positional ones, or a mapping of named ones.
        held_out: Its arguments for other rows. Without them, folds of the training rows are used.
        folds: How many.
        groups: A label for each row that is scored. A group is held out together, and counts as
            one observation in the standard errors.
        objectives: Candidates by name, beside "first-order", which is always one. By default
            "pac2t" is ``SecondOrder()`` and "pacm" is ``Mixture()``.
        nuts: Whether "nuts" is a candidate. By default it is with folds, and not with ``held_out``.
        guide, num_particles, steps, optimiser, draws, key: As for ``fit``.
        row_plate, data_sites, row_latents: As for ``fit``.
        n_jobs: Threads for the folds and candidates; -1 is one a core. The result is the same.

    Returns:
        Each candidate's scores and predictor. What speaks against the verdict is in its
        ``warnings``, and is also raised as a ``RuntimeWarning``.

    Raises:
        DivergenceError: If the first-order fit diverges, since the others start from it.

    Example:
        >>> import numpy as np, numpyro, numpyro.distributions as dist
        >>> def model(y):
        ...     mean = numpyro.sample("mean", dist.Normal(0, 10))
        ...     numpyro.sample("y", dist.Normal(mean, 1), obs=y)
        >>> compare(model, (np.random.default_rng(0).normal(0, 3, 200),)).best
        'pacm'
    """
    check_count("folds", folds, least=2)
    check_jobs(n_jobs)
    nuts = held_out is None if nuts is None else nuts
    objectives = _checked(objectives, nuts)
    new = None if held_out is None else split_arguments(held_out)
    scorer = Scorer.for_training(model, train, RowSites(row_plate, data_sites, row_latents))
    held = _folds(scorer.weights, groups, folds, as_key(key)) if new is None else []
    settings = guide, num_particles, steps, optimiser, draws, as_key(key)
    trainer = Trainer(scorer, list(objectives.values()), *settings)
    trainings = [*(np.where(rows, 0.0, scorer.weights) for rows in held), scorer.weights]
    sampler = Sampler(trainer, draws) if nuts else None
    fits, failures = _fit_all(trainer, objectives, sampler, trainings, n_jobs)
    if new is not None:
        scorer = fits[BASELINE][-1].predictor._bind(*new, observed=True)[0]
        held = [scorer.weights > 0]
    units, candidates = _units(scorer.weights, groups), {}
    baseline = _HeldOut.gather(scorer, fits[BASELINE], held)
    for name, each in fits.items():
        result = baseline if name == BASELINE else _HeldOut.gather(scorer, each, held)
        if name != BASELINE and np.isnan(result.log_lik).any():
            failures[name] = "its members overflow on held-out rows; lower the objective's strength"
        else:
            candidates[name] = result.candidate(each, baseline, units)
    comparison = Comparison(candidates, failures)
    for warning in comparison.warnings:
        warnings.warn(warning, RuntimeWarning, stacklevel=2)
    return comparison


def _checked(objectives: Mapping[str, Objective] | None, nuts: bool) -> dict[str, Objective]:
    if objectives is None:
        objectives = {"pac2t": SecondOrder(), "pacm": Mixture()}
    if (
        not isinstance(objectives, Mapping)
        or objectives.get(BASELINE, FirstOrder()) != FirstOrder()
        or (nuts and NUTS in objectives)
    ):
        raise InputError(
            f"objectives must map names other than {BASELINE!r} and {NUTS!r} to objectives"
        )
    return {BASELINE: FirstOrder(), **objectives}


def _units(weights: Array, groups: ArrayLike | None) -> Array:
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
    return numbers


def _folds(weights: Array, groups: ArrayLike | None, count: int, key: jax.Array) -> list[Array]:
    """For each fold, whether it holds out each row."""
    used, seed = np.flatnonzero(weights), int(np.asarray(jax.random.key_data(key))[-1])
    hands = deal(shuffled_units(_units(weights, groups)[used], seed), count)
    return [np.isin(np.arange(len(weights)), used[hand]) for hand in hands]


class _Fit(NamedTuple):
    """A candidate on one set of training rows, and why it has not converged if it has not."""

    predictor: Predictor
    draws: Draws
    problem: str | None


def _fit_all(
    trainer: Trainer,
    objectives: dict[str, Objective],
    sampler: Sampler | None,
    trainings: list[Array],
    n_jobs: int | None,
) -> tuple[dict[str, list[_Fit]], dict[str, str]]:
    """Return each candidate's fit to each of the row weights, and why the others diverged."""

    def fit(name: str, first: Run) -> _Fit | DivergenceError:
        if sampler is not None and name == NUTS:
            members, problem = sampler(first)
            draws, scorer = Draws(first.last.params, members), trainer.scorer
            held = Contents(draws, None, trainer.key, scorer.layout, FirstOrder(), not problem)
            return _Fit(Predictor._holding(scorer.program.model, held), draws, problem)
        try:
            run = trainer.onward(first, objectives[name])
        except DivergenceError as error:
            return error
        return _Fit(
            as_predictor(trainer, first, run, objectives[name]), run.last.draws, run.problem
        )

    firsts = side_by_side(trainer.first_order, zip(trainings), n_jobs)
    tasks = list(product([*objectives, *[NUTS] * (sampler is not None)], firsts))
    fits: dict[str, list[_Fit]] = {}
    failures: dict[str, str] = {}
    for (name, _), result in zip(tasks, side_by_side(fit, tasks, n_jobs), strict=True):
        if isinstance(result, _Fit):
            fits.setdefault(name, []).append(result)
        else:
            failures.setdefault(name, str(result))
    return {name: each for name, each in fits.items() if name not in failures}, failures


@dataclass(frozen=True)
class _HeldOut:
    """One candidate's results for every row, from the fit that did not see it.

    Attributes:
        values: By site, ``[3, ...]``: each outcome's CRPS, error of the mean, and coverage.
    """

    scorer: Scorer
    log_lik: Array
    values: dict[str, Array]

    @classmethod
    def gather(cls, scorer: Scorer, fits: list[_Fit], held: list[Array]) -> "_HeldOut":
        """Score each set of rows by its fit. With folds the last fit, to all rows, is spare."""
        log_lik: Any = 0.0
        values: dict[str, Any] = {}
        for (predictor, draws, _), rows in zip(fits, held, strict=False):
            fit = *draws, predictor._key
            log_lik = np.where(rows, scorer.log_liks(*fit), log_lik)
            for site, errors in scorer.errors(*fit, _DRAWS).items():
                with np.errstate(invalid="ignore"):  # Draws may overflow.
                    found = np.stack([crps(errors), errors.mean(axis=0), inside(errors, LEVEL)])
                values[site] = np.where(
                    rows[scorer.outline.numbers[site]], found, values.get(site, 0)
                )
        return cls(scorer, log_lik, values)

    def candidate(self, fits: list[_Fit], baseline: "_HeldOut", units: Array) -> Candidate:
        weights = self.scorer.weights
        scores, first = (mixture_scores(each.log_lik, weights) for each in (self, baseline))
        with np.errstate(invalid="ignore"):  # Rows that a fit rules out leave no finite difference.
            gain = mean_and_error(scores.log_prob - first.log_prob, weights, units)
        observed = self.scorer.observed(*fits[-1].draws)
        accuracy = {
            site: self._accuracy(site, baseline, units, observed[site]) for site in self.values
        }
        problem = next((fit.problem for fit in fits if fit.problem), None)
        return Candidate(fits[-1].predictor, scores, *gain, accuracy, problem)

    def _accuracy(self, site: str, baseline: "_HeldOut", units: Array, outcomes: Array) -> Accuracy:
        weights = self.scorer.value_weights[site]
        units = np.broadcast_to(units[self.scorer.outline.numbers[site]], weights.shape)

        def mean(values: Array) -> tuple[float, float]:
            return mean_and_error(values.ravel(), weights.ravel(), units.ravel())

        score, error, covered = self.values[site]
        centre = mean(outcomes)[0]
        spread = mean((outcomes - centre) ** 2)[0] ** 0.5
        gain = mean(baseline.values[site][0] - score)
        return Accuracy(mean(score)[0], *gain, *mean(error), mean(covered)[0], centre, spread)
