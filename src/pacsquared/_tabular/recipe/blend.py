"""From trained runs to a committee: score every candidate on its held-out rows, and weight it."""

from collections.abc import Sequence
from dataclasses import dataclass

import jax
import numpy as np

from pacsquared._arrays import Array, Tree
from pacsquared._engine.supervised import NetworkModel
from pacsquared._engine.trees import count_rows
from pacsquared._predictive.classes import ClassDistribution
from pacsquared._predictive.distribution import Distribution
from pacsquared._tabular.recipe.committee import Committee, constant_member, run_members
from pacsquared._tabular.recipe.heads import Head
from pacsquared._tabular.recipe.runs import Run
from pacsquared._tabular.recipe.selection import BACKGROUND, Selection, select
from pacsquared._tabular.recipe.variants import Variant
from pacsquared._validation.stacking import mixed

_WILD_NATS = 12.0
_BLEND_WIDENINGS = (0.0, -0.05, 0.05, -0.1, 0.1, -0.15, -0.2, -0.3)


@dataclass(frozen=True)
class HeldOut:
    """For each fold its held-out inputs; and for all of them in turn, targets and weights."""

    inputs: Sequence[Tree]
    y: Array
    weights: Array | None


@dataclass(frozen=True)
class _Candidate:
    """One objective at one stopping point, with the members of every fold."""

    name: str
    folds: Sequence[Tree]
    raw: Array
    widening: float
    log_lik: Array


def blend(
    model: NetworkModel, head: Head, runs: dict[Variant, list[Run]], held_out: HeldOut
) -> tuple[Committee, Selection]:
    """Return the stacked candidates' members, and the account of how they were chosen."""

    def candidate(name: str, folds: Sequence[Tree], limit: Array | None) -> _Candidate:
        pairs = zip(folds, held_out.inputs, strict=True)
        raw = np.concatenate([run_members(model, members, x) for members, x in pairs], axis=2)
        return _Candidate(name, folds, raw, *_widen(head, raw, held_out, limit))

    constant = constant_member(next(iter(runs.values()))[0].snapshots[0], head.background)
    candidates = [candidate(BACKGROUND, [constant] * len(held_out.inputs), None)]
    curves, limit = {}, candidates[0].log_lik - _WILD_NATS
    for variant, folds in runs.items():
        # A run that was cut short has fewer stopping points, and repeats its last.
        points = range(max(len(run.snapshots) for run in folds))
        picks = [[min(point, len(run.snapshots) - 1) for run in folds] for point in points]
        for pick in picks:
            members = [run.snapshots[i] for run, i in zip(folds, pick, strict=True)]
            candidates.append(candidate(variant.name, members, limit))
        curves[variant.label] = _curves(folds, picks, candidates[-len(picks) :], held_out.weights)
    log_lik = np.array([each.log_lik for each in candidates])
    weights, selection = select([c.name for c in candidates], log_lik, held_out.weights, curves)
    chosen = [(each, weight) for each, weight in zip(candidates, weights, strict=True) if weight]
    widening = _rewiden(head, chosen, held_out)
    if len(held_out.inputs) > 1:
        widening -= _pooling_gain(head, candidates[1:])
    return _committee(chosen, widening), selection


def _widened(head: Head, raw: Array, widening: float) -> Distribution | ClassDistribution:
    return head.predictive(raw, np.full(raw.shape[1], widening), None)


def _widen(head: Head, raw: Array, held_out: HeldOut, limit: Array | None) -> tuple[float, Array]:
    """Return the best widening, and the rows' log-likelihoods under it.

    In that choice no row counts as worse than ``limit``: the blend has a background member for
    wild rows, so they need not widen every other prediction.
    """
    widenings = (0.0,) if limit is None else head.widenings
    options = np.array([_widened(head, raw, each).log_prob(held_out.y) for each in widenings])
    capped = options if limit is None else np.maximum(options, limit)
    best = int(np.argmax(np.average(capped, axis=1, weights=held_out.weights)))
    return widenings[best], options[best]


def _rewiden(head: Head, chosen: Sequence[tuple[_Candidate, float]], held_out: HeldOut) -> float:
    """Return the best widening of the whole blend: a mixture of calibrated parts is too wide."""
    weights = np.array([weight for _, weight in chosen])

    def score(widening: float) -> float:
        parts = [
            _widened(head, c.raw, c.widening + widening).log_prob(held_out.y) for c, _ in chosen
        ]
        log_lik = mixed(np.array(parts), weights)
        return float(np.average(np.maximum(log_lik, -1e6), weights=held_out.weights))

    return max(_BLEND_WIDENINGS, key=score)


def _pooling_gain(head: Head, candidates: Sequence[_Candidate]) -> float:
    """Estimate how much narrower the folds' members should be together than each fold's alone.

    Held-out rows cannot tell, as each has trained the other folds. The gain grows with the share
    of the variance that is disagreement between members; the slope is an empirical one. PAC^m
    members are no guide, since they disagree on purpose.
    """
    guides = [each for each in candidates if each.name != "pacm"]
    if not guides:
        return 0.0
    best = max(guides, key=lambda each: float(np.maximum(each.log_lik, -1e6).mean()))
    predicted = _widened(head, best.raw, best.widening)
    if not isinstance(predicted, Distribution):
        return 0.0
    return min(1.5 * float(np.mean(predicted.variance_between() / predicted.variance())), 0.5)


def _curves(
    folds: Sequence[Run],
    picks: list[list[int]],
    candidates: Sequence[_Candidate],
    weights: Array | None,
) -> dict[str, list[float]]:
    curves = {
        term: [
            float(np.mean([getattr(r.history, term)[i] for r, i in zip(folds, pick, strict=True)]))
            for pick in picks
        ]
        for term in ("step", "fit", "diversity", "penalty")
    }
    losses = (np.average(np.minimum(-c.log_lik, 1e6), weights=weights) for c in candidates)
    return curves | {"held_out": list(map(float, losses))}


def _committee(chosen: Sequence[tuple[_Candidate, float]], widening: float) -> Committee:
    groups: list[Tree] = []
    shares, widenings = [], []
    for candidate, weight in chosen:
        folds = candidate.folds[:1] if candidate.name == BACKGROUND else candidate.folds
        count = sum(map(count_rows, folds))
        groups += folds
        shares += [weight / count] * count
        widenings += [candidate.widening + widening] * count
    members = jax.tree.map(lambda *leaves: np.concatenate(leaves), *groups)
    return Committee(members, np.array(shares), np.array(widenings))
