"""Log densities that keep their digits in float32, also for counts in the millions.

They follow the saddle-point form of Loader (2000), in which no two large terms cancel.
"""

import math

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


def poisson(y: jax.Array, log_rate: jax.Array) -> jax.Array:
    """``y log(rate) - rate - log(y!)`` for any real ``y >= 0``."""
    safe = jnp.where(y > 0, y, 1.0)
    gap = log_rate - jnp.log(safe)
    positive = _poisson_at_own_rate(safe) - safe * (jnp.expm1(gap) - gap)
    return jnp.where(y > 0, positive, -jnp.exp(log_rate))


def negative_binomial(y: jax.Array, log_rate: jax.Array, log_concentration: jax.Array) -> jax.Array:
    """A binomial term in disguise, and so a ratio of three Poisson ones."""
    concentration = jnp.exp(log_concentration)
    trials = y + concentration
    log_trials, logit = jnp.log(trials), log_rate - log_concentration
    return (
        poisson(y, log_trials + jax.nn.log_sigmoid(logit))
        + poisson(concentration, log_trials + jax.nn.log_sigmoid(-logit))
        - _poisson_at_own_rate(trials)
        + log_concentration
        - log_trials
    )


def gamma(y: jax.Array, log_mean: jax.Array, log_concentration: jax.Array) -> jax.Array:
    concentration, gap = jnp.exp(log_concentration), jnp.log(y) - log_mean
    peak = _poisson_at_own_rate(concentration) + log_concentration - jnp.log(y)
    return peak - concentration * (jnp.expm1(gap) - gap)


def student_t(z: jax.Array, df: jax.Array) -> jax.Array:
    half = df / 2
    ratio = _stirling_error(half + 0.5) - _stirling_error(half) + half * jnp.log1p(1 / df) - 0.5
    return ratio - HALF_LOG_TWO_PI - (half + 0.5) * jnp.log1p(z * z / df)


def _poisson_at_own_rate(y: jax.Array) -> jax.Array:
    return -HALF_LOG_TWO_PI - 0.5 * jnp.log(y) - _stirling_error(y)


def _stirling_error(x: jax.Array) -> jax.Array:
    """``log(x!)`` minus Stirling's approximation of it."""
    small, inverse = jnp.minimum(x, 16.0), 1 / jnp.maximum(x, 8.0)
    direct = gammaln(small + 1) - (small + 0.5) * jnp.log(small) + small - HALF_LOG_TWO_PI
    square = inverse * inverse
    series = inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))
    return jnp.where(x < 12, direct, series)
