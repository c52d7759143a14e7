"""From candidates to a blend: score each on its held-out rows, and weight it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._learners.learner import Candidate, Problem
from pacsquared._predictive.distribution import Distribution
from pacsquared._tabular.mixture import Blend
from pacsquared._tabular.selection import Selection, select
from pacsquared._validation.stacking import mixed

_WILD_NATS = 12.0
_LOG_FACTORS = (0.0, -0.1, 0.1, -0.2, 0.2, -0.35, 0.35, 0.55, 0.8, 1.2)
_BLEND_LOG_FACTORS = (0.0, -0.05, 0.05, -0.1, 0.1, -0.15, -0.2, -0.3)


@dataclass(frozen=True)
class _Scored:
    candidate: Candidate
    log_factor: float
    log_lik: Array


def blend(
    problem: Problem, candidates: Sequence[Candidate], y: Array, weights: Array, units: Array
) -> tuple[Blend, Selection]:
    """Stack the candidates, of which the first is the baseline, and account for the choice."""
    folds = min(len(each.members) for each in candidates)
    rows = np.concatenate([fold.held for fold in problem.folds[:folds]])
    y, weights, log_exposure = y[rows], weights[rows], problem.features.log_exposure[rows]

    def predicted(candidate: Candidate, log_factor: float) -> Any:
        raw = np.concatenate(candidate.held_out[:folds], axis=2)
        return problem.response.predictive(raw, log_exposure, log_factor)

    def scored(candidate: Candidate) -> _Scored:
        # The baseline is there for wild rows, so they need not widen every other prediction.
        factors = _LOG_FACTORS if problem.response.likelihood.has_scale else (0.0,)
        options = np.array([predicted(candidate, each).log_prob(y) for each in factors])
        best = np.argmax(np.maximum(options, baseline.log_lik - _WILD_NATS) @ weights)
        return _Scored(candidate, factors[best], options[best])

    def score_together(log_factor: float) -> float:
        parts = [predicted(s.candidate, s.log_factor + log_factor).log_prob(y) for s in chosen]
        return float(np.maximum(mixed(np.array(parts), shares[shares > 0]), -1e6) @ weights)

    baseline = _Scored(candidates[0], 0.0, predicted(candidates[0], 0.0).log_prob(y))
    every = [baseline, *map(scored, candidates[1:])]
    names, log_lik = [each.name for each in candidates], np.array([s.log_lik for s in every])
    shares, selection = select(names, log_lik, weights, units[rows], _curves(every, weights))
    chosen = [each for each, share in zip(every, shares, strict=True) if share]
    common = max(_BLEND_LOG_FACTORS, key=score_together)  # Calibrated parts mix too widely.
    # PAC^m members disagree on purpose, so they are no guide to what pooling folds gains.
    if folds > 1 and (guides := [s for s in every[1:] if s.candidate.name != "pacm"]):
        best = max(guides, key=lambda each: np.maximum(each.log_lik, -1e6).mean())
        common -= _pooling_gain(predicted(best.candidate, best.log_factor))
    parts = []
    for each, share in zip(chosen, shares[shares > 0], strict=True):
        counts = Counter(member for own in each.candidate.members[:folds] for member in own)
        factor = each.log_factor + common
        parts += [(member, share * n / counts.total(), factor) for member, n in counts.items()]
    members, shares, factors = zip(*parts, strict=True)
    return Blend(problem.response, list(members), np.array(shares), np.array(factors)), selection


def _pooling_gain(predicted: Any) -> float:
    """Estimate how much narrower the folds' members should be together than each fold's alone.

    Held-out rows cannot tell, as each has trained the other folds. The gain grows with the share
    of the variance that is disagreement between members; the slope is an empirical one.
    """
    if not isinstance(predicted, Distribution):
        return 0.0
    return min(1.5 * float(np.mean(predicted.variance_between() / predicted.variance())), 0.5)


def _curves(every: Sequence[_Scored], weights: Array) -> dict[str, dict[str, list[float]]]:
    curves: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for each in (each for each in every if each.candidate.label):
        loss = float(np.average(np.minimum(-each.log_lik, 1e6), weights=weights))
        for term, value in (each.candidate.terms | {"held_out": loss}).items():
            curves[each.candidate.label][term].append(value)
    return {label: dict(curve) for label, curve in curves.items()}
