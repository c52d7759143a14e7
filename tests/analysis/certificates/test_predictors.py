"""Certificates for classifiers, functions, lists of them and Gaussian posteriors."""

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy import stats
from sklearn.naive_bayes import GaussianNB

import pacsquared as p2
from pacsquared import InputError, bounds, certify
from pacsquared._analysis.certificates.gaussian import log_ratios

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 2)).astype(np.float32)
SIGNAL = 2 * X[:, 0] - X[:, 1]
NUMBERS = SIGNAL + 0.5 * RNG.normal(size=600)
LABELS = (NUMBERS > 0).astype(int)
EDGES = [-1.0, 0.0, 2.0]
LINE = p2.NetworkModel(p2.Linear(2), p2.Normal(0.5), prior=p2.Prior(scale=2.0, mean=0.3))


def gaussian(posterior, draws=7, factor=None):
    """A posterior near the truth, written down instead of fitted."""
    mean = {"network": [{"weight": np.float32([[2, -1]]), "bias": np.float32([0])}]}
    state = {"mean": mean, "log_scale": jax.tree.map(lambda leaf: 0.2 * leaf - 2, mean)}
    state |= {} if factor is None else {"factor": np.float32(factor)}
    return p2.Fitted(LINE, posterior, state, draws=draws)


def coin(x):
    return np.full((len(x), 2), 0.5)


def test_the_predictor_is_the_one_whose_loss_is_bounded():
    names = np.array(["no", "yes"])[LABELS]
    model = GaussianNB().fit(X[:100], names[:100])
    found = certify(model, X[100:], names[100:], smoothing=0.1, confidence=0.9)
    probabilities = found.predictor(X[100:])
    assert probabilities == pytest.approx(0.9 * model.predict_proba(X[100:]) + 0.05)
    loss = -np.log(probabilities[names[100:, None] == found.predictor.classes]).mean()
    limits = (-np.log(0.95), -np.log(0.05))
    assert found.bound == pytest.approx(bounds.held_out(loss, 500, limits=limits, confidence=0.9))
    errors = np.sum(model.predict(X[100:]) != names[100:])
    assert stats.binom.cdf(errors, 500, found.error_bound) == pytest.approx(0.1)
    assert (found.rows, found.empirical_loss) == (500, pytest.approx(loss))
    assert "no better than guessing" not in str(found)
    loss_line, error_line, both = str(found).splitlines()[1:4]
    assert "with 90% confidence" in loss_line
    assert "with 90% confidence" in error_line
    assert both == "Both hold at once with at least 80% confidence."
    assert "no better than guessing" in str(certify(coin, X, LABELS))


def test_a_count_on_an_edge_belongs_to_the_bin_below():
    def poisson(x):
        return p2.Poisson().predictive(np.full((1, 1, len(x)), np.log(2)))

    found = certify(poisson, [0, 0, 0], [0, 2, 3], bins=[0, 2])
    bins = 0.99 * np.diff([0, *stats.poisson.cdf([0, 2], 2), 1]) + 0.01 / 3
    assert found.empirical_loss == pytest.approx(-np.log(bins).mean())
    assert found.error_bound is None


def test_a_list_is_mixed_with_the_weights_given_or_learned():
    models = [coin, GaussianNB().fit(X[:100], LABELS[:100])]
    given = certify(models, X[100:], LABELS[100:], weights=[1, 3])
    expected = 0.99 * (0.125 + 0.75 * models[1].predict_proba(X[:4])) + 0.005
    assert given.predictor(X[:4]) == pytest.approx(expected)
    learned = certify(models, X[100:], LABELS[100:], method="second-order")
    fixed = certify(models, X[100:], LABELS[100:], method="second-order", weights=[1, 3])
    assert learned.empirical_loss < learned.bound < fixed.bound
    assert fixed.kl == pytest.approx(stats.entropy([1, 3], [1, 1]))
    miss = np.mean((1 - (expected_truth(fixed) - 0.005) / 0.99) ** 2)
    tandem = 4 * bounds.pac_bayes_kl(miss, 500, kl=fixed.kl, order=2)
    assert fixed.error_bound == pytest.approx(tandem)


def test_a_combination_is_certified_on_further_rows():
    names = np.array(["no", "yes"])[LABELS]
    models = [GaussianNB().fit(X[rows], names[rows]) for rows in (slice(20), slice(20, 40))]
    combination = p2.combine(models, X[40:100], names[40:100])
    found = certify(combination, X[100:], names[100:])
    assert found.empirical_error == np.mean(combination.predict(X[100:]) != names[100:])


def expected_truth(certificate):
    return certificate.predictor(X[100:])[np.arange(500), LABELS[100:]]


@pytest.mark.parametrize(
    ("posterior", "shape"),
    [(p2.MeanField(), None), (p2.LowRank(2), (3, 2)), (p2.FullRank(), (3, 3))],
)
def test_log_ratios_are_those_of_the_two_densities(posterior, shape):
    fitted = gaussian(posterior, factor=shape and np.random.default_rng(1).normal(size=shape))
    members = np.hstack([np.reshape(leaf, (7, -1)) for leaf in jax.tree.leaves(fitted.members)])
    rho = stats.multivariate_normal(
        ravel_pytree(fitted.state["mean"])[0], posterior.covariance(fitted.state)
    )
    expected = rho.logpdf(members) - stats.norm.logpdf(members, 0.3, 2).sum(axis=1)
    assert log_ratios(fitted) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("method", "order"), [("first-order", 1), ("second-order", 2)])
def test_a_gaussian_certificate_covers_the_draws_that_it_returns(method, order):
    fitted = gaussian(p2.MeanField())
    found = certify(fitted, (X, NUMBERS), method=method, bins=EDGES)
    (layer,) = found.predictor.model.members["network"]
    assert not np.allclose(layer["bias"], fitted.members["network"][0]["bias"])
    means = np.asarray(layer["weight"])[:, 0] @ X.T + np.asarray(layer["bias"])
    below = stats.norm.cdf([-np.inf, *EDGES, np.inf], means[..., None], 0.5)
    q = 0.99 * np.diff(below) + 0.0025
    assert found.predictor(X) == pytest.approx(q.mean(axis=0), abs=1e-5)
    q = q[:, np.arange(600), np.digitize(NUMBERS, EDGES)]
    pairs = -np.log(q[:, None] * q) / 2 - (order - 1) * (q[:, None] - q) ** 2 / (4 * 0.9925**2)
    limits = (-np.log(0.9925), -np.log(0.0025))
    expected = bounds.pac_bayes_kl(pairs.mean(), 600, kl=found.kl, order=order, limits=limits)
    assert found.bound == pytest.approx(expected, rel=1e-5)
    assert found.kl == pytest.approx(log_ratios(found.predictor.model).mean())


def test_a_prior_is_learned_on_rows_that_do_not_certify(monkeypatch):
    seen = []

    def recording_fit(model, data, **options):
        seen.append(set(data[0][:, 0].tolist()))
        return p2.fit(model, data, **options)

    monkeypatch.setattr("pacsquared._analysis.certificates.gaussian.fit", recording_fit)
    model = p2.NetworkModel(p2.Linear(2), p2.Bernoulli())
    training = p2.Training(steps=300, learning_rate=0.05, checks=1)
    found = certify(model, X, LABELS, method="second-order", training=training)
    assert seen[0].isdisjoint(seen[1])
    assert found.rows == len(seen[0]) == len(seen[1]) == 300
    half = np.isin(X[:, 0], list(seen[1]))
    likelihoods = found.predictor(X[half])[np.arange(300), LABELS[half]]
    assert found.empirical_loss == pytest.approx(-np.log(likelihoods).mean())
    assert found.kl < 2
    assert found.empirical_loss < found.bound < found.guessing


BARE = p2.Model(lambda key: 0.0, lambda params, batch: batch[1])
PAC = {"method": "first-order"}
FLAT = p2.NetworkModel(LINE.network, LINE.likelihood, prior=lambda params: 0.0)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (p2.Fitted(LINE, p2.Ensemble(), None), PAC, "no finite KL"),
        (p2.Fitted(BARE, p2.MeanField(), None), {}, "no known limits"),
        (gaussian(p2.MeanField()), {}, "pass bins"),
        (p2.Fitted(FLAT, p2.MeanField(), None), PAC, "may not integrate to 1"),
        (LINE, PAC, "pass bins"),
        (LINE, {}, "not fitted"),
        (coin, PAC, "needs a prior"),
        (coin, {"bins": EDGES}, "predicts classes"),
        (coin, {"bins": 10}, "rising edges"),
        (coin, {"smoothing": 0}, "smoothing"),
        (coin, {"confidence": 95}, "confidence"),
        (coin, {"weights": LABELS}, "rows cannot be weighted"),
        (lambda x: x, {}, "sum to 1"),
        (lambda x: coin(x)[1:], {}, "599 rows"),
        (GaussianNB().fit(X, LABELS + 1), {}, "label 0"),
        ([coin, lambda x: np.full((len(x), 4), 0.25)], {}, "differ in their classes"),
        (3, {}, "predicts no probabilities"),
    ],
)
def test_what_cannot_be_justified_is_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        certify(model, X, LABELS, **options)
