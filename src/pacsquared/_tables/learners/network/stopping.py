"""Choosing, on the held-out rows of all folds together, when networks should have stopped."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.members import log_average
from pacsquared._core.targets.heads import Heads
from pacsquared._tables.learners.learner import Candidate, Problem
from pacsquared._tables.learners.member import Member

NETWORK = "network"

_FEW_STEPS = 100
_MOST_ROWS = 6000
_LOG_SCORE_WEIGHT = 0.25


class Run(NamedTuple):
    """One fold's training.

    Attributes:
        members: That of each stopping point. A run that was cut short has fewer.
        history: ``step``, ``fit``, ``diversity`` and ``penalty`` at each.
    """

    members: list[Member]
    history: dict[str, list[float]]


def warn_if_rushed(problem: Problem, runs: Sequence[Run], planned: int) -> None:
    most = max(run.history["step"][-1] for run in runs)
    if problem.executor.deadline is not None and most < min(_FEW_STEPS, planned):
        warnings.warn(
            f"the time budget allowed only {most:.0f} steps, too few to learn much; raise it",
            stacklevel=2,
        )


class Judged(NamedTuple):
    """Held-out rows' log-likelihoods; and the errors of their centres, if outcomes are points."""

    log_lik: Array
    errors: Array | None


def best_stops(problem: Problem, runs: Mapping[str, Sequence[Run]]) -> list[Candidate]:
    """Return a candidate for each variant's runs. A variant's label starts with its objective.

    Stopping points are judged by the pool of all variants. A network that has begun to overfit is
    worse alone, but its errors are its own, so it is often better in an ensemble.
    """
    rows = problem.held_rows()
    some = slice(None, None, 1 + len(rows) // _MOST_ROWS)
    weights = problem.weights[rows[some]]
    options, judged, curves = [], [], {}
    for label, own in runs.items():
        points = range(max(len(run.members) for run in own))
        picks = [[(run, min(point, len(run.members) - 1)) for run in own] for point in points]
        members = ([[run.members[i]] for run, i in pick] for pick in picks)
        options.append([problem.candidate(NETWORK, each, label.split(",")[0]) for each in members])
        judged.append(
            [
                judge(problem, Heads.end_to_end(each.held_out).take(some), rows[some])
                for each in options[-1]
            ]
        )
        curves[label] = {
            term: [float(np.mean([run.history[term][i] for run, i in pick])) for pick in picks]
            for term in own[0].history
        } | {"held_out": [-float(np.average(each.log_lik, weights=weights)) for each in judged[-1]]}
    chosen = [int(np.argmin([pooled_loss([each], weights) for each in own])) for own in judged]
    for k in [*range(len(chosen))] * 2:
        others = [judged[j][point] for j, point in enumerate(chosen) if j != k]
        chosen[k] = int(np.argmin([pooled_loss([each, *others], weights) for each in judged[k]]))
    return [
        replace(own[point], curves={label: curves[label]})
        for label, own, point in zip(runs, options, chosen, strict=True)
    ]


def judge(problem: Problem, heads: Heads, rows: Array) -> Judged:
    """Score heads at their best scale, since the blend will correct it."""
    log_lik = problem.rescaled(heads, rows)[1]
    if not problem.response.has_crps:
        return Judged(log_lik, None)
    return Judged(
        log_lik, problem.response.centre(heads)[0] + problem.offsets[rows] - problem.y[rows]
    )


def pooled_loss(parts: Sequence[Judged], weights: Array) -> float:
    """The log loss of an equal pool, averaged with the logarithm of its centre's absolute error."""
    log_lik, errors = zip(*parts, strict=True)
    loss = -np.average(
        log_average(np.full(len(parts), 1 / len(parts)), np.array(log_lik)), weights=weights
    )
    if errors[0] is None:
        return float(loss)
    size = np.average(np.abs(np.mean(errors, axis=0)), axis=0, weights=weights)
    return float(_LOG_SCORE_WEIGHT * loss + (1 - _LOG_SCORE_WEIGHT) * np.log(size + 1e-12).sum())
