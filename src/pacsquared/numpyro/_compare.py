"""Fit one model in several ways, and let held-out rows choose."""

import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from pacsquared._arrays import Array
from pacsquared._checks import check_count
from pacsquared._engine.noise import as_key
from pacsquared._validation.differences import mean_and_error
from pacsquared._validation.folds import deal, shuffled_units
from pacsquared.errors import DivergenceError, InputError
from pacsquared.numpyro._comparison import BASELINE, LEVEL, Accuracy, Candidate, Comparison
from pacsquared.numpyro._fit import as_predictor
from pacsquared.numpyro._fitting.nuts import Sampler
from pacsquared.numpyro._fitting.trainer import Trainer
from pacsquared.numpyro._model.program import Arguments, split_arguments
from pacsquared.numpyro._model.rows import RowSites
from pacsquared.numpyro._model.scorer import Scorer
from pacsquared.numpyro._predictor import Predictor, fitted_predictor
from pacsquared.numpyro._scores import crps, inside, mixture_scores
from pacsquared.objectives import FirstOrder, Mixture, Objective, SecondOrder

_NUTS = "nuts"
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
    nuts = held_out is None if nuts is None else nuts
    objectives = _checked(objectives, nuts)
    new = None if held_out is None else split_arguments(held_out)
    scorer = Scorer.for_training(model, train, RowSites(row_plate, data_sites, row_latents))
    settings = guide, num_particles, steps, optimiser, draws, as_key(key)
    field = _Field(Trainer(scorer, list(objectives.values()), *settings), objectives, nuts, draws)
    if new is None:
        units = _units(scorer, groups)
        used = np.flatnonzero(scorer.weights)
        seed = int(np.asarray(jax.random.key_data(as_key(key)))[-1])
        hands = [used[hand] for hand in deal(shuffled_units(units[used], seed), folds)]
        held = [np.isin(np.arange(len(units)), hand) for hand in hands]
        trials = [(field.fit(np.where(rows, 0.0, scorer.weights)), rows) for rows in held]
    predictors = field.fit(scorer.weights)
    if new is not None:
        scorer = predictors[BASELINE]._bind(*new, observed=True)[0]
        units = _units(scorer, groups)
        trials = [(predictors, scorer.weights > 0)]
    results = {name: _HeldOut.gather(scorer, name, trials) for name in predictors}
    candidates = {
        name: result.candidate(predictors[name], results[BASELINE], units, field.problems.get(name))
        for name, result in results.items()
    }
    comparison = Comparison(candidates, field.failures)
    for warning in comparison.warnings:
        warnings.warn(warning, RuntimeWarning, stacklevel=2)
    return comparison


def _checked(objectives: Mapping[str, Objective] | None, nuts: bool) -> dict[str, Objective]:
    if objectives is None:
        objectives = {"pac2t": SecondOrder(), "pacm": Mixture()}
    if (
        not isinstance(objectives, Mapping)
        or objectives.get(BASELINE, FirstOrder()) != FirstOrder()
        or (nuts and _NUTS in objectives)
    ):
        raise InputError(
            f"objectives must map names other than {BASELINE!r} and {_NUTS!r} to objectives"
        )
    return {BASELINE: FirstOrder(), **objectives}


def _units(scorer: Scorer, groups: ArrayLike | None) -> Array:
    rows = len(scorer.weights)
    if groups is not None and np.shape(groups) != (rows,):
        raise InputError(
            f"expected one group for each of {rows} rows, not shape {np.shape(groups)}"
        )
    return np.arange(rows) if groups is None else np.asarray(groups)


class _Field:
    """Fits every candidate that is still standing, and keeps count of what goes wrong."""

    def __init__(
        self, trainer: Trainer, objectives: dict[str, Objective], nuts: bool, draws: int
    ) -> None:
        self.trainer, self.objectives = trainer, objectives
        self.sampler = Sampler(trainer, draws) if nuts else None
        self.problems: dict[str, str | None] = {}
        self.failures: dict[str, str] = {}

    def fit(self, weights: Array) -> dict[str, Predictor]:
        trainer, predictors = self.trainer, {}
        first = trainer.first_order(weights)
        for name in [name for name in self.objectives if name not in self.failures]:
            try:
                run = trainer.onward(first, self.objectives[name])
            except DivergenceError as error:
                self.failures[name] = str(error)
                continue
            predictors[name] = as_predictor(trainer, first, run, self.objectives[name])
            self.problems[name] = self.problems.get(name) or run.problem
        if self.sampler is not None:
            members, problem = self.sampler(first)
            predictors[_NUTS] = fitted_predictor(
                trainer.scorer,
                None,
                first.last.params,
                members,
                trainer.key,
                FirstOrder(),
                not problem,
            )
            self.problems[_NUTS] = self.problems.get(_NUTS) or problem
        return predictors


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
    def gather(
        cls, scorer: Scorer, name: str, trials: list[tuple[dict[str, Predictor], Array]]
    ) -> "_HeldOut":
        log_lik: Any = 0.0
        values: dict[str, Any] = {}
        for predictors, rows in trials:
            predictor = predictors[name]
            fit = predictor.params, predictor._members or {}, predictor._key
            log_lik = np.where(rows, scorer.log_liks(*fit), log_lik)
            for site, errors in scorer.errors(*fit, _DRAWS).items():
                with np.errstate(invalid="ignore"):  # Draws may overflow.
                    found = np.stack([crps(errors), errors.mean(axis=0), inside(errors, LEVEL)])
                values[site] = np.where(
                    rows[scorer.outline.numbers[site]], found, values.get(site, 0)
                )
        return cls(scorer, log_lik, values)

    def candidate(
        self, predictor: Predictor, baseline: "_HeldOut", units: Array, problem: str | None
    ) -> Candidate:
        weights = self.scorer.weights
        scores, first = (mixture_scores(each.log_lik, weights) for each in (self, baseline))
        with np.errstate(invalid="ignore"):  # Rows that a fit rules out leave no finite difference.
            gain = mean_and_error(scores.log_prob - first.log_prob, weights, units)
        observed = self.scorer.observed(predictor.params, predictor._members or {})
        accuracy = {
            site: self._accuracy(site, baseline, units, observed[site]) for site in self.values
        }
        return Candidate(predictor, scores, *gain, accuracy, problem)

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
