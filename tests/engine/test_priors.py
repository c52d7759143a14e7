"""A prior that is any function of the parameters."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm
from numpy.testing import assert_allclose

import pacsquared as p2

pytestmark = pytest.mark.usefixtures("quick_compilation")

TRAINING = p2.Training(steps=1500, batch_size=None, learning_rate=0.03, checks=1)


@pytest.mark.parametrize(("posterior", "width"), [(p2.LowRank(2), 2), (p2.FullRank(), 3)], ids=repr)
def test_the_monte_carlo_kl_is_the_closed_one_for_a_normal_prior(posterior, width):
    rng = np.random.default_rng(0)
    shapes = {"mean": 3, "log_scale": 3, "factor": (3, width)}
    state = {name: np.float32(rng.normal(0, 0.6, shape)) for name, shape in shapes.items()}
    exact, drawn = (
        p2.Fitted(p2.Model(None, None, prior), posterior, state).penalty()
        for prior in (p2.Prior(2.0, 0.3), lambda theta: norm.logpdf(theta, 0.3, 2).sum())
    )
    assert drawn == pytest.approx(exact, abs=0.05)
    assert drawn != exact


def test_a_correlated_prior_gives_the_conjugate_posterior():
    precision, y = np.array([[4.0, -3.5], [-3.5, 4.0]]), np.array([2.0, 3.0])
    model = p2.Model(
        lambda key: jnp.zeros(2),
        lambda theta, y: -0.5 * (y - theta[0]) ** 2,
        prior=lambda theta: -0.5 * theta @ precision @ theta,
    )
    posterior = p2.FullRank(draws=32)
    fitted = p2.fit(model, y, posterior=posterior, objective=p2.FirstOrder(), training=TRAINING)
    covariance = np.linalg.inv(precision + np.diag([2, 0]))
    assert_allclose(fitted.state["mean"], covariance @ [5, 0], atol=0.04)
    assert_allclose(jax.jit(posterior.covariance)(fitted.state), covariance, atol=0.04)


def test_a_laplace_prior_shrinks_each_entry_of_a_narrow_matrix_by_its_own_rate():
    rates, y = np.arange(6).reshape(3, 2) / 2, np.full((1, 3, 2), 2.0)
    model = p2.Model(
        lambda key: jnp.ones((3, 2)),
        lambda theta, y: -0.5 * jnp.sum((y - theta) ** 2, axis=(1, 2)),
        prior=lambda theta: -jnp.sum(rates * jnp.abs(theta)),
    )
    fitted = p2.fit(model, y, posterior=p2.Point(), training=TRAINING)
    assert_allclose(fitted.members[0], np.maximum(2 - rates, 0), atol=0.01)


MEAN = p2.Model(lambda key: -jnp.ones(2), lambda theta, y: y * theta[0])


@pytest.mark.parametrize(
    ("prior", "error", "message"),
    [
        (norm.logpdf, p2.InputError, "sum the log densities"),
        (lambda: 0.0, p2.InputError, r"function of \(params\)"),
        (lambda theta: None, p2.InputError, "one array"),
        (2.0, p2.InputError, r"must be a Prior\(scale, mean\)"),
        (p2.Prior("wide"), p2.InputError, "prior's scale"),
        (p2.Prior({"slope": 1.0}), p2.InputError, "broadcast to the parameters"),
        (p2.Prior(np.ones(3)), p2.InputError, "broadcast to the parameters"),
        (lambda theta: jnp.log(theta).sum(), p2.DivergenceError, "transforming bounded"),
    ],
)
def test_an_unusable_prior_is_refused(prior, error, message):
    with pytest.raises(error, match=message):
        p2.fit(replace(MEAN, prior=prior), np.ones(3), posterior=p2.Point())
