"""Second-order CRPS, in closed form and from a simulator's draws."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pacsquared as p2

pytestmark = pytest.mark.usefixtures("quick_compilation")

RNG = np.random.default_rng(0)
X = np.float32(RNG.normal(size=(7, 2)))
KEY = jax.random.key(0)


def written(likelihood, members=3, outputs=1):
    """An ensemble with random parameters."""
    model, rng = (
        p2.NetworkModel(p2.Linear(2), likelihood, outputs=outputs),
        np.random.default_rng(1),
    )
    shapes = jax.eval_shape(lambda key: p2.Ensemble(members).init(model, key), KEY)
    state = jax.tree.map(lambda x: np.float32(rng.normal(0, 0.3, x.shape)), shapes)
    return p2.Fitted(model, p2.Ensemble(members), state)


@pytest.mark.parametrize(
    ("likelihood", "members", "y"),
    [
        (p2.Normal(), 20, RNG.normal(size=(7, 4))),
        (p2.Normal(0.3), 3, RNG.normal(size=7)),
        (p2.LogNormal(), 3, RNG.lognormal(size=7)),
        (p2.Bernoulli(), 3, np.arange(7) % 2),
    ],
    ids=["several outputs", "fixed scale", "lognormal", "Bernoulli"],
)
def test_the_score_is_that_of_the_predictive_distribution(likelihood, members, y):
    fitted = written(likelihood, members, y.size // 7)
    expected = fitted.predict(X).crps(y).reshape(7, -1).sum(axis=1)
    assert_allclose(fitted.crps((X, y)), expected, rtol=2e-4)


def test_for_classes_it_is_half_the_brier_score():
    fitted, y = written(p2.Categorical(4)), np.arange(7) % 4
    expected = np.sum((fitted.predict(X).probabilities() - np.eye(4)[y]) ** 2, axis=1) / 2
    assert_allclose(fitted.crps((X, y)), expected, rtol=1e-5)


def test_the_strength_leads_from_the_members_mean_score_to_the_mixtures():
    fitted, y, weights = written(p2.Normal("shared")), RNG.normal(size=7), np.arange(7) / 3
    learner = p2.Learner(fitted.model, fitted.posterior, p2.CRPS(0.25), optax.sgd(0.1), rows=7)
    terms = jax.jit(learner.terms)(fitted.state, (X, np.append(np.nan, y[1:])), KEY, weights)
    raw = fitted._raw(X)[..., 0]
    alone = np.mean([p2.Normal().predictive(raw[:, [k]]).crps(y) for k in range(3)], axis=0)
    assert terms.fit == pytest.approx(np.mean(weights * alone), rel=1e-5)
    gap = np.mean(weights * (alone - fitted.predict(X).crps(y)))
    assert terms.diversity == pytest.approx(0.25 * gap, rel=1e-3)


def test_a_gaussian_spreads_over_the_noise_and_is_chosen_by_held_out_crps():
    x, y = np.zeros((1200, 1)), RNG.normal(0, 2, 1200)
    fitted = p2.fit(
        p2.NetworkModel(p2.Linear(1), p2.Normal(0.1)),
        (x[:900], y[:900]),
        posterior=p2.MeanField(),
        objective=p2.CRPS(),
        training=p2.Training(steps=300, learning_rate=0.1, checks=4),
        validation=(x[900:], y[900:]),
    )
    score = fitted.predict(x[900:]).crps(y[900:]).mean()
    assert fitted.history.held_out.min() == pytest.approx(score, rel=1e-4)
    assert score < 1.3  # The truth scores 1.13, and the best single member 1.54.


def shifted(mean, x, key):
    return mean + x + 0.5 * jax.random.normal(key, x.shape)


SHIFT = p2.Simulator(lambda key: jax.random.normal(key), shifted)


def test_the_energy_score_of_one_output_is_the_crps():
    means, x, y = np.float32([-1, 0.5, 2]), np.zeros(1024), np.repeat([0.0, 3.0], 512)
    found = p2.Fitted(SHIFT, p2.Ensemble(3), means).crps((x, y))
    exact = p2.Normal(0.5).predictive(np.broadcast_to(means[:, None], (1, 3, 1024))).crps(y)
    errors = (found - exact).reshape(2, -1)
    assert np.all(np.abs(errors.mean(axis=1)) < 5 * stats.sem(errors, axis=1))
    assert len(np.unique(found)) > 1000  # No two blocks of rows share their noise.


def test_the_energy_score_finds_a_dependence_that_margins_hide():
    def simulate(angle, x, key):
        one, other = jax.random.normal(key, (2, len(x)))
        return jnp.stack([one, jnp.sin(angle) * one + jnp.cos(angle) * other], axis=1)

    y = RNG.multivariate_normal([0, 0], [[1, -0.8], [-0.8, 1]], 2000)
    fitted = p2.fit(
        p2.Simulator(lambda key: 0.0, simulate),
        (np.zeros(2000), y),
        posterior=p2.Point(),
        objective=p2.CRPS(),
        training=p2.Training(steps=300, learning_rate=0.05, checks=1),
    )
    drawn = fitted.sample(np.zeros(300), draws=10)
    assert drawn.shape == (10, 300, 2)
    assert np.corrcoef(drawn.reshape(-1, 2).T)[0, 1] == pytest.approx(-0.8, abs=0.07)


def test_a_simulators_sample_picks_a_member_for_each_row():
    fitted, x = p2.Fitted(SHIFT, p2.Ensemble(2), np.float32([-9, 9])), np.arange(600) % 3
    drawn = fitted.sample(x, 2, seed=1)
    assert_array_equal(drawn, fitted.sample(x, 2, seed=1))
    assert_allclose((drawn > 0).mean(axis=1), 0.5, atol=0.1)
    assert stats.kstest((np.abs(drawn - x) - 9).ravel() / 0.5, "norm").pvalue > 1e-4


def simulator(simulate):
    return p2.Simulator(SHIFT.init, simulate)


@pytest.mark.parametrize(
    ("model", "objective", "message"),
    [
        (p2.NetworkModel(p2.Linear(1), p2.Poisson()), p2.CRPS(), "no closed form"),
        (p2.Model(SHIFT.init, lambda mean, batch: batch[1]), p2.CRPS(), "use a NetworkModel"),
        (SHIFT, p2.SecondOrder(), r"objective=CRPS\(\)"),
        (simulator(lambda mean, x: x), p2.CRPS(), r"\(params, x, key\)"),
        (simulator(lambda mean, x, key: mean), p2.CRPS(), "an outcome for each"),
        (simulator(lambda mean, x, key: x > mean), p2.CRPS(), "no gradient"),
        (simulator(lambda mean, x, key: x[:, None] + x), p2.CRPS(), "make them match"),
    ],
)
def test_what_has_no_such_score_is_refused(model, objective, message):
    with pytest.raises(p2.InputError, match=message):
        p2.fit(model, (np.ones(4), np.ones(4)), posterior=p2.Point(), objective=objective)
