"""Training through the tilt that keeps each row's mean."""

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient

from pacsquared._core.keeping import Tilt
from pacsquared.objectives import Mixture

_STEPS = 2  # Newton's before the last. The price on the tilt makes so few enough.


def kept_loss(log_lik: jax.Array, means: jax.Array, target: jax.Array) -> jax.Array:
    """Each row's log loss under its tilted members, plus a price on the tilt.

    The price is near the tilt's KL divergence. Without it members would leave the target behind
    wherever that pays, and no tilt could bring the mean back.
    """
    tilt = Tilt.of(means, target, stop_gradient)
    # At the solution, the gradient of one more step is that of the solution itself.
    slope = tilt.step(slope_after(_STEPS, tilt), stop_gradient)
    offset = jnp.mean(tilt.gaps, axis=0) ** 2 / (jnp.var(tilt.gaps, axis=0) + 1e-8)
    price = jnp.atleast_2d(jnp.log1p(offset)).sum(axis=0) / 2
    return Mixture()(log_lik, tilt.weights(slope)) + price


def slope_after(steps: int, tilt: Tilt) -> jax.Array:
    """Where so many of Newton's steps lead. It has no gradient."""
    frozen = Tilt(stop_gradient(tilt.gaps), tilt.usable)
    start = jnp.zeros_like(frozen.gaps[0])
    return jnp.asarray(jax.lax.fori_loop(0, steps, lambda _, slope: frozen.step(slope), start))
