"""From candidates to a blend, on their out-of-fold predictions.

Each candidate's scale is corrected, and the candidates are pooled. A pool of calibrated parts is
too wide, so they are then pulled toward their common centre and rescaled. Last, the mean is
checked against the total of the outcomes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.likelihoods.normal import Normal
from pacsquared._core.outcomes import Outcomes
from pacsquared._tables.learners.learner import Candidate, Problem
from pacsquared._tables.learners.member import Heads
from pacsquared._tables.learners.response import Response
from pacsquared._tables.mixture import Alignment, Blend
from pacsquared._tables.scoring import Pool, Scorecard
from pacsquared._tables.selection import Selection, account

_MOST_ROWS = 6000
_WILD_NATS = 12.0
_LOG_FACTORS = (0.0, -0.15, 0.15, -0.35, 0.35, 0.7, 1.2)
_NEGLIGIBLE_WEIGHT, _NEGLIGIBLE_LOSS = 0.05, 0.001
_PRICE_OF_NO_BIAS = 0.005
# Held-out rows see one fold's members, and new rows the mean of all folds', which errs less.
# So the folds keep only some of their disagreement, and their scales shrink a little.
_FOLD_SPREAD, _FOLD_GAIN = 0.7, 0.04


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Candidates' predictions of held-out rows, and one way to mix them.

    Attributes:
        weights, log_factors: Each candidate's share of the pool, and the factor on its scale.
        centring: Each one's share of the common centre.
        pull: How far they move to it, from 0 to 1.
        shift: A move of all, on the scale of the first parameter.
    """

    response: Response
    heads: Sequence[Heads]
    log_exposure: Array
    weights: Array
    log_factors: Array
    centring: Array
    pull: float = 0.0
    shift: Any = 0.0

    def one(self, k: int) -> Any:
        return self.response.mixture(self._moved([k])[0], self.log_exposure, self.log_factors[k])

    def all(self) -> Any:
        used = np.flatnonzero(self.weights)
        each = self._moved(used)
        factors = np.repeat(self.log_factors[used], [len(heads.shares) for heads in each])
        return self.response.mixture(
            Heads.mixed(each, self.weights[used]), self.log_exposure, factors
        )

    def scaled(self, log_factor: Any) -> "HeldOut":
        return replace(self, log_factors=self.log_factors + log_factor)

    def take(self, rows: Any) -> "HeldOut":
        return replace(
            self,
            heads=[each.take(rows) for each in self.heads],
            log_exposure=self.log_exposure[rows],
        )

    def _moved(self, used: Any) -> list[Heads]:
        if not self.pull and not np.any(self.shift):
            return [self.heads[k] for k in used]
        centres = np.array([self.response.centre(heads) for heads in self.heads])
        moves = self.pull * (np.tensordot(self.centring, centres, 1) - centres) + self.shift
        return [self.response.moved(self.heads[k], moves[k]) for k in used]


def blend(
    problem: Problem, candidates: Sequence[Candidate], outcomes: Outcomes, units: Array
) -> tuple[Blend, Selection]:
    """Mix the candidates, of which the first is the baseline, and account for the choice."""
    folds, response, count = (
        min(len(each.members) for each in candidates),
        problem.response,
        len(candidates),
    )
    rows, even = problem.held_rows(folds), np.r_[0.01, np.full(count - 1, 0.99 / (count - 1))]
    heads = [Heads.end_to_end(each.held_out[:folds]) for each in candidates]
    whole = HeldOut(
        response, heads, problem.features.log_exposure[rows], even, np.zeros(count), even
    )
    some = slice(None, None, 1 + len(rows) // _MOST_ROWS)
    held, points = whole.take(some), 50_000 if response.likelihood == Normal() else 15_000
    card = Scorecard(outcomes.take(rows[some]), held.all(), points)
    held = _each_rescaled(held, card)
    pool = card.pool([card.scores(held.one(k)) for k in range(count)])
    weights = _pruned(pool)
    held = _aligned(replace(held, weights=weights, centring=_centring(held, card, weights)), card)
    kept = _kept_folds(problem, folds)
    gain = _FOLD_GAIN * (1 - 1 / len(kept)) * (not problem.classifies)
    whole = replace(held, heads=heads, log_exposure=whole.log_exposure).scaled(-gain)
    held = _unbiased(held, card, whole, outcomes.take(rows))
    shares = (
        held.weights
        + (1 - held.pull) * held.weights
        + held.pull * held.centring / held.centring.sum()
    ) / 2
    selection = account(candidates, shares, pool, held.all(), card, units[rows[some]], len(rows))
    return _assembled(problem, candidates, kept, held.scaled(-gain)), selection


def loss_of(held: HeldOut, card: Scorecard) -> float:
    return card.pool([card.scores(held.all())]).loss(np.ones(1))


def _each_rescaled(held: HeldOut, card: Scorecard) -> HeldOut:
    """The baseline is there for wild rows, so they need not widen every other prediction."""
    if not held.response.likelihood.has_scale:
        return held
    least, factors = card.log_lik(held.one(0)) - _WILD_NATS, [0.0]
    for k in range(1, len(held.heads)):
        scores = [
            card.weights @ np.maximum(card.log_lik(held.scaled(f).one(k)), least)
            for f in _LOG_FACTORS
        ]
        factors.append(_LOG_FACTORS[np.argmax(scores)])
    return held.scaled(np.array(factors))


def _pruned(pool: Pool) -> Array:
    """Drop light candidates that the loss does not miss: each costs time at prediction."""
    weights = pool.best(np.ones(len(pool.log_lik), bool))
    allowed = pool.loss(weights) + _NEGLIGIBLE_LOSS
    for k in np.argsort(weights)[:-1]:
        without = np.where(np.arange(len(weights)) == k, 0.0, weights)
        if weights[k] < _NEGLIGIBLE_WEIGHT and pool.loss(without / without.sum()) <= allowed:
            weights = without / without.sum()
    return weights


def _centring(held: HeldOut, card: Scorecard, weights: Array) -> Array:
    """Numbers are centred on the pool; classes on their best logarithmic pool."""
    if not held.response.classifies:
        learned = np.r_[0, weights[1:]]
        return learned / learned.sum() if weights[0] < 0.1 else weights
    from scipy.optimize import minimize

    logits = np.array([heads.raw[:, 0, :, 0] for heads in held.heads])
    truth = np.arange(logits.shape[1])[:, None] == card.outcomes.y[:, 0]
    prior = 5 / len(card.weights)

    def loss(shares: Array) -> tuple[float, Array]:
        log_probs = special.log_softmax(np.tensordot(shares, logits, 1), axis=0)
        slope = np.tensordot(logits, (np.exp(log_probs) - truth) * card.weights, 2)
        value = (
            -np.sum(log_probs * truth * card.weights) + prior * np.sum((shares - weights) ** 2) / 2
        )
        return 100 * value, 100 * (slope + prior * (shares - weights))

    return np.asarray(
        minimize(loss, weights, jac=True, bounds=[(1e-6 * (w > 0), 3 * (w > 0)) for w in weights]).x
    )


def _aligned(held: HeldOut, card: Scorecard) -> HeldOut:
    if np.count_nonzero(held.weights) > 1:
        held = replace(
            held, pull=least(lambda pull: loss_of(replace(held, pull=pull), card), 0.0, 1.0)
        )
    if held.response.likelihood.has_scale:
        held = held.scaled(least(lambda factor: loss_of(held.scaled(factor), card), -0.25, 0.15))
    return held


def least(loss: Callable[[float], float], low: float, high: float) -> float:
    """Where a smooth loss is least, by a parabola through three points."""
    first, middle, last = (loss(x) for x in (low, (low + high) / 2, high))
    curvature = first + last - 2 * middle
    if not curvature > 0:
        return low if first <= last else high
    return float(
        np.clip((low + high) / 2 + (high - low) / 4 * (first - last) / curvature, low, high)
    )


def _unbiased(held: HeldOut, card: Scorecard, whole: HeldOut, outcomes: Outcomes) -> HeldOut:
    """Move the mean to the outcomes' total, or as near as the other scores can bear."""
    if not card.numeric:
        return held

    def total(shift: Any) -> Array:
        return np.atleast_1d(outcomes.weights @ replace(whole, shift=shift).all().mean())

    nudge, found = 0.01, total(0.0)
    slope = (total(nudge) - found) / nudge
    shift = np.clip((outcomes.weights @ outcomes.y - found) / np.maximum(slope, 1e-300), -0.5, 0.5)
    price = loss_of(replace(held, shift=shift), card) - loss_of(held, card)
    return replace(
        held,
        shift=shift * min(1.0, np.sqrt(_PRICE_OF_NO_BIAS / max(price, 1e-12)))
        if price < np.inf
        else 0.0,
    )


def _kept_folds(problem: Problem, finished: int) -> Sequence[int]:
    """Keep every fold's members; or, if the last fold learned from all rows, its alone."""
    return range(finished) if len(problem.folds[finished - 1].held) else [finished - 1]


def _assembled(
    problem: Problem, candidates: Sequence[Candidate], kept: Sequence[int], held: HeldOut
) -> Blend:
    found: dict[tuple[Any, ...], list[int]] = {}  # Folds may share their members.
    for k in np.flatnonzero(held.weights).tolist():
        for fold in kept:
            found.setdefault((k, *candidates[k].members[fold]), []).append(fold)
    kinds = np.array([key[0] for key in found])
    in_fold = np.array([[fold in own for own in found.values()] for fold in kept])
    within = in_fold.mean(axis=0)
    own_mean, common = (kinds[:, None] == kinds) * within, held.centring[kinds] * within
    moves = (_FOLD_SPREAD - 1) * (np.eye(len(kinds)) - own_mean) + held.pull * (common - own_mean)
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
        np.reshape(held.shift, (1, 1, -1)),
        float(weights.sum() ** 2 / (weights @ weights)),
    )
