"""Elementary functions as plain arithmetic, which XLA vectorises far better than its own.

With JAX's, a mean-field step or one on binary images takes 1.2 times as long
(``benchmarks.speed.stock``).
"""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp

# Minimax fits, lowest power first. The relative errors are 2e-7 and 8e-6.
_LOG1P = (
    *(0.99999981, -0.49997408, 0.332755, -0.24495543),
    *(0.177454, -0.10768332, 0.044090409, -0.0085393381),
)
_QUANTILE_ABOVE = (1.2533117, 0.29260048, 0.036352585, 0.0026710676)
_QUANTILE_BELOW = (1.0, 0.051926855, 0.013465768, 0.00013969677)


def log_sigmoid(x: jax.Array) -> jax.Array:
    return _log_sigmoid(x) if x.dtype == jnp.float32 else jax.nn.log_sigmoid(x)


def normal_quantile(x: jax.Array) -> jax.Array:
    """``sqrt(2) * erfinv(x)``, for float32 ``x`` no nearer to ±1 than ``2 ** -23``.

    It ends in a division, which XLA computes once. A final product would be computed again
    in every kernel that reads it.
    """
    bits = jax.lax.bitcast_convert_type((1 - x) * (1 + x), jnp.int32)
    fraction = (bits & (2**23 - 1)).astype(jnp.float32) * 2.0**-23
    depth = (127 - (bits >> 23)).astype(jnp.float32) - _log1p(fraction) * (1 / math.log(2))
    return x * _polynomial(_QUANTILE_ABOVE, depth) / _polynomial(_QUANTILE_BELOW, depth)


@jax.custom_jvp
def _log_sigmoid(x: jax.Array) -> jax.Array:
    return jnp.minimum(x, 0) - _log1p(jnp.exp(-jnp.abs(x)))


@_log_sigmoid.defjvp
def _log_sigmoid_jvp(
    primals: tuple[jax.Array], tangents: tuple[jax.Array]
) -> tuple[jax.Array, jax.Array]:
    (x,), (tangent,) = primals, tangents
    small = jnp.exp(jnp.where(x > 0, -x, x))
    return jnp.minimum(x, 0) - _log1p(small), tangent * (jnp.where(x > 0, small, 1) / (1 + small))


def _log1p(x: jax.Array) -> jax.Array:
    """``log(1 + x)`` for float32 ``x`` from 0 to 1."""
    return x * _polynomial(_LOG1P, x)


def _polynomial(coefficients: Sequence[float], x: jax.Array) -> jax.Array:
    value = coefficients[-1] * x + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        value = value * x + coefficient
    return value
