"""The two terms of a mixture's CRPS: its members' mean score, and their diversity.

With d(k, j) = E|X_k - X'_j| for independent draws from members k and j,

    mean score = mean of E|X_k - y| - d(k, k) / 2
    diversity  = mean of d(k, j) / 2 - mean of d(k, k) / 2

and the mixture's score is exactly the first less the second. The distance may be Euclidean, which
gives the energy score, or 1 between unequal classes, which gives half the Brier score.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.special import erf

from pacsquared._arrays import Tree
from pacsquared._core.likelihoods.base import Likelihood
from pacsquared._core.likelihoods.bernoulli import Bernoulli
from pacsquared._core.likelihoods.categorical import Categorical
from pacsquared._core.likelihoods.lognormal import LogNormal
from pacsquared._core.likelihoods.normal import Normal
from pacsquared.errors import InputError

_MEMBERS_AT_ONCE = 16


def closed_form(likelihood: Likelihood, raw: jax.Array, y: jax.Array) -> tuple[Any, Any]:
    """Return both terms for parameters ``[size, members, ...]`` and outcomes ``[...]``."""
    kind = type(likelihood)  # A subclass may be another distribution.
    if kind is Bernoulli:
        return _brier(jax.nn.sigmoid(raw[0]), y)
    if kind is Categorical:
        truth = jax.nn.one_hot(y.astype(int), len(raw), axis=0)
        fit, diversity = jax.vmap(_brier)(jax.nn.softmax(raw, axis=0), truth)
        return fit.sum(axis=0) / 2, diversity.sum(axis=0) / 2
    if kind not in (Normal, LogNormal):
        raise InputError(
            f"CRPS has no closed form for {likelihood}; use Normal, LogNormal, Bernoulli or "
            "Categorical, or a Simulator that draws the outcomes"
        )
    normal = likelihood if isinstance(likelihood, Normal) else Normal()
    members = raw[0], jnp.broadcast_to(normal._scale(raw, jnp), raw[0].shape)
    distance, outcome = (_normal, y) if kind is Normal else (_lognormal, jnp.log(y))
    return _terms(distance, members, members, distance(members, (outcome[None], 0.0)))


def from_draws(one: jax.Array, other: jax.Array, y: jax.Array) -> tuple[Any, Any]:
    """Estimate both terms without bias from two independent draws ``[members, rows, outputs]``."""
    miss = (_euclidean(one, y[None]) + _euclidean(other, y[None])) / 2
    return _terms(_euclidean, one, other, miss)


def _terms(
    distance: Callable[[Tree, Tree], jax.Array], members: Tree, others: Tree, miss: jax.Array
) -> tuple[jax.Array, jax.Array]:
    def from_all(other: Tree) -> jax.Array:
        return distance(members, jax.tree.map(lambda leaf: leaf[None], other)).mean(axis=0)

    if len(miss) <= _MEMBERS_AT_ONCE:
        between = jax.vmap(from_all)(others)
    else:  # All pairs at once would take memory that grows as the square.
        between = jax.lax.map(jax.checkpoint(from_all), others)
    within = distance(members, others).mean(axis=0)
    return miss.mean(axis=0) - within / 2, (between.mean(axis=0) - within) / 2


def _brier(probabilities: jax.Array, truth: jax.Array) -> tuple[jax.Array, jax.Array]:
    return jnp.mean((probabilities - truth[None]) ** 2, axis=0), jnp.var(probabilities, axis=0)


def _normal(one: Tree, other: Tree) -> jax.Array:
    gap, scale = one[0] - other[0], jnp.sqrt(2 * (one[1] ** 2 + other[1] ** 2))
    z = gap / scale
    return jnp.asarray(gap * erf(z) + scale * jnp.exp(-z * z) / math.sqrt(math.pi))


def _lognormal(one: Tree, other: Tree) -> jax.Array:
    scale = jnp.sqrt(2 * (one[1] ** 2 + other[1] ** 2))

    def half(a: Tree, b: Tree) -> jax.Array:
        return jnp.asarray(jnp.exp(a[0] + a[1] ** 2 / 2) * erf((a[0] - b[0] + a[1] ** 2) / scale))

    return half(one, other) + half(other, one)


def _euclidean(one: jax.Array, other: jax.Array) -> jax.Array:
    if one.shape[-1] == 1:
        return jnp.abs(one - other)[..., 0]
    square = jnp.sum((one - other) ** 2, axis=-1)
    tied = square == 0  # There the root's gradient is not finite.
    return jnp.where(tied, 0.0, jnp.sqrt(jnp.where(tied, 1.0, square)))
