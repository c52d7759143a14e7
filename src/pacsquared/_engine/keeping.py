"""Training through the tilt that keeps each row's mean."""

from typing import Self

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient

from pacsquared._arrays import Tree
from pacsquared._core.keeping import Tilt
from pacsquared._engine.model import Model
from pacsquared.objectives import Mixture

_STEPS = 2  # Newton's before the last. The price on the tilt makes so few enough.


@jax.tree_util.register_pytree_node_class
class Keeping(Model):
    """A model whose data are pairs of another's data and the means to keep, ``[rows, outputs]``.

    Its members' log-likelihoods are reweighted, so that ``Mixture()`` of them is ``kept_loss``.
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
        weights, price = _tilted(self.inner.member_means(members, rows), target.T)
        return log_lik + jnp.log(len(log_lik) * weights + 1e-30) - price


def kept_loss(log_lik: jax.Array, means: jax.Array, target: jax.Array) -> jax.Array:
    """Each row's log loss under its tilted members, plus a price on the tilt."""
    weights, price = _tilted(means, target)
    return Mixture()(log_lik, weights) + price


def _tilted(means: jax.Array, target: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The members' weights in each row, and a price that is near their KL divergence from equal.

    Without it members would leave the target behind wherever that pays, and no tilt could bring
    the mean back.
    """
    tilt = Tilt.of(means, target)
    # At the solution, the gradient of one more step is that of the solution itself.
    slope = tilt.step(slope_after(_STEPS, tilt), stop_gradient)
    offset = jnp.mean(tilt.gaps, axis=0) ** 2 / (jnp.var(tilt.gaps, axis=0) + 1e-8)
    return tilt.weights(slope), jnp.atleast_2d(jnp.log1p(offset)).sum(axis=0) / 2


def slope_after(steps: int, tilt: Tilt) -> jax.Array:
    """Where so many of Newton's steps lead. It has no gradient."""
    frozen = Tilt(stop_gradient(tilt.gaps), tilt.usable)
    start = jnp.zeros_like(frozen.gaps[0])
    return jnp.asarray(jax.lax.fori_loop(0, steps, lambda _, slope: frozen.step(slope), start))
