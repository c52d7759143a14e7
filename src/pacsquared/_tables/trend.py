"""Whether the level of a target goes on changing with time, in a table that has a time column."""

from dataclasses import replace

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.outcomes import Outcomes
from pacsquared._tables import pilot
from pacsquared._tables.encoding import Encoder
from pacsquared._tables.learners.learner import Problem
from pacsquared._tables.mixture import Blend
from pacsquared._tables.preparing import Encoded

_MOST_ROWS = 4000


def with_trend_or_not(
    problem: Problem, outcomes: Outcomes, coded: Encoded, values: list[Array], time: str
) -> tuple[Problem, Encoder]:
    """Time itself is a feature only if it helps with later rows. Its cycles always are."""
    numeric = [column.name for column in coded.schema.columns if column.kind != "category"]
    if time not in numeric:
        return problem, coded.encoder
    muted = replace(coded.encoder, muted=numeric.index(time))
    features = muted.encode(coded.schema.columns, values, np.ones(len(outcomes)))
    without = replace(
        problem, features=features._replace(log_exposure=problem.features.log_exposure)
    )
    return [(without, muted), (problem, coded.encoder)][pilot.choose([without, problem], outcomes)]


def levelled(blend: Blend, problem: Problem, outcomes: Outcomes) -> Blend:
    """Give a blend without a trend the level that is likeliest for all its rows.

    Held-out stretches teach it how far the level had moved since the rows before them. Its members
    have since learned from those stretches, and nothing says that the level will move so again.
    """
    from scipy.optimize import minimize

    some = np.random.default_rng(problem.seed).permutation(len(outcomes))[:_MOST_ROWS]
    features, known = problem.features.take(some), outcomes.take(some)
    heads = blend.heads(features)

    def moved(shift: Array) -> Blend:
        return replace(blend, shift=shift.reshape(1, 1, -1))

    def loss(shift: Array) -> float:
        log_lik = known.log_prob(moved(shift).distribution(*heads, features.log_exposure))
        return -float(np.average(np.fmax(log_lik, -1e3), weights=known.weights))

    start = np.zeros(outcomes.y.shape[1])
    return moved(minimize(loss, start, method="Powell", options={"xtol": 0.01, "ftol": 1e-3}).x)
