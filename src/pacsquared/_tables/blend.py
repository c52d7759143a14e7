"""From candidates to a blend, on their out-of-fold predictions.

Each candidate's scale is corrected, and the candidates are pooled. A pool of calibrated parts is
too wide, so they are then pulled toward their common centre.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.adjustments.base import least
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.targets.base import Target
from pacsquared._core.targets.heads import Heads
from pacsquared._core.validation.differences import mean_and_error
from pacsquared._tables.learners.learner import Candidate, Problem
from pacsquared._tables.mixture import Alignment, Blend
from pacsquared._tables.scoring import Pool, Scorecard

_MOST_ROWS = 6000
_NEGLIGIBLE_WEIGHT, _NEGLIGIBLE_LOSS = 0.05, 0.001
# What dropping heavier candidates may cost: outright, and of all that the features gain.
_SPARE_LOSS, _SPARE_SKILL = 0.003, 0.02
# Held-out rows see one fold's members, and new rows the mean of all folds', which errs less.
# So the folds keep only some of their disagreement, and their scales shrink a little.
_FOLD_SPREAD, _FOLD_GAIN = 0.7, 0.04
# In nats a row; the square of a gain in standard errors that tuning finds in noise; a trust.
_MOST_GAIN, _BY_CHANCE, _SURE = 5.0, 4.0, 0.95


@dataclass(frozen=True, eq=False)
class Pooling:
    """Candidates' predictions of held-out rows, and one way to mix them.

    Attributes:
        weights, log_factors: Each candidate's share of the pool, and the factor on its scale.
        centring: Each one's share of the common centre.
        pull: How far they move to it, from 0 to 1.
        offset: Added to every centre.
    """

    target: Target
    heads: Sequence[Heads]
    log_exposure: Array
    weights: Array
    log_factors: Array
    centring: Array
    pull: float = 0.0
    offset: Array | None = None

    @property
    def shares(self) -> Array:
        """Each candidate's part in the result: half by its shape, and half by its centre."""
        centre = (1 - self.pull) * self.weights + self.pull * self.centring / self.centring.sum()
        return np.asarray((self.weights + centre) / 2)

    def one(self, k: int) -> Any:
        return self.target.mixture(self.heads[k], self.log_exposure, self.log_factors[k])

    def all(self) -> Any:
        heads, factors = self.pooled()
        return self.target.mixture(heads, self.log_exposure, factors)

    def pooled(self) -> tuple[Heads, Array]:
        """Return all heads, and the logarithm of the factor on each one's scale."""
        used = np.flatnonzero(self.weights).tolist()
        each = [self.heads[k] for k in used]
        if self.pull:
            centres = np.array([self.target.centre(heads) for heads in each])
            moves = self.pull * (np.tensordot(self.centring[used], centres, 1) - centres)
            each = list(map(self.target.moved, each, moves))
        factors = np.repeat(self.log_factors[used], [len(heads.shares) for heads in each])
        heads = Heads.mixed(each, self.weights[used])
        return heads if self.offset is None else self.target.moved(heads, self.offset), factors

    def take(self, rows: Any) -> "Pooling":
        heads = [each.take(rows) for each in self.heads]
        return replace(self, heads=heads, log_exposure=self.log_exposure[rows])


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What a blend makes of the rows that its members did not see.

    Attributes:
        rows: Their numbers in the problem.
        card, some: The scorecard, and which of these rows it has.
        pool: The candidates as that card scores them, at their best weights.
        pooling: The candidates' predictions of all these rows, as the blend mixes them.
        gain: The logarithm of the factor by which all folds together err less than one.
    """

    rows: Array
    predicted: Any
    outcomes: Outcomes
    card: Scorecard
    some: slice
    pool: Pool
    pooling: Pooling
    gain: float

    def loss(self, predicted: Any) -> float:
        return self.card.loss(predicted if self.some.step == 1 else predicted[self.some])


def blend(
    problem: Problem, candidates: Sequence[Candidate], outcomes: Outcomes, runs: Array | None = None
) -> tuple[Blend, HeldOut]:
    """Mix the candidates, of which the first is the baseline.

    Args:
        runs: If members only correct a forecast, the labels of rows whose errors go together.
    """
    target, count, rows = problem.response, len(candidates), problem.held_rows()
    even, some = (
        np.r_[0.01, np.full(count - 1, 0.99 / (count - 1))],
        slice(None, None, 1 + len(rows) // _MOST_ROWS),
    )
    heads = [Heads.end_to_end(each.held_out) for each in candidates]
    whole = Pooling(target, heads, problem.features.log_exposure[rows], even, np.zeros(count), even)
    held = whole.take(some)
    card = Scorecard(outcomes.take(rows[some]), held.all(), 50_000 if target.has_crps else 15_000)
    factors = [problem.rescaled(each, rows[some])[0] for each in held.heads[1:]]
    held = replace(held, log_factors=np.array([0.0, *factors]))
    pool = card.pool([held.one(k) for k in range(count)]).best(np.ones(count, bool))
    weights = _pruned(pool, thrifty=card.numeric and runs is None)
    held = replace(held, weights=weights, centring=_centring(held, card, weights))
    if np.count_nonzero(weights) > 1 and problem.signs is None:
        pull = least(lambda x: card.loss(replace(held, pull=0.5 + x).all()), 0.5, 0.5)
        held = replace(held, pull=0.5 + pull)
    if runs is not None and problem.signs is None:
        held = _trusted(held, card, runs[rows[some]])
    if runs is not None and target.deviance == "squared":
        held = _unbiased(held, card, runs[rows[some]])
    # If the last fold learned from all rows, its members alone are kept.
    kept = range(len(problem.folds))[0 if len(problem.folds[-1].held) else -1 :]
    gain = _FOLD_GAIN * (1 - 1 / len(kept)) * (not target.classifies)
    whole = replace(held, heads=heads, log_exposure=whole.log_exposure)
    evidence = HeldOut(rows, whole.all(), outcomes.take(rows), card, some, pool, whole, gain)
    return assembled(problem, candidates, kept, held), evidence


def _pruned(pool: Pool, thrifty: bool) -> Array:
    """Drop candidates that the loss does not miss: each costs time at prediction.

    If ``thrifty``, a heavy one goes too where the others can take its place.
    """
    least, places = pool.loss(), np.arange(len(pool.weights))
    skill = pool.weighted(1.0 * (places == 0)).loss() - least
    spare = min(_SPARE_LOSS, _SPARE_SKILL * skill) * thrifty
    for k in np.argsort(pool.weights[:, 0])[:-1]:
        weights = pool.weights[:, 0] * (places != k)
        without, light = pool.weighted(weights), pool.weights[k, 0] < _NEGLIGIBLE_WEIGHT
        allowed = least + max(spare, _NEGLIGIBLE_LOSS * light)
        if spare > 0 and not light and without.loss() > allowed:
            without = without.best(weights > 0)
        if (light or spare > 0) and without.loss() <= allowed:
            pool = without
    return np.asarray(pool.weights[:, 0])


def _trusted(held: Pooling, card: Scorecard, runs: Array) -> Pooling:
    """Shrink a correction toward none, unless it gains in run after run, as in James and Stein.

    A few runs that all erred one way would otherwise be taken for a law.
    """
    plain = replace(held, centring=1e-9 * held.centring, pull=1.0)
    gains = (card.log_lik(held.all()) - card.log_lik(plain.all())).clip(-_MOST_GAIN, _MOST_GAIN)
    gain, error = mean_and_error(gains, card.weights, runs if len(np.unique(runs)) > 2 else None)
    trust = max(1 - _BY_CHANCE * (error / gain) ** 2, 1e-9) if gain > 0 and error < np.inf else 1e-9
    return held if trust > _SURE else replace(held, centring=trust * held.centring, pull=1.0)


def _unbiased(held: Pooling, card: Scorecard, runs: Array) -> Pooling:
    """Likewise shrink the correction's mean: a level that once jumped will not keep on jumping."""
    bias, error = np.transpose([mean_and_error(y, card.weights, runs) for y in card.outcomes.y.T])
    doubt = np.fmin(_BY_CHANCE * error**2 / (bias**2 + 1e-300), 1)
    mean = card.weights @ held.target.centre(held.pooled()[0])[0]
    return replace(held, offset=-(doubt * mean)[None, None])


def _centring(held: Pooling, card: Scorecard, weights: Array) -> Array:
    """Numbers are centred on the pool; classes on their best logarithmic pool."""
    if not held.target.classifies:
        learned = np.r_[0, weights[1:]]
        return learned / learned.sum() if weights[0] < 0.1 else weights
    from scipy.optimize import minimize

    logits = np.array([heads.raw[:, 0, :, 0] for heads in held.heads])
    truth = np.arange(logits.shape[1])[:, None] == card.outcomes.y[:, 0]
    prior = 5 / len(card.weights)

    def loss(shares: Array) -> tuple[float, Array]:
        log_probs = special.log_softmax(np.tensordot(shares, logits, 1), axis=0)
        slope = np.tensordot(logits, (np.exp(log_probs) - truth) * card.weights, 2)
        value = prior * np.sum((shares - weights) ** 2) / 2 - np.sum(
            log_probs * truth * card.weights
        )
        return 100 * value, 100 * (slope + prior * (shares - weights))

    bounds = [(1e-6 * (w > 0), 3 * (w > 0)) for w in weights]
    return np.asarray(minimize(loss, weights, jac=True, bounds=bounds).x)


def assembled(
    problem: Problem, candidates: Sequence[Candidate], kept: Sequence[int], held: Pooling
) -> Blend:
    """Return the blend of the members of the folds that are ``kept``."""
    found: dict[tuple[Any, ...], list[int]] = {}  # Folds may share their members.
    for k in np.flatnonzero(held.weights).tolist():
        for fold in kept:
            found.setdefault((k, *candidates[k].members[fold]), []).append(fold)
    kinds = np.array([key[0] for key in found])
    in_fold = np.array([[fold in own for own in found.values()] for fold in kept])
    within = in_fold.mean(axis=0)
    own_mean, common = (kinds[:, None] == kinds) * within, held.centring[kinds] * within
    moves = (_FOLD_SPREAD - 1) * (np.eye(len(kinds)) - own_mean) + held.pull * (common - own_mean)
    moves *= problem.signs is None  # A head that is moved against its group's centre may turn.
    doubt = np.sqrt(1 - 1 / len(kept)) * (in_fold * held.centring[kinds] - common)
    sizes = np.array([len(key) - 1 for key in found])
    groups = np.repeat(np.arange(len(kinds)), sizes)
    weights = np.max([fold.weights for fold in problem.folds], axis=0)
    return Blend(
        problem.response,
        [member for key in found for member in key[1:]],
        (held.weights[kinds] * within / sizes)[groups],
        held.log_factors[kinds][groups],
        Alignment(groups, moves, doubt),
        held.offset,
        trained_on=float(weights.sum() ** 2 / (weights @ weights)),
    )
