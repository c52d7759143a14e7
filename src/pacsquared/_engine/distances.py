"""Expected distances between members' draws and outcomes: in closed form, or from draws."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp

from pacsquared._arrays import Tree
from pacsquared._core.likelihoods.base import Likelihood
from pacsquared._core.likelihoods.bernoulli import Bernoulli
from pacsquared._core.likelihoods.categorical import Categorical
from pacsquared._core.likelihoods.lognormal import LogNormal
from pacsquared._core.likelihoods.normal import Normal
from pacsquared.errors import InputError
from pacsquared.objectives import Distances

_MEMBERS_AT_ONCE = 16


def closed_form(
    likelihood: Likelihood, raw: jax.Array, y: jax.Array, weights: jax.Array | None = None
) -> Distances:
    """Return the distances, summed over outputs.

    Args:
        raw, y: The parameters ``[size, members, outputs, rows]``, and outcomes ``[outputs, rows]``.
        weights: The members', as ``[members, rows]``.
    """
    kind = type(likelihood)  # A subclass may be another distribution.
    shares = 1 / raw.shape[1] if weights is None else weights[:, None]
    if kind is Bernoulli:
        each = _classes(jax.nn.sigmoid(jnp.stack([-raw[0], raw[0]])), y, shares)
    elif kind is Categorical:
        each = _classes(jax.nn.softmax(raw, axis=0), y, shares)
    elif kind in (Normal, LogNormal):
        normal = likelihood if isinstance(likelihood, Normal) else Normal()
        members = raw[0], jnp.broadcast_to(normal._scale(raw, jnp), raw[0].shape)
        distance, outcome = (_normal, y) if kind is Normal else (_lognormal, jnp.log(y))
        apart = _to_mixture(distance, members, members, shares)
        each = distance(members, (outcome[None], 0.0)), distance(members, members), apart
    else:
        raise InputError(
            f"CRPS has no closed form for {likelihood}; use Normal, LogNormal, Bernoulli or "
            "Categorical, or a Simulator that draws the outcomes"
        )
    return Distances(*(part.sum(axis=1) for part in each))


def from_draws(one: jax.Array, other: jax.Array, y: jax.Array) -> Distances:
    """Estimate them without bias from two independent draws ``[members, rows, outputs]``."""
    miss = (_euclidean(one, y[None]) + _euclidean(other, y[None])) / 2
    return Distances(
        miss, _euclidean(one, other), _to_mixture(_euclidean, one, other, 1 / len(one))
    )


def _to_mixture(
    distance: Callable[[Tree, Tree], jax.Array], members: Tree, others: Tree, shares: Tree
) -> jax.Array:
    def from_all(other: Tree) -> jax.Array:
        return jnp.sum(shares * distance(members, jax.tree.map(lambda x: x[None], other)), axis=0)

    if len(jax.tree.leaves(members)[0]) <= _MEMBERS_AT_ONCE:
        return jax.vmap(from_all)(others)
    return jnp.asarray(jax.lax.map(jax.checkpoint(from_all), others))  # Pairs take much memory.


def _classes(chances: jax.Array, y: jax.Array, shares: Tree) -> tuple[jax.Array, ...]:
    truth = jax.nn.one_hot(y.astype(int), len(chances), axis=0)[:, None]
    mixture = jnp.sum(shares * chances, axis=1, keepdims=True)
    return tuple(jnp.sum(chances * (1 - other), axis=0) for other in (truth, chances, mixture))


def _normal(one: Tree, other: Tree) -> jax.Array:
    gap, scale = one[0] - other[0], jnp.sqrt(2 * (one[1] ** 2 + other[1] ** 2))
    z = gap / scale
    return jnp.asarray(gap * jax.lax.erf(z) + scale * jnp.exp(-z * z) / math.sqrt(math.pi))


def _lognormal(one: Tree, other: Tree) -> jax.Array:
    scale = jnp.sqrt(2 * (one[1] ** 2 + other[1] ** 2))

    def half(a: Tree, b: Tree) -> jax.Array:
        above = jax.lax.erf((a[0] - b[0] + a[1] ** 2) / scale)
        return jnp.asarray(jnp.exp(a[0] + a[1] ** 2 / 2) * above)

    return half(one, other) + half(other, one)


def _euclidean(one: jax.Array, other: jax.Array) -> jax.Array:
    if one.shape[-1] == 1:
        return jnp.abs(one - other)[..., 0]
    square = jnp.sum((one - other) ** 2, axis=-1)
    tied = square == 0  # There the root's gradient is not finite.
    return jnp.where(tied, 0.0, jnp.sqrt(jnp.where(tied, 1.0, square)))
