"""Choosing, on the held-out rows of all folds together, when networks should have stopped."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pacsquared._arrays import Array
from pacsquared._learners.learner import Candidate, Problem
from pacsquared._learners.member import Heads, Member
from pacsquared._predictive.distribution import Distribution
from pacsquared._predictive.members import log_average

NETWORK = "network"

_FEW_STEPS = 100
_MOST_ROWS = 6000
_WILD_NATS = 12.0
_LOG_FACTORS = (0.0, 0.25, 0.7)
_LOG_SCORE_WEIGHT = 0.1


class Run(NamedTuple):
    """One fold's training.

    Attributes:
        members: Those of each stopping point. A run that was cut short has fewer.
        history: ``step``, ``fit``, ``diversity`` and ``penalty`` at each.
        interrupted: Whether Ctrl-C had been pressed when it ended.
    """

    members: list[list[Member]]
    history: dict[str, list[float]]
    interrupted: bool


def history_terms(history: object) -> dict[str, list[float]]:
    return {
        term: getattr(history, term).tolist() for term in ("step", "fit", "diversity", "penalty")
    }


def finished_folds(runs: Sequence[Run], variants: int) -> list[Sequence[Run]]:
    """Deal runs, which come a fold at a time, to their variants.

    After Ctrl-C only the first folds are kept: those that finished, or else the first.
    """
    folds = max(1, [*(run.interrupted for run in runs), True].index(True) // variants)
    return [runs[i : folds * variants : variants] for i in range(variants)]


def warn_if_rushed(problem: Problem, runs: Sequence[Run], planned: int) -> None:
    most = max(run.history["step"][-1] for run in runs)
    if problem.executor.deadline is not None and most < min(_FEW_STEPS, planned):
        warnings.warn(
            f"the time budget allowed only {most:.0f} steps, too few to learn much; raise it",
            stacklevel=2,
        )


def best_stop(
    problem: Problem, label: str, runs: Sequence[Run], by_crps: bool = False
) -> Candidate:
    """Return the candidate of the best stopping point. A label starts with its objective."""
    rows, best = problem.held_rows(len(runs)), None
    some = slice(None, None, 1 + len(rows) // _MOST_ROWS)
    curve = {term: list[float]() for term in (*runs[0].history, "held_out")}
    for point in range(max(len(run.members) for run in runs)):
        picks = [(run, min(point, len(run.members) - 1)) for run in runs]
        members = [run.members[i] for run, i in picks]
        candidate = problem.candidate(NETWORK, members, label.split(",")[0])
        heads = Heads.end_to_end(candidate.held_out).take(some)
        loss, nll = held_out_losses(problem, heads, rows[some], by_crps)
        for term in runs[0].history:
            curve[term].append(float(np.mean([run.history[term][i] for run, i in picks])))
        curve["held_out"].append(nll)
        if best is None or loss < best[0]:
            best = loss, candidate
    assert best is not None
    return replace(best[1], curves={label: curve})


def held_out_losses(
    problem: Problem, heads: Heads, rows: Array, by_crps: bool
) -> tuple[float, float]:
    """Return the loss that stopping points are compared on, and the log loss."""
    weights = problem.weights[rows] / problem.weights[rows].sum()
    nll = _log_loss(problem, heads, rows, weights)
    if not by_crps:
        return nll, nll
    normals = problem.response.likelihood.predictive(heads.raw)._with(_shares=heads.shares)
    assert isinstance(normals, Distribution)
    crps = normals.crps(problem.y[rows] - problem.offsets[rows]).mean(axis=1)
    return float(np.log(weights @ crps) + _LOG_SCORE_WEIGHT * nll), nll


def _log_loss(problem: Problem, heads: Heads, rows: Array, weights: Array) -> float:
    """The loss after the best of a few widenings, since the blend will correct the scale.

    The baseline is there for wild rows, so they need not stop training early.
    """
    response, losses = problem.response, []
    baseline = np.broadcast_to(response.baseline[:, None, None], heads.raw[:, :1].shape)
    least = problem.log_likelihoods(baseline, rows)[0] - _WILD_NATS
    for factor in _LOG_FACTORS if response.likelihood.has_scale else (0.0,):
        raw = response.likelihood.widened(heads.raw, replace(response.scaling, floor=-40.0), factor)
        log_lik = log_average(heads.shares, problem.log_likelihoods(raw, rows))
        losses.append(-float(weights @ np.fmax(np.fmax(log_lik, least), -1e6)))
    return min(losses)
