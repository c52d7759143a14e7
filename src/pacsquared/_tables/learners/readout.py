"""From a point prediction to a distribution: a small mixture, fitted to out-of-fold errors.

Trees and Gaussian processes say where an outcome lies, and give signs of how sure that is. The
heads' parameters are linear in those, and are found by maximum likelihood.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.distributions.members import log_average
from pacsquared._core.targets.heads import Heads
from pacsquared._kernels import interpolated, products
from pacsquared._storage.codec import Stored
from pacsquared._tables.learners.learner import Candidate, Problem
from pacsquared._tables.learners.member import Features, Member
from pacsquared._tables.monotone import moving

_KNOTS = np.linspace(0, 1, 9)
_RANKS = 2 * _KNOTS[None] - 1
_MOST_ROWS = 4000
_ROWS_TO_A_HEAD, _MOST_HEADS = 150, 3
_ITERATIONS = 40
_PENALTY = 3.0
_CHARGE = 1.5  # Nats a weight.
_NUDGE = 1e-6
_RATE_SHARE = 0.8  # Of a monotone score: the most that a hurdle's rate follows it.


class Scorer(Stored, ABC):
    """A point predictor."""

    @abstractmethod
    def scores(self, features: Features) -> Array:
        """Return ``[1 + signs, rows, outputs]``: the first parameter, then signs of its error.

        For classes, return ``[classes, rows, 1]``, which are logits up to a factor.
        """


@dataclass(frozen=True, eq=False)
class Readout(Stored, kind="readout"):
    """Its arrays have one entry for each output, first.

    Attributes:
        knots: The quantiles of each score, by which it becomes a rank.
        weights: ``[size + 1, heads, inputs]``; the last row gives the logits of the heads' shares.
    """

    knots: Array
    weights: Array

    def __call__(self, scores: Array) -> Heads:
        out = np.empty((*self.weights.shape[1:3], *scores.shape[1:]))
        for j, (knots, weights) in enumerate(zip(self.knots, self.weights, strict=True)):
            found = products(weights.reshape(-1, weights.shape[2]), _inputs(scores[..., j], knots))
            out[..., j] = found.reshape(out.shape[:3])
        out[0] += scores[0]
        odds = np.exp(out[-1, ..., 0] - out[-1, ..., 0].max(axis=0))
        return Heads(out[:-1], odds / sum(odds))


@dataclass(frozen=True, eq=False)
class Scored(Member, kind="scored"):
    """A scorer with its readout, or for classes with a factor on its logits."""

    scorer: Scorer
    readout: Readout | float

    def predict(self, features: Features) -> Array | Heads:
        return self.read(self.scorer.scores(features))

    def read(self, scores: Array) -> Array | Heads:
        return self.readout(scores) if callable(self.readout) else self.readout * scores


def scored_candidate(
    problem: Problem, name: str, scorers: Sequence[Scorer], held_out: Sequence[Array]
) -> Candidate:
    """Give each fold's scorer the readout that all folds' held-out scores choose."""
    rows, scores = problem.held_rows(), np.concatenate(held_out, axis=1)
    some = slice(None, None, 1 + len(rows) // _MOST_ROWS)
    readout = (_factor if problem.classifies else _fit)(problem, scores[:, some], rows[some])
    members = {scorer: Scored(scorer, readout) for scorer in scorers}
    heads = [problem.response.settled(members[scorers[0]].read(each)) for each in held_out]
    return Candidate(name, [[members[scorer]] for scorer in scorers], heads)


def _factor(problem: Problem, scores: Array, rows: Array) -> float:
    from scipy.optimize import minimize_scalar

    def loss(log_factor: float) -> float:
        log_lik = problem.log_likelihoods(np.exp(log_factor) * scores[:, None], rows)[0]
        return float(0.5 * log_factor**2 - problem.weights[rows] @ log_lik)

    return float(np.exp(minimize_scalar(loss, bounds=(-3, 4), options={"xatol": 0.01}).x))


def _inputs(scores: Array, knots: Array) -> Array:
    """A constant, the score within its known range, a cubic in its rank, and the signs' ranks."""
    ranks = interpolated(scores, knots, np.repeat(_RANKS, len(knots), axis=0))
    first, (least, middle, most) = ranks[0], knots[0, ::4].tolist()
    level = (np.minimum(np.maximum(scores[0], least), most) - middle) / (most - least) * 4
    square = first * first
    return np.array(
        [np.ones(len(first)), level, first, square - 1 / 3, first * (square - 0.6), *ranks[1:]]
    )


def _fit(problem: Problem, scores: Array, rows: Array) -> Readout:
    outputs = scores.shape[2]
    heads = 1 if outputs > 1 else int(np.clip(len(rows) // _ROWS_TO_A_HEAD, 1, _MOST_HEADS))
    knots = np.quantile(scores, _KNOTS, axis=1).transpose(2, 1, 0)
    knots = knots + 1e-9 * (1 + np.abs(knots).max()) * _KNOTS  # So that they rise, despite ties.
    weights = [
        _simplest(problem.output(j), scores[..., j], knots[j], rows, heads) for j in range(outputs)
    ]
    return Readout(knots, np.array(weights))


def _simplest(problem: Problem, scores: Array, knots: Array, rows: Array, heads: int) -> Array:
    """More heads and inputs must each pay for themselves, as the blend judges on the same rows."""
    shapes = dict.fromkeys([(1, False), (1, True), (heads, False), (heads, True)])
    if problem.signs is not None:
        shapes = dict.fromkeys([(1, False), (heads, False), (2 * heads - 1, heads > 1)])
    fits = [_maximise(problem, scores, knots, rows, *shape) for shape in shapes]
    return min(fits, key=lambda fit: fit[0])[1]


def _maximise(
    problem: Problem, scores: Array, knots: Array, rows: Array, heads: int, varied: bool
) -> tuple[float, Array]:
    """Return the loss with a charge for each weight, and the weights.

    Unless ``varied``, only the location depends on the row. So it is in a monotone fit too, whose
    varied heads start side by side, to fan out. Likelihoods give no derivatives in NumPy, so each
    parameter's is a finite difference.
    """
    from scipy.optimize import minimize

    likelihood, inputs = problem.response.likelihood, _inputs(scores, knots)
    counts = problem.weights[rows] / problem.weights[rows].mean()
    start = np.zeros((likelihood.size + 1, heads, len(inputs)))
    start[1:-1, :, 0], units = problem.response.baseline[1:], np.ones((len(start), 1, 1))
    y, fitted = problem.y[rows, 0], scores[0] + problem.offsets[rows, 0]
    if likelihood.takes_exposure:
        start[0, :, 0] = np.log((counts @ y + 0.5) / (counts @ np.exp(fitted)))
        error = np.average(np.abs(y * np.exp(-fitted - start[0, 0, 0]) - 1), weights=counts)
    else:
        linked = problem.response.link(problem.y[rows], problem.offsets[rows])[:, 0]
        error = np.average(np.abs(linked - scores[0]), weights=counts)
    units[0] = error = max(error, 1e-6)
    spread = np.linspace(-1, 1, heads) * (heads > 1)
    fanned, varied = varied and problem.signs is not None, varied and problem.signs is None
    start[0, :, 0] += (1.6 if fanned else 0.2) * error * spread
    if likelihood.has_scale:
        start[1, :, 0] = np.log(error) + (0.5 * spread**2 - 0.7 if fanned else 0.6 * spread)
    penalty = np.where(np.arange(len(inputs)) > 0, _PENALTY, 0.1) * np.ones_like(start)
    penalty[0] *= min(1.0, error)  # So that a head can leave the score, and stay at a pile.

    free = np.ones(start.shape, bool)
    free[1:, :, 1:], free[0, :, 2:] = varied, varied
    free[-1, 0] = False
    low, high = np.full(start.shape, -np.inf), np.full(start.shape, np.inf)
    if problem.signs is not None:  # No head may turn, and a hurdle's rate may not outrun its mean.
        follows, whole = np.flatnonzero(moving(problem.response))[1:], np.ptp(knots) / 4
        share = _RATE_SHARE if len(follows) else 0.0
        low[0, :, 1], low[0, :, 2], free[0, :, 2] = (share - 1) * whole / error, 0.0, True
        low[follows, :, 1], high[follows, :, 1], free[follows, :, 1] = 0.0, share * whole, True

    def loss(flat: Array) -> tuple[float, Array]:
        change = flat.reshape(start.shape)
        out = (start + units * change) @ inputs
        out[0] += scores[0]
        raw, log_shares = out[:-1, ..., None], special.log_softmax(out[-1], axis=0)
        nudges = np.eye(len(raw) + 1, len(raw), -1)[..., None, None, None] * _NUDGE
        with np.errstate(all="ignore"):
            each = np.fmax([problem.log_likelihoods(raw + nudge, rows) for nudge in nudges], -1e6)
        mixed = log_average(np.ones(1), each[0] + log_shares)
        blame = counts * np.exp(each[0] + log_shares - mixed)
        slopes = np.vstack(
            [blame * (each[1:] - each[0]) / _NUDGE, [blame - counts * np.exp(log_shares)]]
        )
        value = np.sum(penalty * change**2) / 2 - counts @ mixed
        return value / len(rows), (
            free * (penalty * change - units * (slopes @ inputs.T))
        ).ravel() / len(rows)

    options = {"maxiter": _ITERATIONS, "maxfun": 2 * _ITERATIONS, "ftol": 1e-5}
    limits = np.column_stack([low.ravel(), high.ravel()])
    found = minimize(loss, np.zeros(start.size), jac=True, bounds=limits, options=options)
    return found.fun * len(rows) + _CHARGE * free.sum(), start + units * found.x.reshape(
        start.shape
    )
