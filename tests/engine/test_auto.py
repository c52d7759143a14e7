"""The objective "auto", and the tilt by which it keeps a mean."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import pacsquared as p2
from pacsquared._core.keeping import kept_shares
from pacsquared._engine.keeping import kept_loss
from pacsquared._engine.means import expected

pytestmark = pytest.mark.usefixtures("quick_compilation")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1200, 1))
RATE = np.exp(2 + 0.4 * X[:, 0])
WILD, TAME = RNG.poisson(RATE * RNG.gamma(1.5, 1 / 1.5, 1200)), RNG.poisson(RATE)
MODEL = p2.NetworkModel(p2.Linear(1), p2.Poisson(), prior=p2.Prior(5.0))
SETTINGS = {
    "posterior": p2.MeanField(draws=16),
    "training": p2.Training(steps=1000, learning_rate=0.05),
}


def test_a_wrong_model_gains_and_keeps_its_mean_in_a_file_too(tmp_path):
    fitted = p2.fit(MODEL, (X[:400], WILD[:400]), objective="auto", **SETTINGS)
    first = p2.fit(MODEL, (X[:400], WILD[:400]), objective=p2.FirstOrder(), **SETTINGS)
    fitted.save(tmp_path / "fit.p2")
    found = p2.Fitted.load(tmp_path / "fit.p2", MODEL).predict(X[400:])
    np.testing.assert_allclose(found.mean(), first.predict(X[400:]).mean(), rtol=1e-5)
    log_prob = fitted.log_prob((X[400:], WILD[400:]))
    np.testing.assert_allclose(found.log_prob(WILD[400:]), log_prob, atol=1e-3)
    truth = stats.nbinom(1.5, 1.5 / (1.5 + RATE[400:]))
    assert log_prob.mean() == pytest.approx(truth.logpmf(WILD[400:]).mean(), abs=0.06)
    with pytest.raises(p2.InputError, match="PAC-Bayes does not cover"):
        p2.certify(fitted, X, WILD, bins=[5], method="second-order")
    # Twice as many new rows as training rows: the fit's share of the variance is two thirds.
    total = found.sample(400, joint=True).sum(axis=1)
    assert total.std() == pytest.approx(np.sqrt(3 * truth.var().sum()), rel=0.25)


def test_a_right_model_stays_at_first_order():
    fitted = p2.fit(MODEL, (X[:400], TAME[:400]), objective="auto", **SETTINGS)
    first = p2.fit(MODEL, (X[:400], TAME[:400]), objective=p2.FirstOrder(), **SETTINGS)
    np.testing.assert_array_equal(fitted.log_prob((X, TAME)), first.log_prob((X, TAME)))


def test_a_model_of_your_own_needs_its_mean():
    parts = jax.random.normal, lambda centre, y: -0.5 * (y - centre) ** 2
    y = np.tile([-2.0, -2, 4], 100)
    with pytest.raises(p2.InputError, match="pass mean="):
        p2.fit(p2.Model(*parts), y, objective="auto")
    model = p2.Model(*parts, mean=lambda centre, y: jnp.full(len(y), centre))
    fitted = p2.fit(model, y, objective="auto", validation=y[:60], training=SETTINGS["training"])
    # Members sit on the two values, with the weights that give first order's mean.
    high = (np.mean(fitted.first_order.members) + 2) / 6
    np.testing.assert_allclose(np.exp(fitted.log_prob(y[1:3])), [1 - high, high], atol=0.04)


@pytest.mark.parametrize(
    "likelihood",
    [p2.StudentT(), p2.LogNormal(), p2.Gamma(), p2.ZeroInflated(p2.NegativeBinomial())],
)
def test_the_mean_that_trains_is_the_one_that_predicts(likelihood):
    raw = RNG.normal(0, 0.5, (likelihood.size, 2, 5))
    np.testing.assert_allclose(expected(likelihood, raw), likelihood.family(raw).mean(), rtol=1e-5)


@pytest.mark.parametrize("values", [1, 3])
def test_every_row_gets_its_mean_from_the_tilt_or_else_from_first_order(values):
    means, target = np.exp(RNG.normal(0, 2, (300, values, 5))), np.ones((values, 5))
    means[7, 0, 0], target[:, 1], target[:, 2], means[:, :, 3] = np.inf, -1, np.nan, 1
    shares = kept_shares(target, means, firsts=2, share=0.8)
    np.testing.assert_allclose(shares.sum(axis=0), 1)
    np.testing.assert_allclose(shares[:2].sum(axis=0), [0.2, 1, 0.2, 0.2, 0.2])
    every = np.concatenate([[target, target], np.nan_to_num(means)])
    np.testing.assert_allclose(np.sum(shares[:, None] * every, axis=0), target, rtol=1e-6)


@pytest.mark.parametrize("values", [1, 2])
def test_the_tilts_gradient_is_that_of_its_solution(values):
    means, log_lik = RNG.normal(size=(40, values, 3)), RNG.normal(size=(40, 3))
    target, direction = np.full((values, 3), 0.1), RNG.normal(size=means.shape)

    def exact(means):
        weights, gaps = kept_shares(target, means, 1)[1:], means - target
        price = np.log1p(gaps.mean(axis=0) ** 2 / gaps.var(axis=0)).sum() / 2
        return price - np.log(np.sum(weights * np.exp(log_lik), axis=0)).sum()

    value, gradient = jax.jit(jax.value_and_grad(lambda m: kept_loss(log_lik, m, target).sum()))(
        means
    )
    slope = (exact(means + 1e-4 * direction) - exact(means - 1e-4 * direction)) / 2e-4
    assert (float(value), np.sum(gradient * direction)) == pytest.approx(
        (exact(means), slope), rel=2e-3
    )
