"""The optimiser that ``fit`` uses."""

import jax
import jax.numpy as jnp
import optax

from pacsquared._arrays import Tree

_FIRST, _EPSILON = 0.9, 1e-8


def scale_by_adam(second: float = 0.999) -> optax.GradientTransformation:
    """As in optax, but dividing each element once instead of three times.

    With optax's, a step of three members takes 1.1 times as long (``benchmarks.speed.stock``).
    """

    def update(
        gradient: Tree, state: optax.ScaleByAdamState, params: Tree = None
    ) -> tuple[Tree, optax.ScaleByAdamState]:
        count = optax.safe_increment(state.count)
        mean = optax.tree.update_moment(gradient, state.mu, _FIRST, 1)
        square = optax.tree.update_moment(gradient, state.nu, second, 2)
        root = jnp.sqrt(1 - second**count)
        gain, floor = root / (1 - _FIRST**count), _EPSILON * root

        def leaf(mean: jax.Array, square: jax.Array) -> jax.Array:
            return jnp.asarray(gain * mean / (jnp.sqrt(square) + floor), mean.dtype)

        return jax.tree.map(leaf, mean, square), optax.ScaleByAdamState(count, mean, square)

    return optax.GradientTransformation(optax.scale_by_adam().init, update)
