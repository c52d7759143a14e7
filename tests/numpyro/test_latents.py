"""Latents that belong to single rows or to new groups, against closed forms."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import plate, sample
from numpyro.infer import Trace_ELBO
from scipy import stats
from scipy.special import logsumexp

import pacsquared as p2
from pacsquared.numpyro import PACLoss, Predictor, fit
from pacsquared.numpyro._compiling import jit

pytestmark = pytest.mark.usefixtures("quick_compilation")

KEY = jax.random.key(0)


def schools(error, y):
    mean, spread = sample("mean", dist.Normal(0, 5)), sample("spread", dist.HalfCauchy(5))
    with plate("schools", 8):
        sample("y", dist.Normal(sample("effect", dist.Normal(mean, spread)), error), obs=y)


SCHOOLS = np.array([[15, 10, 16, 11, 9, 11, 10, 18], [28.0, 8, -3, 7, -1, 1, 18, 12]])


def test_eight_schools_is_fitted_in_its_centred_form():
    error, y = SCHOOLS
    mean, spread = np.meshgrid(np.linspace(-15, 25, 200), np.linspace(0.05, 40, 400))
    rows = stats.norm.logpdf(y, mean[..., None], np.hypot(spread[..., None], error)).sum(axis=-1)
    posterior = np.exp(rows) * stats.norm.pdf(mean, 0, 5) * stats.halfcauchy.pdf(spread, 0, 5)
    predictor = fit(schools, (error, y), objective=p2.FirstOrder(), num_particles=4, steps=400)
    assert predictor.converged
    for name, grid in {"mean": mean, "spread": spread}.items():
        expected = np.average(grid, weights=posterior)
        assert predictor._members[name].mean() == pytest.approx(expected, abs=0.6)


def test_eight_schools_has_its_marginal_likelihood_and_shrunken_effects():
    error, y = SCHOOLS
    spread = np.repeat([0.01, 10, 3000], 400)
    predictor = Predictor.from_samples(schools, {"mean": np.full(1200, 4.0), "spread": spread})
    expected = stats.norm.logpdf(y, 4, np.hypot(spread[:, None], error))
    np.testing.assert_allclose(predictor.member_log_probs((error, y)), expected, atol=2e-3)
    effects = predictor.members(error, y)["effect"][400:800]
    np.testing.assert_allclose(effects.mean(axis=0), 4 + (y - 4) * 100 / (100 + error**2), atol=1.5)


def test_batting_averages_are_beta_binomial():
    def baseball(at_bats, hits):
        mean, size = sample("mean", dist.Uniform()), sample("size", dist.Pareto(1, 1.5))
        with plate("players", len(hits)):
            chance = sample("chance", dist.Beta(mean * size, (1 - mean) * size))
            sample("hits", dist.Binomial(at_bats, chance), obs=hits)

    hits, at_bats, size = np.array([18, 0, 7, 150]), np.array([45, 45, 45, 500]), np.c_[[3.0, 200]]
    predictor = Predictor.from_samples(baseball, {"mean": [0.27, 0.27], "size": size[:, 0]})
    expected = stats.betabinom.logpmf(hits, at_bats, 0.27 * size, 0.73 * size)
    np.testing.assert_allclose(predictor.member_log_probs((at_bats, hits)), expected, atol=3e-3)


def test_a_mixtures_labels_are_summed_out():
    def mixture(y):
        means = sample("means", dist.Normal(0, jnp.full(3, 9.0)))
        with plate("rows", len(y)):
            label = sample("label", dist.Categorical(shares), infer={"enumerate": "parallel"})
            sample("y", dist.Normal(means[label]), obs=y)

    shares, means, y = np.array([0.2, 0.5, 0.3]), np.array([-4.0, 0, 3]), np.linspace(-5, 4, 7)
    scores = Predictor.from_samples(mixture, {"means": means[None]}).score(y)
    expected = logsumexp(stats.norm.logpdf(y[:, None], means), b=shares, axis=1)
    np.testing.assert_allclose(scores.log_prob, expected, rtol=1e-5)


def imputing(x, y):
    gaps = np.flatnonzero(np.isnan(x))
    slope = sample("slope", dist.Normal(0, 5))
    filled = jnp.asarray(x).at[gaps].set(sample("lost", dist.Normal().expand([len(gaps)])))
    with plate("rows", len(y)):
        sample("y", dist.Normal(slope * filled, 1), obs=y)


def test_a_latent_for_only_some_rows_is_integrated_out_or_refused_by_the_loss():
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    y, x[::4] = 2 * x + noise, np.nan
    with (
        warnings.catch_warnings(action="error", category=p2.DataWarning),
        pytest.raises(
            p2.DataWarning, match="each entry of 'lost' acts on one row, so it is integrated out"
        ),
    ):
        fit(imputing, (x, y))
    expected = stats.norm.logpdf(y, 2 * np.nan_to_num(x), np.where(np.isnan(x), 5**0.5, 1))
    scores = Predictor.from_samples(imputing, {"slope": [2.0]}).score(x, y)
    np.testing.assert_allclose(scores.log_prob, expected, atol=1e-3)

    def guide(x, y):
        sample("slope", dist.Normal())
        sample("lost", dist.Normal().expand([50]))

    with pytest.raises(p2.InputError, match="its own latent 'lost'"):
        jax.eval_shape(lambda: PACLoss().loss(KEY, {}, imputing, guide, x, y))


def grouped(group, y, groups=2):
    with plate("groups", groups):
        level = sample("level", dist.Normal(50, 3))
    with plate("rows", len(y)):
        sample("y", dist.Normal(level[group], 4), obs=y)


def test_a_new_group_is_an_error_or_drawn_from_its_prior():
    predictor = Predictor.from_samples(grouped, {"level": np.tile([1.0, 2], (2000, 1))})
    group, y = np.array([1, 2]), np.array([3.0, 55])
    with pytest.raises(p2.InputError, match="reads past the end of an array"):
        predictor.score(group, y)
    with pytest.warns(p2.DataWarning, match="the last 1 of 'groups' are new"):
        scores = predictor.score(group, y, groups=3)
    np.testing.assert_allclose(scores.log_prob, stats.norm.logpdf(y, [2, 50], [4, 5]), atol=0.05)


def test_a_prior_written_as_an_observation_is_not_rows():
    def model(y, as_factor):
        effects = sample("effects", dist.Normal(0, jnp.full(3, 9.0)))
        if as_factor:
            numpyro.factor("pull", dist.Normal().log_prob(effects).sum())
        else:
            sample("pull", dist.Normal(), obs=effects)
        with plate("rows", len(y)):
            sample("y", dist.Normal(effects.sum()), obs=y)

    def guide(y, as_factor):
        sample("effects", dist.Normal(0, jnp.full(3, 2.0)))

    y, loss = np.arange(5.0), PACLoss(p2.Mixture()).loss
    losses = jit(lambda: [loss(KEY, {}, model, guide, y, each) for each in (False, True)])()
    assert float(losses[0]) == pytest.approx(float(losses[1]), rel=1e-5)
    assert Predictor(model, guide, {}).score(y, False).log_prob.shape == (5,)


def test_first_order_is_the_elbo_of_a_model_that_takes_keys():
    def model(y):
        jitter = jax.random.normal(numpyro.prng_key(), y.shape)
        sample("y", dist.Normal(sample("mean", dist.Normal()) + jitter), obs=y)

    def guide(y):
        sample("mean", dist.Normal(1, 2))

    losses = PACLoss(p2.FirstOrder(), 4), Trace_ELBO(4)
    ours, elbo = jit(lambda: [x.loss(KEY, {}, model, guide, np.arange(5.0)) for x in losses])()
    assert float(ours) == pytest.approx(float(elbo), rel=1e-6)
