"""One contract for everything fitted, and the analyses that rest on it."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpy.testing import assert_allclose
from scipy import special

import pacsquared as p2
from pacsquared.numpyro import AutoEnsemble, Predictor
from pacsquared.sklearn import PAC2Regressor

pytestmark = pytest.mark.usefixtures("quick_compilation")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 1))
Y = RNG.choice([-4.0, 4.0], 600) + RNG.normal(size=600)
UNSEEN = X[300:], Y[300:]


def engine():
    layers = [{"weight": jnp.zeros((2, 1, 1)), "bias": jnp.array([[-4.0], [4.0]])}]
    model = p2.NetworkModel(p2.Linear(1), p2.Normal(1.0))
    return p2.Fitted(model, p2.Ensemble(2), {"network": layers})


def estimator():
    small = {"hidden": (), "members": 2, "steps": 200, "learning_rate": 0.05}
    return PAC2Regressor(learners="network", objective="pacm", **small).fit(X[:300], Y[:300])


def predictor():
    def model(x, y=None):
        mean = numpyro.sample("mean", dist.Normal(0, 5))
        with numpyro.plate("rows", len(x)):
            numpyro.sample("y", dist.Normal(mean, 1), obs=y)

    return Predictor(model, AutoEnsemble(model, 2), {"mean_auto_members": jnp.array([-4.0, 4.0])})


@pytest.fixture(scope="module", params=[engine, estimator, lambda: estimator().model_, predictor])
def mixture(request):
    return request.param()


def has_heads(mixture):
    """A table model's members are whole networks, so each has both modes already."""
    return not isinstance(mixture, p2.Fitted | Predictor)


def test_its_weighted_members_score_two_modes(mixture):
    assert isinstance(mixture, p2.FittedMixture)
    log_lik = mixture.member_log_probs(UNSEEN)
    assert log_lik.shape == (len(mixture.weights), 300)
    log_prob = special.logsumexp(log_lik, axis=0, b=mixture.weights[:, None])
    assert -log_prob.mean() == pytest.approx(1.419 + np.log(2), abs=0.15)
    if hasattr(mixture, "predict_distribution"):
        assert_allclose(mixture.predict_distribution(UNSEEN[0]).log_prob(UNSEEN[1]), log_prob, 1e-4)
        certificate = p2.certify(mixture, *UNSEEN, bins=[-2, 2])
        assert np.log(2) < certificate.empirical_loss < certificate.bound < 1.2


def test_diagnose_sets_it_against_its_best_member(mixture):
    found = p2.diagnose(mixture, UNSEEN)
    assert found.misspecified != has_heads(mixture)
    assert "beats the best of its members" in found.verdict


def test_combine_weights_its_members_or_several_mixtures(mixture):
    members = p2.combine(mixture, *UNSEEN)
    assert len(members.names) == len(mixture.weights)
    gain = members.scores["averaging"] - members.scores["stacking"]
    assert abs(gain) < 0.05 if has_heads(mixture) else gain > 0.5
    both = p2.combine({"given": mixture, "true": engine()}, *UNSEEN)
    assert_allclose(both.model_scores, 1.419 + np.log(2), atol=0.15)
