"""The losses of a prediction that ignores the features, which skill is measured against.

It is the training targets' distribution where that is known, or else the other rows' outcomes.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pacsquared._analysis.evaluation.cases import Predictions, Provenance
from pacsquared._arrays import Array
from pacsquared._core.distributions.classes import ClassDistribution
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.distributions.survival import Brier, KaplanMeier
from pacsquared._core.families.amounts import LogNormalFamily
from pacsquared._core.families.normal import NormalFamily
from pacsquared._core.outcomes import Outcomes

Loss = Callable[[Any, Outcomes], Array]

_LEVELS = (np.arange(2000) + 0.5) / 2000
_MOST_FITTED_ROWS = 2000
_PRIOR_ROWS = 0.5  # For each class: Jeffreys' prior.


def plain_losses(known: Provenance, rows: Predictions, outcomes: Outcomes, loss: Loss) -> Array:
    assert known.plain is not None
    each = replace(rows, predict=known.plain).blocks(len(outcomes))
    return np.concatenate([loss(plain, outcomes.take(block)) for block, plain in each])


def class_losses(outcomes: Outcomes, count: int, ordered: bool) -> Array:
    y, weights = outcomes.y[:, 0], outcomes.weights
    totals = np.bincount(y, weights, count)
    if not ordered:
        others = totals[y] - weights + _PRIOR_ROWS
        return -np.log(others / (weights.sum() - weights + count * _PRIOR_ROWS))
    with np.errstate(divide="ignore"):
        shares = ClassDistribution(np.tile(np.log(totals), (1, count, 1)), ordered=True)
    return _left_out(shares.rps(np.arange(count))[y], outcomes)


def marginal_losses(marginal: Array | None, outcomes: Outcomes, brier: Brier | None) -> Array:
    """Return the CRPS, or for censored times the integrated Brier score."""
    if marginal is None:
        curves = (KaplanMeier.fit(y, outcomes.exact, outcomes.weights) for y in outcomes.y.T)
        own = np.column_stack([curve.quantile(_LEVELS) for curve in curves])
        return _left_out(marginal_losses(own, outcomes, brier), outcomes)
    if brier is None:
        return np.mean(list(map(_crps, marginal.T, outcomes.y.T)), axis=0)
    return brier.scores(np.mean(marginal > brier.times, axis=0), outcomes.y[:, 0], outcomes.exact)


def fitted_losses(known: Provenance, rows: Predictions, outcomes: Outcomes, loss: Loss) -> Array:
    """Fit one family's level and spread to these censored outcomes, which favours it a little."""
    from scipy.optimize import minimize

    some = np.random.default_rng(0).permutation(len(outcomes))[:_MOST_FITTED_ROWS]
    sample, fits = outcomes.take(some), []
    for plain in [known.plain] if known.plain is not None else _textbook(outcomes.y[:, 0]):
        start = plain(rows.x.take(some))

        def log_loss(move: Array, start: Any = start) -> float:
            return sample.log_loss(_moved(start, move))

        options = {"initial_simplex": np.vstack([np.zeros(2), np.eye(2) / 2]), "xatol": 1e-3}
        fits.append((minimize(log_loss, np.zeros(2), method="Nelder-Mead", options=options), plain))
    best, chosen = min(fits, key=lambda each: each[0].fun)
    moved = Provenance(plain=lambda x: _moved(chosen(x), best.x))
    return plain_losses(moved, rows, outcomes, loss)


def _moved(predicted: Any, move: Array) -> Any:
    return predicted.shifted(move[0] * predicted.members.unit()[0]).widened(move[1])


def _textbook(y: Array) -> list[Callable[[Any], Distribution]]:
    """A normal distribution, and for positive outcomes a log-normal one."""

    def normal(values: Array, x: Array) -> NormalFamily:
        return NormalFamily(*(np.full((1, len(x)), v) for v in (values.mean(), values.std() or 1)))

    positive = [lambda x: Distribution(LogNormalFamily(normal(np.log(y), x)))] * int(y.min() > 0)
    return [lambda x: Distribution(normal(y, x)), *positive]


def _left_out(losses: Array, outcomes: Outcomes) -> Array:
    """Turn a squared error of all rows' cdf into that of the other rows' cdf."""
    with np.errstate(all="ignore"):
        return losses / (1 - outcomes.shares) ** 2


def _crps(quantiles: Array, y: Array) -> Array:
    """Return the CRPS of equal masses at the sorted ``quantiles``: E|X - y| - E|X - X'| / 2."""
    count, centre = len(quantiles), quantiles[len(quantiles) // 2]
    quantiles, y = quantiles - centre, y - centre
    below, sums = np.searchsorted(quantiles, y), np.r_[0, np.cumsum(quantiles)]
    distance = (y * (2 * below - count) + sums[-1] - 2 * sums[below]) / count
    return distance - quantiles @ (2 * np.arange(count) + 1 - count) / count**2
