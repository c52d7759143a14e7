"""Training through the tilt that keeps each row's mean."""

from typing import Self

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient

from pacsquared._arrays import Tree
from pacsquared._core.keeping import Tilt
from pacsquared._engine.model import Model

_STEPS = 3  # Newton's. The price on the tilt makes so few enough.


@jax.tree_util.register_pytree_node_class
class Keeping(Model):
    """A model whose data are pairs of another's data and the means to keep, ``[rows, outputs]``.

    It scores its members as one, by their ``kept_loss``.
    """

    inner: Model

    def __init__(self, inner: Model) -> None:
        super().__init__(inner.init, inner.log_likelihood, inner.prior)
        self.inner = inner

    def tree_flatten(self) -> tuple[tuple[Model], None]:
        return (self.inner,), None

    @classmethod
    def tree_unflatten(cls, _: None, leaves: tuple[Model]) -> Self:
        return cls(*leaves)

    def member_log_likelihoods(self, members: Tree, batch: Tree) -> jax.Array:
        rows, target = batch
        log_lik = self.inner.member_log_likelihoods(members, rows)
        return -kept_loss(log_lik, self.inner.member_means(members, rows), target.T)[None]


def kept_loss(log_lik: jax.Array, means: jax.Array, target: jax.Array) -> jax.Array:
    """Each row's log loss under its tilted members, plus a price that is near the tilt's KL.

    Without the price members would leave the target behind wherever that pays, and no tilt could
    bring the mean back. The tilt's gradient is in closed form, which compiles much faster.
    """
    moving = Tilt.of(means, target, stop_gradient)
    tilt = Tilt(stop_gradient(moving.gaps), moving.usable)
    slope = slope_after(_STEPS, tilt)
    terms = log_lik + jnp.log(tilt.weights(slope) + 1e-30)
    log_prob = jax.nn.logsumexp(terms, axis=0)
    pull = tilt.pull(slope, stop_gradient(jnp.exp(terms - log_prob)))
    offset = jnp.mean(moving.gaps, axis=0) ** 2 / (jnp.var(moving.gaps, axis=0) + 1e-8)
    rest = jnp.log1p(offset) / 2 - jnp.sum(pull * (moving.gaps - tilt.gaps), axis=0)
    return jnp.atleast_2d(rest).sum(axis=0) - log_prob


def slope_after(steps: int, tilt: Tilt) -> jax.Array:
    """Where so many of Newton's steps lead."""
    start = jnp.zeros_like(tilt.gaps[0])
    return jnp.asarray(jax.lax.fori_loop(0, steps, lambda _, slope: tilt.step(slope), start))
