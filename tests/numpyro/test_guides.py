import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers, plate, sample
from numpyro.infer import Trace_ELBO, autoguide, init_to_feasible
from scipy.special import logsumexp
from scipy.stats import expon, norm

import pacsquared as p2
from pacsquared.numpyro import AutoEnsemble, PACLoss, Predictor
from pacsquared.numpyro._compiling import jit

pytestmark = pytest.mark.usefixtures("quick_compilation")

KEY = jax.random.key(1)
Y = np.array([-2.0, 0.5, 3.0, 1.0, -0.7], np.float32)


def model():
    mu, sd = sample("mu", dist.Normal(0.0, 2.0)), sample("sd", dist.Exponential())
    with plate("rows", 5):
        sample("y", dist.Normal(mu, sd), obs=Y)


def start(guide):
    trace = handlers.trace(handlers.seed(guide, KEY)).get_trace()
    return {name: site["value"] for name, site in trace.items() if site["type"] == "param"}


def evaluate(loss, guide, params):
    return float(jit(lambda params: loss.loss(KEY, params, model, guide))(params))


def at_start(kind, *losses):
    """In one program, since an autoguide that starts eagerly compiles dozens."""

    def run():
        guide = kind(model)
        params = start(guide)
        return [loss.loss(KEY, params, model, guide) for loss in losses]

    return map(float, jit(run)())


@pytest.mark.parametrize("kind", [autoguide.AutoNormal, autoguide.AutoMultivariateNormal])
def test_every_site_of_an_autoguide_counts_towards_ln_q(kind):
    ours, elbo = at_start(kind, PACLoss(p2.Mixture(strength=1e-9), 4), Trace_ELBO(4))
    assert ours == pytest.approx(elbo, rel=1e-5)


@pytest.mark.parametrize("kind", [autoguide.AutoDelta, autoguide.AutoLaplaceApproximation])
def test_a_point_guide_is_refused_except_at_first_order(kind):
    with pytest.raises(p2.InputError, match="AutoEnsemble"):
        at_start(kind, PACLoss())
    ours, elbo = at_start(kind, PACLoss(p2.FirstOrder(), 1), Trace_ELBO())
    assert ours == pytest.approx(elbo, rel=1e-5)


def test_a_laplace_guide_predicts_with_its_gaussian_not_its_mode():
    def conjugate():
        sample("y", dist.Normal(sample("mu", dist.Normal(0.0, 2.0))), obs=Y)

    guide = autoguide.AutoLaplaceApproximation(conjugate)  # Never run before it predicts.
    mu = Predictor(conjugate, guide, {"auto_loc": np.zeros(1)}, draws=2000).members()["mu"]
    assert mu.std() == pytest.approx((5 + 1 / 4) ** -0.5, rel=0.08)


MU, SD = np.array([-2.0, 0.0, 2.5]), np.array([0.5, 1.0, 2.0])
MEMBERS = {"mu_auto_members": MU, "sd_auto_members": SD}


@pytest.fixture(scope="module")
def ensemble():
    guide = AutoEnsemble(model, 3, init_loc_fn=init_to_feasible)
    return guide, start(guide)


def test_members_start_apart_even_from_one_point(ensemble):
    _, params = ensemble
    assert {name: len(set(np.asarray(v))) for name, v in params.items()} == dict.fromkeys(
        MEMBERS, 3
    )


def test_every_member_is_used_in_every_step(ensemble):
    guide, _ = ensemble
    log_lik = norm.logpdf(Y, MU[:, None], SD[:, None])
    log_prior = norm.logpdf(MU, 0, 2) + expon.logpdf(SD)
    expected = pytest.approx(np.sum(np.log(3) - logsumexp(log_lik, axis=0)) - log_prior.mean())
    assert evaluate(PACLoss(p2.Mixture()), guide, MEMBERS) == expected
    assert evaluate(PACLoss(p2.Mixture(), 6), lambda: guide(), MEMBERS) == expected
    with pytest.raises(p2.InputError, match="a multiple of 3"):
        evaluate(PACLoss(p2.Mixture(), 4), lambda: guide(), MEMBERS)
    np.testing.assert_allclose(
        Predictor(model, guide, MEMBERS).score().member_log_probs, log_lik, rtol=1e-5
    )


def test_to_the_rest_of_numpyro_an_ensemble_picks_whole_members(ensemble):
    guide, _ = ensemble

    def draw():
        called = jax.vmap(lambda key: handlers.seed(handlers.substitute(guide, params), key)())
        return called(jax.random.split(KEY, 60)), guide.sample_posterior(
            KEY, params, sample_shape=(60,)
        )

    params = jax.tree.map(jnp.asarray, MEMBERS)
    for latents in jit(draw)():
        pairs = np.unique(np.c_[latents["mu"], latents["sd"]], axis=0)
        np.testing.assert_array_equal(pairs, np.c_[MU, SD])


def test_an_ensemble_follows_a_subsample_of_groups():
    y = np.arange(12, dtype=np.float32).reshape(2, 6)

    def grouped():
        with plate("groups", 6, subsample_size=4):
            effect = sample("effect", dist.Uniform(-20.0, 20.0))
            with plate("visits", 2):
                sample("y", dist.Normal(effect), obs=numpyro.subsample(y, 0))

    def loss():
        guide = AutoEnsemble(grouped, 3)
        assert start(guide)["effect_auto_members"].shape == (3, 6)
        params = {"effect_auto_members": jnp.tile(y.mean(axis=0), (3, 1))}
        return PACLoss().loss(KEY, params, grouped, guide)

    # Every row lies 3 from its own group's effect, so any minibatch has the same loss.
    expected = -12 * norm.logpdf(3) + 6 * np.log(40)
    assert float(jit(loss)()) == pytest.approx(expected, rel=1e-5)


def test_an_ensemble_refuses_a_discrete_latent():
    with pytest.raises(p2.InputError, match="sum it out"):
        start(AutoEnsemble(lambda: sample("z", dist.Bernoulli(0.5))))
