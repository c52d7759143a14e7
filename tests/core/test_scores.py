"""What every score must do, in each array library that trains on it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pacsquared as p2
from pacsquared._core.registry import SCORES
from pacsquared._storage.codec import decode, encode
from pacsquared._tables.learners.network.training import HeadPredictions
from pacsquared._tables.scoring import Scorecard

rng = np.random.default_rng(0)
LOC, SCALE, Y = rng.normal(size=(3, 50)), rng.uniform(0.5, 1, (3, 50)), rng.normal(size=50)
WEIGHTS = rng.dirichlet(np.ones(3), 50).T


def heads(loc=LOC, scale=SCALE, weights=WEIGHTS):
    raw = jnp.stack([loc, jnp.log(scale)])[:, :, None]
    return HeadPredictions(p2.Normal(), raw, jnp.asarray(Y)[None], None, jnp.asarray(weights))


def mixture_score(score, loc=LOC, scale=SCALE, weights=WEIGHTS):
    d = p2.Distribution(stats.norm(loc, scale), weights)
    if score.in_target_units:  # By the definition, as an integral.
        grid = np.linspace(-8, 8, 801)
        return (
            np.trapezoid(
                [(d.cdf(x) - np.clip((x - Y) / 0.02 + 0.5, 0, 1)) ** 2 for x in grid], grid, axis=0
            )
            + 0.02 / 6
        )
    return -d.log_prob(Y)


@pytest.fixture(params=SCORES)
def score(request):
    return SCORES[request.param]


def test_its_loss_is_fit_less_diversity_and_bounds_the_mixtures_score(score):
    fit, diversity = score.terms(heads())
    assert_allclose(score.loss(heads()), fit - diversity, atol=1e-5)
    assert (diversity >= -1e-6).all()
    assert_allclose(score.proper.loss(heads()), mixture_score(score), atol=0.01)
    assert (score.loss(heads()) >= score.proper.loss(heads()) - 1e-5).all()


def test_equal_members_have_no_diversity(score):
    fit, diversity = score.terms(heads(LOC[[0, 0, 0]], SCALE[[0, 0, 0]]))
    assert_allclose(diversity, 0, atol=1e-5)
    assert_allclose(fit, mixture_score(score, LOC[:1], SCALE[:1], None), atol=0.01)


def test_its_gradient_reaches_the_members_and_their_weights(score):
    for gradient in jax.grad(lambda *given: score.loss(heads(*given)).sum(), (0, 1, 2))(
        LOC, SCALE, WEIGHTS
    ):
        assert np.isfinite(gradient).all()
        assert np.abs(gradient).max() > 0.01


def test_the_blend_scores_a_pool_as_a_network_would(score):
    parts, weights = (
        [p2.Distribution(stats.norm(LOC[[k]], SCALE[[k]])) for k in range(3)],
        WEIGHTS[:, :1],
    )
    card = Scorecard(p2.Outcomes.of(Y), p2.Distribution(stats.norm(LOC, SCALE)))
    found = score.loss(card.pool(parts).weighted(weights[:, 0])).mean()
    unit = card.unit * card.sizes[0] if score.in_target_units else 1
    assert_allclose(found * unit, score.loss(heads(weights=weights)).mean(), rtol=0.01)


def test_it_is_stored(score):
    assert decode(encode(score, {}), {}) == score
