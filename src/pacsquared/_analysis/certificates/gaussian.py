"""Gaussian posteriors: fresh draws, their distance from the prior, and learning that prior."""

import math
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import linalg

from pacsquared._analysis.certificates.forecasts import Forecast
from pacsquared._arrays import Array, Tree, block_rows, blocks
from pacsquared._engine.fit import fit
from pacsquared._engine.fitted import Fitted
from pacsquared._engine.model import Model, Prior
from pacsquared._engine.posteriors import FullRank, LowRank, MeanField
from pacsquared._engine.supervised import NetworkModel
from pacsquared._engine.training import Training
from pacsquared._engine.trees import as_data, count_rows, take_rows
from pacsquared.bounds.kl import LEAST_ROWS, sampling_cost
from pacsquared.errors import InputError
from pacsquared.objectives import FirstOrder, SecondOrder

_TYPICAL_VARIANCE = 0.09
"""Of a loss scaled to [0, 1]. It only sets how hard training is held to the prior."""


def redrawn(fitted: Fitted, seed: int) -> Fitted:
    """Return the same posterior with members that played no part in training or stopping."""
    if type(fitted.posterior) not in (MeanField, LowRank, FullRank):
        raise InputError(
            f"{fitted.posterior} has no finite KL from a continuous prior, so PAC-Bayes does not "
            'cover it; use method="held-out" on unseen rows, or fit a MeanField posterior'
        )
    if fitted.first_order is not None:
        raise InputError(
            "a fit that keeps its mean weighs its members anew in each row, so PAC-Bayes does not "
            'cover it; use method="held-out" on unseen rows'
        )
    if not isinstance(fitted.model.prior, Prior):
        raise InputError(
            "a prior that is given as a function may not integrate to 1, and then there is no "
            'KL; fit with a Prior, or use method="held-out" on unseen rows'
        )
    words = np.random.SeedSequence([seed, 1]).generate_state(2)
    return replace(fitted, key=words, _exact_noise=True)


def log_ratios(fitted: Fitted) -> Array:
    """Return ln ρ(θ) - ln π(θ) at each member. Their expectation is KL(ρ, π)."""
    state, posterior = fitted.state, fitted.posterior
    members = np.hstack([_rows(leaf) for leaf in jax.tree.leaves(fitted.members)])
    centre, width = map(_flat, fitted.model.prior.spread(state["mean"]))
    scale = np.exp(_flat(state["log_scale"]))
    z = (members - _flat(state["mean"])) / scale
    distance, log_det = np.sum(z**2, axis=1), 0.0
    if isinstance(posterior, LowRank):  # By Woodbury's identity.
        factor = np.asarray(state["factor"], float)
        root = linalg.cholesky(np.eye(posterior.rank) + factor.T @ factor, lower=True)
        distance -= np.sum(linalg.solve_triangular(root, (z @ factor).T, lower=True) ** 2, axis=0)
        log_det = 2 * np.log(root.diagonal()).sum()
    elif isinstance(posterior, FullRank):
        below = np.asarray(posterior._below(state), float)
        white = linalg.solve_triangular(below, z.T, lower=True, unit_diagonal=True)
        distance = np.sum(white**2, axis=0)
    from_prior = np.sum(((members - centre) / width) ** 2, axis=1)
    return np.asarray((from_prior - distance - log_det) / 2 + np.log(width / scale).sum())


def member_likelihoods(fitted: Fitted, x: Any, mixture: Forecast) -> Array:
    """Return each member's probability of each row's class or bin, ``[members, rows]``."""
    if mixture.edges is None:
        return np.minimum(np.exp(fitted.member_log_probs((x, mixture.truth))), 1.0)
    last, parts, x = len(mixture.edges), [], as_data(x)
    for rows in blocks(len(mixture.truth), block_rows(fitted.draws)):
        members, bins = fitted.predict(take_rows(x, rows)).members, mixture.truth[rows]
        upper = np.where(bins == last, 1.0, members.cdf(mixture.edges[np.minimum(bins, last - 1)]))
        lower = np.where(bins == 0, 0.0, members.cdf(mixture.edges[bins - 1]))
        parts.append(np.clip(upper - lower, 0.0, 1.0))
    return np.hstack(parts)


def learn(
    model: NetworkModel,
    data: Tree,
    order: int,
    confidence: float,
    smoothing: float,
    training: Training,
    seed: int,
) -> tuple[Fitted, Tree]:
    """Learn a prior on a random half of the rows, and from it a posterior on the other half.

    Return the posterior and its half.
    """
    if not isinstance(training, Training):
        raise InputError(f"expected something like pacsquared.Training(), not {training!r}")
    data = as_data(data)
    if count_rows(data) < 2 * LEAST_ROWS:
        raise InputError(f"a prior and a bound need {2 * LEAST_ROWS} rows between them; add rows")
    if training.checkpoint is not None:
        raise InputError("one checkpoint cannot hold both fits; leave it out of training")
    model.check(data)
    shuffled = np.random.default_rng(seed).permutation(count_rows(data))
    first, second = (take_rows(data, half) for half in np.array_split(shuffled, 2))
    objective = FirstOrder() if order == 1 else SecondOrder(tight=False)
    shared: dict[str, Any] = {"objective": objective, "training": training, "key": seed}
    state = fit(model, first, posterior=MeanField(), **shared).state
    prior = Prior(jax.tree.map(jnp.exp, state["log_scale"]), state["mean"])
    informed = NetworkModel(model.network, model.likelihood, prior=prior)
    # Near its minimum the bound trades loss for KL far more dearly than Bayes does. Counting each
    # row as a fraction of one has the same effect. Any fraction gives a valid bound.
    rows = count_rows(second)
    slope = math.sqrt(4 * sampling_cost(rows, confidence) / (rows * _TYPICAL_VARIANCE))
    span = math.log(max(model.likelihood.size, 2) / smoothing)
    weights = np.full(rows, min(slope / (order * span), 1.0))
    fitted = fit(informed, second, posterior=_FromPrior(), weights=weights, **shared)
    return replace(fitted, posterior=MeanField()), second


@dataclass(frozen=True, kw_only=True)
class _FromPrior(MeanField):
    """Starts at the prior, where the KL is 0."""

    def init(self, model: Model, key: jax.Array) -> Tree:
        mean, scale = model.prior.spread(model.init(key))
        return {"mean": mean, "log_scale": jax.tree.map(jnp.log, scale)}


def _rows(leaf: Any) -> Array:
    return np.asarray(leaf, float).reshape(len(leaf), -1)


def _flat(tree: Tree) -> Array:
    return np.concatenate([np.asarray(leaf, float).ravel() for leaf in jax.tree.leaves(tree)])
