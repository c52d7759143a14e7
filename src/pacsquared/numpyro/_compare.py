"""Fit one model in several ways, and let held-out rows choose."""

import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from pacsquared._arrays import Array
from pacsquared._checks import check_count
from pacsquared._core.distributions.members import log_average
from pacsquared._core.keeping import AUTO, Auto
from pacsquared._core.validation.differences import mean_and_error
from pacsquared._engine.noise import as_key
from pacsquared.errors import DivergenceError, InputError
from pacsquared.numpyro._comparison import BASELINE, LEVEL, NUTS, Accuracy, Candidate, Comparison
from pacsquared.numpyro._compiling import check_jobs, side_by_side
from pacsquared.numpyro._fit import as_predictor
from pacsquared.numpyro._fitting.choosing import Fit, as_units, finish, held_out_rows
from pacsquared.numpyro._fitting.nuts import Sampler
from pacsquared.numpyro._fitting.trainer import Run, Trainer
from pacsquared.numpyro._model.program import Arguments, split_arguments
from pacsquared.numpyro._model.rows import RowSites
from pacsquared.numpyro._model.scorer import Draws, Scorer
from pacsquared.numpyro._prediction import Members, Prediction, Scores, covered
from pacsquared.objectives import FirstOrder, Mixture, Objective, SecondOrder

_DRAWS = 512


def compare(
    model: Callable[..., Any],
    train: Arguments,
    held_out: Arguments | None = None,
    *,
    folds: int = 5,
    groups: ArrayLike | None = None,
    objectives: Mapping[str, Objective | Auto] | None = None,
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
            "auto" as in ``fit``, "pac2t" ``SecondOrder()`` and "pacm" ``Mixture()``.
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
        >>> from pacsquared.numpyro import compare
        >>> def model(y):
        ...     mean = numpyro.sample("mean", dist.Normal(0, 10))
        ...     numpyro.sample("y", dist.Normal(mean, 1), obs=y)
        >>> y = np.random.default_rng(0).normal(0, 3, 200)
        >>> compare(model, (y[:100],), (y[100:],)).candidates["auto"].gain > 2
        True
    """
    check_count("folds", folds, least=2)
    check_jobs(n_jobs)
    nuts = held_out is None if nuts is None else nuts
    objectives = _checked(objectives, nuts)
    new = None if held_out is None else split_arguments(held_out)
    scorer = Scorer.for_training(model, train, RowSites(row_plate, data_sites, row_latents))
    units = as_units(scorer.weights, groups if new is None else None)
    held = held_out_rows(scorer.weights, units, folds, as_key(key)) if new is None else []
    settings = guide, num_particles, steps, optimiser, draws, as_key(key)
    trainer = Trainer(scorer, list(objectives.values()), *settings)
    trainings = [*(np.where(rows, 0.0, scorer.weights) for rows in held), scorer.weights]
    firsts = side_by_side(trainer.first_order, zip(trainings), n_jobs)
    sampler = Sampler(trainer, draws) if nuts else None
    fits, failures = _fit_all(trainer, objectives, sampler, firsts, units, n_jobs)
    clusters = None if groups is None or new else units
    predictors = {n: as_predictor(trainer, firsts[-1], x[-1], clusters) for n, x in fits.items()}
    if new is not None:
        scorer = predictors[BASELINE]._on(*new, observed=True).scorer
        held, units = [scorer.weights > 0], as_units(scorer.weights, groups)
    results = {name: _HeldOut.gather(scorer, x, held, trainer.key) for name, x in fits.items()}
    candidates = {}
    for name, result in results.items():
        if not np.isnan(result.scores.log_prob).any():
            problem = next((fit.problem for fit in fits[name] if fit.problem), None)
            candidates[name] = result.candidate(predictors[name], problem, results[BASELINE], units)
        elif name == BASELINE:
            raise InputError("some held-out row scores NaN; fill or mask its missing values")
        else:
            failures[name] = "its members overflow on held-out rows; lower the objective's strength"
    comparison = Comparison(candidates, failures)
    for warning in comparison.warnings:
        warnings.warn(warning, RuntimeWarning, stacklevel=2)
    return comparison


def _checked(
    objectives: Mapping[str, Objective | Auto] | None, nuts: bool
) -> dict[str, Objective | Auto]:
    if objectives is None:
        objectives = {AUTO: AUTO, "pac2t": SecondOrder(), "pacm": Mixture()}
    if (
        not isinstance(objectives, Mapping)
        or objectives.get(BASELINE, FirstOrder()) != FirstOrder()
        or (nuts and NUTS in objectives)
    ):
        raise InputError(
            f"objectives must map names other than {BASELINE!r} and {NUTS!r} to objectives"
        )
    return {BASELINE: FirstOrder(), **objectives}


def _fit_all(
    trainer: Trainer,
    objectives: dict[str, Objective | Auto],
    sampler: Sampler | None,
    firsts: list[Run],
    units: Array,
    n_jobs: int | None,
) -> tuple[dict[str, list[Fit]], dict[str, str]]:
    """Return each candidate's fit from each first-order run, and why the others diverged."""

    def fit(name: str, first: Run) -> Fit | DivergenceError:
        if sampler is not None and name == NUTS:
            members, problem = sampler(first)
            return Fit(Members(Draws(first.last.params, members)), FirstOrder(), problem)
        try:
            return finish(trainer, first, objectives[name], units)
        except DivergenceError as error:
            return error

    tasks = list(product([*objectives, *[NUTS] * (sampler is not None)], firsts))
    fits: dict[str, list[Fit]] = {}
    failures: dict[str, str] = {}
    for (name, _), result in zip(tasks, side_by_side(fit, tasks, n_jobs), strict=True):
        if isinstance(result, Fit):
            fits.setdefault(name, []).append(result)
        else:
            failures.setdefault(name, str(result))
    return {name: each for name, each in fits.items() if name not in failures}, failures


@dataclass(frozen=True)
class _HeldOut:
    """One candidate's results for every row, from the fit that did not see it.

    Attributes:
        values: By site, ``[4, values]``: each outcome's CRPS, error of the mean and coverage, and
            the outcome itself. All but the coverage are NaN where it is censored.
    """

    scorer: Scorer
    scores: Scores
    values: dict[str, Array]

    @classmethod
    def gather(
        cls, scorer: Scorer, fits: list[Fit], held: list[Array], key: jax.Array
    ) -> "_HeldOut":
        """Score each set of rows by its fit. With folds the last fit, to all rows, is spare."""
        log_prob: Any = 0.0
        log_lik: Any = 0.0
        values: dict[str, Array] = {}
        observed = scorer.observed(*fits[0].members.draws)
        for fit, rows in zip(fits, held, strict=False):
            prediction = Prediction(scorer, fit.members, key)
            own = prediction.log_liks()
            mixed = log_average(fit.members.weights, own)
            log_prob = np.where(rows, mixed, log_prob)
            # Under "auto" the folds may have chosen differently, so each counts as one member.
            log_lik = np.where(rows, mixed[None] if fit.objective == AUTO else own, log_lik)
            for site, (errors, seen) in prediction.errors(_DRAWS).items():
                mine = rows[scorer.rows_of_values(site)]
                errors, seen, outcomes = errors[mine], seen.take(mine), observed[site][0].ravel()
                found = np.array([errors.crps(0), errors.mean(), seen.weights, outcomes[mine]])
                found[:, ~seen.exact] = np.nan
                found[2] = covered(errors, seen, LEVEL)
                values.setdefault(site, np.zeros((4, len(mine))))[:, mine] = found
        return cls(scorer, Scores(log_prob, log_lik, scorer.weights), values)

    def candidate(
        self, predictor: Any, problem: str | None, baseline: "_HeldOut", units: Array
    ) -> Candidate:
        with np.errstate(invalid="ignore"):  # Rows that a fit rules out leave no finite difference.
            gains = self.scores.log_prob - baseline.scores.log_prob
        accuracy = {site: self._accuracy(site, baseline, units) for site in self.values}
        gain = mean_and_error(gains, self.scorer.weights, units)
        return Candidate(predictor, self.scores, *gain, accuracy, problem)

    def _accuracy(self, site: str, baseline: "_HeldOut", units: Array) -> Accuracy:
        weights, units = self.scorer.value_weights[site], units[self.scorer.rows_of_values(site)]

        def mean(values: Array) -> tuple[float, float]:
            return mean_and_error(values, weights.ravel(), units)

        score, error, inside, outcomes = self.values[site]
        centre = mean(outcomes)[0]
        spread = mean((outcomes - centre) ** 2)[0] ** 0.5
        gain = mean(baseline.values[site][0] - score)
        return Accuracy(mean(score)[0], *gain, *mean(error), mean(inside)[0], centre, spread)
