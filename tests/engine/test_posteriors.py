import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pacsquared as p2
from pacsquared._engine import noise

KEY = jax.random.key(0)
MODEL = p2.Model(
    lambda key: {"a": jnp.zeros(2), "b": jnp.zeros((1, 3))},
    None,
    p2.Prior(scale={"a": 2.0, "b": 0.5}, mean=0.3),
)
PRIOR_SD = np.array([2, 2, 0.5, 0.5, 0.5])
GAUSSIANS = [p2.MeanField(), p2.LowRank(2), p2.FullRank()]


def flat(draws):
    return np.concatenate([np.reshape(x, (len(x), -1)) for x in jax.tree.leaves(draws)], axis=1)


@pytest.mark.parametrize("posterior", GAUSSIANS, ids=repr)
def test_draws_and_kl_agree_with_the_covariance(posterior):
    rng = np.random.default_rng(0)
    shapes = jax.eval_shape(lambda key: posterior.init(MODEL, key), KEY)
    state = jax.tree.map(lambda x: rng.normal(0, 0.6, x.shape).astype(np.float32), shapes)

    @jax.jit
    def describe(state):
        kl = posterior.penalty(state, MODEL.prior)
        return posterior.covariance(state), posterior.sample(state, KEY, 100_000), kl

    covariance, draws, kl = jax.device_get(describe(state))
    mean, sd = (
        np.concatenate([state["mean"]["a"], state["mean"]["b"][0]]),
        np.diag(covariance) ** 0.5,
    )
    assert_allclose((flat(draws).mean(axis=0) - mean) / sd, 0, atol=0.016)
    assert_allclose((np.cov(flat(draws).T) - covariance) / np.outer(sd, sd), 0, atol=0.022)
    moments = np.sum((sd**2 + (mean - 0.3) ** 2) / PRIOR_SD**2)
    expected = (moments - 5 - np.linalg.slogdet(covariance)[1]) / 2 + np.log(PRIOR_SD).sum()
    assert_allclose(kl, expected, rtol=1e-5)


def test_particles_part_and_pay_their_mean_negative_log_prior():
    posterior = p2.Ensemble(4)
    members = jax.jit(lambda key: posterior.init(MODEL, key))(KEY)
    assert len(np.unique(flat(members))) == 20  # Although init ignores its key.
    expected = -stats.norm(0.3, PRIOR_SD).logpdf(flat(members)).sum(axis=1).mean()
    assert_allclose(jax.jit(posterior.penalty)(members, MODEL.prior), expected, rtol=1e-5)


def test_drawing_activations_gives_a_row_the_same_distribution_as_drawing_weights():
    model = p2.NetworkModel(p2.MLP(2, (5,), "tanh"), p2.Normal("shared"), outputs=3)
    posterior = p2.MeanField(draws=20_000, initial_scale=0.3)
    batch = np.array([[0.5, -1], [2, 0.1]]), np.array([[0.0, 1, -1], [2, 0, 1]])

    @jax.jit
    def both(key):
        state = posterior.init(model, key)
        by_weights = model.member_log_likelihoods(posterior.sample(state, key), batch)
        return by_weights, posterior.log_likelihoods(state, model, batch, key)

    by_weights, local = jax.device_get(both(KEY))
    assert np.all(stats.ks_2samp(by_weights, local).pvalue > 1e-4)
    assert abs(np.corrcoef(local.T)[0, 1]) < 0.035 < abs(np.corrcoef(by_weights.T)[0, 1])


def test_a_layer_with_fewer_inputs_than_rows_draws_weights_that_rows_share():
    model = p2.NetworkModel(p2.MLP(4, (2,), "tanh"), p2.Normal(1.0))
    posterior = p2.MeanField(draws=20_000, initial_scale=0.3)
    batch = np.ones((3, 4)), np.full(3, 3.0)

    @jax.jit
    def both(key):
        state = posterior.init(model, key)
        by_weights = model.member_log_likelihoods(posterior.sample(state, key), batch)
        return by_weights, posterior.log_likelihoods(state, model, batch, key)

    by_weights, mixed = jax.device_get(both(KEY))
    assert np.all(stats.ks_2samp(by_weights, mixed).pvalue > 1e-4)
    assert 0.1 < np.corrcoef(mixed.T)[0, 1] < 0.95  # The first layer's noise is each row's own.


def test_training_noise_is_normal_and_uncorrelated():
    draw = jax.jit(jax.vmap(lambda i: noise.normal(noise.fold(KEY, i), (1024,), jnp.float32)))
    z = np.asarray(draw(np.arange(512)), float)
    assert stats.kstest(z.ravel(), "norm").pvalue > 1e-4
    for values in (z, (z**2 - 1) / 2**0.5):
        for axis in (0, 1):
            for lag in (1, 2, 3, 16, 128):
                assert abs(np.mean(values * np.roll(values, lag, axis))) < 5 / z.size**0.5


def test_a_huge_full_rank_posterior_is_refused_before_it_is_built():
    with pytest.raises(p2.InputError, match="at most 5,000"):
        p2.FullRank().init(p2.Model(lambda key: jnp.zeros(10**10), None), KEY)
