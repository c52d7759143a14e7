"""The first layer's matrix products alone: what no way of training can do without."""

import jax
import jax.numpy as jnp

from benchmarks.speed import workload as w


@jax.jit
def _products(weight: jax.Array, x: jax.Array, steps: int) -> jax.Array:
    # Each step's gradient stands in for the next one's weights, so that none can be skipped.
    return jax.lax.fori_loop(0, steps, lambda _, weight: x.T @ (x @ weight), weight)


def products(work: w.Workload, members: int) -> w.Contender:
    """Orthonormal rows keep the numbers from overflowing or vanishing."""
    x = jnp.eye(w.BATCH, w.PIXELS)
    weight = jnp.ones((w.PIXELS, members * w.HIDDEN))

    def train(seed: int):
        _products(weight, x, work.steps).block_until_ready()
        return lambda: None

    return train
