"""From trained runs to a committee: score every candidate on its held-out rows, and weight it."""

from collections.abc import Sequence
from dataclasses import dataclass

import jax
import numpy as np

from pacsquared.core.supervised import NetworkModel
from pacsquared.core.trees import Tree, count_rows
from pacsquared.predictive.families import Floats
from pacsquared.tabular.recipe.committee import Committee, constant_member, run_members
from pacsquared.tabular.recipe.heads import Head
from pacsquared.tabular.recipe.runs import Run
from pacsquared.tabular.recipe.selection import BACKGROUND, Selection, select

_WILD_NATS = 12.0


@dataclass(frozen=True)
class HeldOut:
    """For each fold its held-out inputs; and for all of them in turn, targets and weights."""

    inputs: Sequence[Tree]
    y: Floats
    weights: Floats | None


@dataclass(frozen=True)
class _Candidate:
    """One objective at one stopping point, with the members of every fold."""

    name: str
    folds: Sequence[Tree]
    widening: float
    log_lik: Floats


def blend(
    model: NetworkModel, head: Head, runs: dict[str, list[Run]], held_out: HeldOut
) -> tuple[Committee, Selection]:
    """Return the stacked candidates' members, and the account of how they were chosen."""

    def candidate(name: str, folds: Sequence[Tree], limit: Floats | None) -> _Candidate:
        pairs = zip(folds, held_out.inputs, strict=True)
        raw = np.concatenate([run_members(model, members, x) for members, x in pairs], axis=2)
        return _Candidate(name, folds, *_widen(head, raw, held_out, limit))

    constant = constant_member(next(iter(runs.values()))[0].snapshots[0], head.background)
    candidates = [candidate(BACKGROUND, [constant] * len(held_out.inputs), None)]
    curves = {}
    for name, folds in runs.items():
        # A run that was cut short has fewer stopping points, and repeats its last.
        points = range(max(len(run.snapshots) for run in folds))
        picks = [[min(point, len(run.snapshots) - 1) for run in folds] for point in points]
        for pick in picks:
            members = [run.snapshots[i] for run, i in zip(folds, pick, strict=True)]
            candidates.append(candidate(name, members, candidates[0].log_lik - _WILD_NATS))
        curves[name] = _curves(folds, picks, candidates[-len(picks) :], held_out.weights)
    log_lik = np.array([each.log_lik for each in candidates])
    weights, selection = select([c.name for c in candidates], log_lik, held_out.weights, curves)
    return _committee(candidates, weights), selection


def _widen(
    head: Head, raw: Floats, held_out: HeldOut, limit: Floats | None
) -> tuple[float, Floats]:
    """Return the best widening, and the rows' log-likelihoods under it.

    In that choice no row counts as worse than ``limit``: the blend has a background member for
    wild rows, so they need not widen every other prediction.
    """
    widenings = (0.0,) if limit is None else head.widenings
    options = np.array(
        [
            head.predictive(raw, np.full(raw.shape[1], widening), None).log_prob(held_out.y)
            for widening in widenings
        ]
    )
    capped = options if limit is None else np.maximum(options, limit)
    best = int(np.argmax(np.average(capped, axis=1, weights=held_out.weights)))
    return widenings[best], options[best]


def _curves(
    folds: Sequence[Run],
    picks: list[list[int]],
    candidates: Sequence[_Candidate],
    weights: Floats | None,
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


def _committee(candidates: Sequence[_Candidate], weights: Floats) -> Committee:
    groups, shares, widening = [], [], []
    for candidate, weight in zip(candidates, weights, strict=True):
        if weight > 0:
            folds = candidate.folds[:1] if candidate.name == BACKGROUND else candidate.folds
            count = sum(map(count_rows, folds))
            groups += folds
            shares += [weight / count] * count
            widening += [candidate.widening] * count
    members = jax.tree.map(lambda *leaves: np.concatenate(leaves), *groups)
    return Committee(members, np.array(shares), np.array(widening))
