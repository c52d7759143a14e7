"""One contract for every numeric likelihood, against SciPy."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import pacsquared as p2

RAW = np.random.default_rng(0).normal(0.3, 0.5, size=(3, 2, 5))  # [size, members, rows]
FLOOR = 1e-4


class Inflated:
    def __init__(self, base, logit):
        self.base, self.zero = base, special.expit(logit)

    def logpmf(self, y):
        return np.log(self.zero * (y == 0) + (1 - self.zero) * self.base.pmf(y))

    def cdf(self, y):
        return self.zero * (y >= 0) + (1 - self.zero) * self.base.cdf(y)

    def mean(self):
        return (1 - self.zero) * self.base.mean()

    def var(self):
        return (1 - self.zero) * (self.base.var() + self.base.mean() ** 2) - self.mean() ** 2


def nbinom(raw):
    r = np.exp(-2 * raw[1])
    return stats.nbinom(r, r / (r + np.exp(raw[0])))


CASES = {
    p2.Normal(): lambda r: stats.norm(r[0], FLOOR + np.exp(r[1])),
    p2.Normal(0.7): lambda r: stats.norm(r[0], 0.7),
    p2.StudentT(): lambda r: stats.t(2.1 + 4 * np.exp(r[2]), r[0], FLOOR + np.exp(r[1])),
    p2.LogNormal(): lambda r: stats.lognorm(FLOOR + np.exp(r[1]), scale=np.exp(r[0])),
    p2.Gamma(): lambda r: stats.gamma(np.exp(-2 * r[1]), scale=np.exp(r[0] + 2 * r[1])),
    p2.Bernoulli(): lambda r: stats.bernoulli(special.expit(r[0])),
    p2.Poisson(): lambda r: stats.poisson(np.exp(r[0])),
    p2.NegativeBinomial(): nbinom,
    p2.ZeroInflated(p2.Poisson()): lambda r: Inflated(stats.poisson(np.exp(r[0])), r[1]),
    p2.ZeroInflated(p2.NegativeBinomial()): lambda r: Inflated(nbinom(r), r[2]),
}


@pytest.fixture(params=CASES, ids=repr)
def case(request):
    likelihood = request.param
    raw = RAW[: likelihood.size]
    d = likelihood.predictive(raw)
    y = np.array([0.0, 1, 2, 7, 30]) if d.discrete else np.array([0.05, 0.8, 1.5, 4, 20])
    return likelihood, raw, d, CASES[likelihood](raw), np.where(likelihood.in_support(y), y, 1)


def test_training_and_prediction_score_as_scipy_does(case):
    likelihood, raw, d, reference, y = case
    expected = reference.logpmf(y) if d.discrete else reference.logpdf(y)
    assert_allclose(d.member_log_probs(y), expected, rtol=1e-10)

    @jax.jit
    def score(raw):
        return likelihood.log_prob(raw, y[None]), jax.grad(
            lambda r: likelihood.log_prob(r, y[None]).sum()
        )(raw)

    found, gradient = score(raw)
    assert_allclose(found, expected, rtol=2e-5, atol=2e-5)
    for i, step in enumerate(1e-5 * np.eye(len(raw))[:, :, None, None]):
        above, below = (likelihood.predictive(raw + s).member_log_probs(y) for s in (step, -step))
        assert_allclose(gradient[i], (above - below) / 2e-5, rtol=1e-3, atol=1e-4)


def test_cdf_and_moments(case):
    _, _, d, reference, y = case
    for point in (y, y + 0.5, -y - 1):
        assert_allclose(d.cdf(point), reference.cdf(point).mean(axis=0), atol=1e-12)
    assert_allclose(d.mean(), reference.mean().mean(axis=0))
    assert_allclose(d.variance(), reference.var().mean(axis=0) + reference.mean().var(axis=0))


@pytest.mark.parametrize("level", [1e-4, 0.3, 0.999])
def test_quantiles_invert_the_cdf(case, level):
    d = case[2]
    quantile = d.quantile(level)
    if d.discrete:
        assert np.all((d.cdf(quantile) >= level) & (d.cdf(quantile - 1) < level))
    else:
        assert_allclose(d.cdf(quantile), level, rtol=1e-8)


def test_samples_follow_the_cdf(case):
    _, _, d, _, y = case
    assert_allclose((d.sample(20_000, seed=1) <= y).mean(axis=0), d.cdf(y), atol=5 * 0.5 / 141)


def test_crps_is_its_integral(case):
    _, _, d, reference, y = case
    if d.discrete:
        y = y + np.array([0, 0, 0.5, 0, 0])
        grid = np.arange(0.25, 2000, 0.5)[:, None]
        expected = 0.5 * ((reference.cdf(grid[:, None]).mean(axis=1) - (grid >= y)) ** 2).sum(
            axis=0
        )
    else:
        away = np.geomspace(1e-7, 1e6, 20_001)[:, None]
        below, above = (reference.cdf((y + s * away)[:, None]).mean(axis=1) for s in (-1, 1))
        expected = integrate.trapezoid(below**2 + (1 - above) ** 2, away, axis=0)
    assert_allclose(d.crps(y), expected, rtol=1e-3)


def test_outcomes_outside_the_support_have_no_probability(case):
    likelihood, _, d, _, _ = case
    for y in (-1.0, 0.5, 2.0):
        assert np.all(np.isfinite(d.log_prob(y)) == likelihood.in_support(np.array(y)))


@pytest.mark.parametrize(
    ("likelihood", "raw", "expected"),
    [
        (p2.Poisson(), [np.log(1e7)], -8.978),
        (p2.NegativeBinomial(), [np.log(1e7), -3], nbinom([np.log(1e7), -3]).logpmf(1e7)),
        (p2.Gamma(), [np.log(1e7), -7], CASES[p2.Gamma()]([np.log(1e7), -7]).logpdf(1e7)),
    ],
)
def test_large_counts_keep_their_digits_in_float32(likelihood, raw, expected):
    raw = np.reshape(raw, (-1, 1, 1))
    trained = jax.jit(likelihood.log_prob)(raw, np.full((1, 1), 1e7))
    assert trained.dtype == np.float32
    assert_allclose([trained[0], likelihood.predictive(raw).log_prob(1e7)], expected, atol=2e-3)


def test_categorical_is_a_softmax():
    y = np.array([0, 2, 1, 1, 0])
    expected = special.log_softmax(RAW, axis=0)[y, :, np.arange(5)].T
    assert_allclose(jax.jit(p2.Categorical(3).log_prob)(RAW, y[None]), expected, rtol=1e-5)
    assert_allclose(p2.Categorical(3).predictive(RAW).member_log_probs(y), expected)
