"""The prediction that ignores the features, which skill is measured against."""

from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.outcomes import Outcomes
from pacsquared._tables.learners.response import Response

_MOST_FITTED_ROWS = 2000


def marginal_crps(quantiles: Array, y: Array) -> Array:
    """Return the CRPS of equal masses at the sorted ``quantiles``: E|X - y| - E|X - X'| / 2."""
    count, centre = len(quantiles), quantiles[len(quantiles) // 2]
    quantiles, y = quantiles - centre, y - centre
    below, sums = np.searchsorted(quantiles, y), np.r_[0, np.cumsum(quantiles)]
    distance = (y * (2 * below - count) + sums[-1] - 2 * sums[below]) / count
    return distance - quantiles @ (2 * np.arange(count) + 1 - count) / count**2


def constant(response: Response, raw: Array, log_exposure: Array) -> Any:
    """Return the distribution of the model's own family with the same parameters in each row."""
    members = np.repeat(raw[:, None, None], len(log_exposure), axis=2)
    return response.predictive(members, log_exposure)


def best_constant(response: Response, outcomes: Outcomes, log_exposure: Array) -> Array:
    """Return the parameters of ``constant`` that suit censored outcomes best."""
    from scipy.optimize import minimize

    rows = np.random.default_rng(0).permutation(len(outcomes))[:_MOST_FITTED_ROWS]
    outcomes, start = outcomes.take(rows), response.baseline

    def loss(move: Array) -> float:
        predicted = constant(response, start + move.reshape(start.shape), log_exposure[rows])
        return float(np.minimum(-outcomes.log_prob(predicted), 1e3).mean())

    simplex = np.vstack([np.zeros(start.size), 0.5 * np.eye(start.size)])
    options = {"initial_simplex": simplex, "xatol": 1e-3}
    return start + minimize(loss, simplex[0], method="Nelder-Mead", options=options).x[:, None]
