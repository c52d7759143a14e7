"""Transposing a user's narrow matrices for training changes nothing that the user sees."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import pacsquared as p2

RNG = np.random.default_rng(0)
X = np.float32(RNG.normal(size=(40, 3)))
Y = np.float32(X @ RNG.normal(size=(3, 2)) + RNG.normal(size=(40, 2)))
PRIOR = p2.Prior(np.float32([[0.1], [0.3], [2.0]]), np.float32([1, -1]))


def log_likelihood(weight, batch):
    return -0.5 * jnp.sum((batch[0] @ weight - batch[1]) ** 2, axis=1)


def test_particles_end_where_an_untransposed_loop_takes_them():
    # With 5 members the stacked bias, [5, 2], looks like a narrow matrix and is none.
    model = p2.Model(
        lambda key: (jax.random.normal(key, (3, 2)), jax.random.normal(key, (2,))),
        lambda params, batch: log_likelihood(params[0], (batch[0], batch[1] - params[1])),
        p2.Prior((PRIOR.scale, 1.0), (PRIOR.mean, 0.0)),
    )
    posterior, objective = p2.Ensemble(5), p2.SecondOrder()

    def fit(**settings):  # 300 steps cross a chunk's end.
        training = p2.Training(steps=300, batch_size=None, schedule="constant", **settings)
        return p2.fit(model, (X, Y), posterior=posterior, objective=objective, training=training)

    start = fit(learning_rate=1e-20).state
    learner = p2.Learner(model, posterior, objective, optax.adam(0.01), len(X))
    state = learner.init(0)._replace(posterior=start)
    state, _ = jax.lax.scan(
        lambda state, _: learner.step(state, (X, Y), jax.random.key(0)), state, length=300
    )
    for found, expected in zip(fit(checks=1).state, state.posterior, strict=True):
        assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("draws", [2, 8])
def test_a_mean_field_finds_the_conjugate_answer(draws):
    fitted = p2.fit(
        p2.Model(lambda key: jnp.zeros((3, 2)), log_likelihood, PRIOR),
        (X, Y),
        posterior=p2.MeanField(draws=draws),
        objective=p2.FirstOrder(),
        training=p2.Training(steps=6000, batch_size=None),
    )
    precision = X.T @ X + np.diag(PRIOR.scale[:, 0] ** -2)
    mean = np.linalg.solve(precision, X.T @ Y + PRIOR.mean / PRIOR.scale**2)
    assert_allclose(fitted.state["mean"], mean, atol=0.02)
    scale = np.tile(np.diag(precision)[:, None] ** -0.5, 2)
    assert_allclose(np.exp(fitted.state["log_scale"]), scale, rtol=0.08)
