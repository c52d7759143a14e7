"""The proportional odds model, which is hard to beat on ratings that features barely explain."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._tables.learners.learner import Candidate, Problem, TableLearner
from pacsquared._tables.learners.member import Features, Member

ORDERED_LOGIT = "ordered-logit"

_PENALTIES = (100.0, 10.0, 1.0)
_MOST_NUMBERS = 2_000_000
_RAREST = 1e-6


@dataclass(frozen=True, eq=False)
class CumulativeLogits(Member, kind="cumulative-logits"):
    """The log odds of at most each class are its cut less a linear score."""

    slopes: Array
    cuts: Array

    def cdf(self, dense: Array) -> Array:
        """Return ``[classes + 1, rows]``, from 0 to 1."""
        edges = np.r_[-np.inf, self.cuts, np.inf]
        return np.asarray(special.expit(edges[:, None] - np.einsum("ri,i->r", dense, self.slopes)))

    def predict(self, features: Features) -> Array:
        return np.asarray(np.log(np.diff(self.cdf(features.dense), axis=0) + _RAREST)[..., None])


@dataclass(frozen=True)
class OrderedLogit(TableLearner):
    """Fitted by maximum likelihood, under the ridge penalty that held-out rows prefer."""

    def train(self, problem: Problem) -> list[Candidate]:
        if not problem.response.ordered:
            return []
        rows = problem.held_rows()

        def candidate(penalty: float) -> Candidate:
            members = [[_fit(problem, fold.weights, penalty)] for fold in problem.folds]
            return problem.candidate(ORDERED_LOGIT, members)

        def score(each: Candidate) -> float:
            raw = np.concatenate([heads.raw for heads in each.held_out], axis=2)
            return float(problem.weights[rows] @ problem.log_likelihoods(raw, rows)[0])

        return [max(map(candidate, _PENALTIES), key=score)]


def _fit(problem: Problem, weights: Array, penalty: float) -> CumulativeLogits:
    from scipy.optimize import minimize

    inputs, rng = problem.features.dense.shape[1], np.random.default_rng(problem.seed)
    rows = np.sort(rng.permutation(np.flatnonzero(weights))[: _MOST_NUMBERS // inputs])
    x, y = problem.features.dense[rows].astype(float), problem.y[rows, 0].astype(int)
    counts, each = weights[rows] / weights[rows].mean(), np.arange(len(rows))

    def member(free: Array) -> CumulativeLogits:
        """The slopes are followed by the first cut, and the gaps to the others."""
        return CumulativeLogits(free[:inputs], np.cumsum(free[inputs:]))

    def loss(free: Array) -> tuple[float, Array]:
        slopes, cdf = free[:inputs], member(free).cdf(x)
        low, high = cdf[y, each], cdf[y + 1, each]
        chance = high - low + _RAREST
        pulls = counts / chance * [low * (1 - low), -high * (1 - high)]
        cuts = np.bincount(np.r_[y, y + 1], pulls.ravel(), len(cdf))[1:-1]
        gradient = np.r_[penalty * slopes - pulls.sum(axis=0) @ x, np.cumsum(cuts[::-1])[::-1]]
        value = penalty * slopes @ slopes / 2 - counts @ np.log(chance)
        return value / len(rows), gradient / len(rows)

    cuts = special.logit(np.cumsum(np.exp(problem.response.baseline[:-1, 0])))
    start = np.r_[np.zeros(inputs), np.diff(cuts, prepend=0)]
    bounds = [(None, None)] * (inputs + 1) + [(1e-4, None)] * (len(cuts) - 1)
    return member(minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": 100}).x)
