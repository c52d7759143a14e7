"""The fast stand-ins for library functions, against those functions."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.testing import assert_allclose
from scipy import special

from pacsquared._elementary import log_sigmoid, normal_quantile
from pacsquared._engine.adam import scale_by_adam


def test_the_normal_quantile_is_right_at_every_value_that_noise_gives_it():
    x = ((np.arange(2**23) + 0.5) / 2**22 - 1).astype(np.float32)
    exact = np.sqrt(2) * special.erfinv(x.astype(float))
    assert np.abs(np.asarray(jax.jit(normal_quantile)(x)) / exact - 1).max() < 1e-5


def test_log_sigmoid_and_its_derivatives_keep_their_precision_in_both_tails():
    x = np.float32([-1e30, -1e4, *np.linspace(-80, 80, 1601), -0.0, 1e-20])
    first = jax.grad(log_sigmoid)
    values = jax.jit(jax.vmap(lambda x: (log_sigmoid(x), first(x), jax.grad(first)(x))))(x)
    x = x.astype(float)
    exact = special.log_expit(x), special.expit(-x), -special.expit(x) * special.expit(-x)
    assert_allclose(values[:2], exact[:2], rtol=2e-6)
    assert_allclose(values[2], exact[2], atol=1e-6)
    assert log_sigmoid(jnp.array([-np.inf, np.inf])).tolist() == [-np.inf, 0]


def test_adam_matches_optax_from_tiny_gradients_to_large_ones():
    gradients = np.random.default_rng(0).normal(size=(300, 5)) * [0, 1e-10, 1e-8, 1, 1e6]

    def updates(adam):
        def step(state, gradient):
            return adam.update(gradient, state)[::-1]

        return jax.lax.scan(step, adam.init(jnp.zeros(5)), jnp.asarray(gradients))[1]

    assert_allclose(updates(scale_by_adam()), updates(optax.scale_by_adam()), rtol=1e-4, atol=1e-7)
