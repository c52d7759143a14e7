"""The compiled loops against independent oracles, in each build that this processor can run."""

import ctypes
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import pacsquared as p2
from pacsquared import _kernels
from pacsquared._core.families.amounts import GammaFamily, HurdleGammaFamily
from pacsquared._core.families.counts import NegativeBinomialFamily, PoissonFamily
from pacsquared._core.families.linked import Link, LinkedFamily
from pacsquared._core.families.normal import NormalFamily
from pacsquared._tables.learners.member import Features
from pacsquared._tables.learners.network.forward import GatedMember, forward
from pacsquared._tables.learners.process.kernel import Kernel, Process, process_inputs
from pacsquared._tables.learners.trees.forest import Forest

ROWS = 37


@pytest.fixture(autouse=True, params=["chosen", "plain"])
def build(request, monkeypatch):
    if request.param == "plain":
        plain = ctypes.CDLL(str(Path(_kernels._library()._name).with_stem("kernels.plain")))
        monkeypatch.setattr(_kernels, "_library", lambda: plain)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def features(rng):
    dense, ranks = (rng.uniform(-1, 1, (ROWS, n)).astype(np.float32) for n in (5, 3))
    return Features(dense, ranks, rng.integers(9, size=(ROWS, 2), dtype=np.int32), np.zeros(ROWS))


def network(rng, hidden=(13, 7)):
    widths = (5 + 4 * 3 + 2 * 4, *hidden, 2 * 3 + 3)
    params = {
        "layers": [
            {"weight": rng.normal(size=(out, into)) / into**0.5, "bias": rng.normal(size=out)}
            for into, out in pairwise(widths)
        ],
        "gain": rng.normal(size=(5, 1)),
        "frequency": rng.normal(size=(4, 3, 1)),
        "phase": rng.normal(size=(4, 3, 1)),
        "amplitude": rng.normal(size=(3, 1)),
        "embedding": rng.normal(size=(9, 4)),
    }
    return GatedMember(params, 1, 3)


@pytest.mark.parametrize("hidden", [(), (13, 7), (40,)])
@pytest.mark.parametrize("more", [{}, {"floor": np.full((1, 1), -1.0)}])
def test_a_network_predicts_by_the_pass_that_trained_it(rng, features, hidden, more):
    member = network(rng, hidden)
    member = replace(member, params=member.params | more)
    expected, (raw, shares) = forward(member.params, features), member.predict(features)
    assert_allclose(raw.reshape(6, ROWS), expected[:6], atol=2e-5)
    assert_allclose(shares, special.softmax(expected[6:], axis=0), atol=1e-5)
    assert_allclose(shares.sum(axis=0), 1, rtol=1e-15)
    for row in (0, 15, 36):
        assert_array_equal(member.predict(features.take([row])).raw, raw[:, :, [row]])


def test_a_damaged_network_reads_nothing_beyond_its_arrays(rng, features):
    member = network(rng)
    first, second, last = member.params["layers"]
    for damage in (
        {"gain": np.ones((6, 1))},
        {"layers": [first, last]},
        {"layers": [first, second | {"bias": np.ones(3)}, last]},
        {"embedding": np.ones((9, 3))},
    ):
        with pytest.raises(ValueError, match="fit together"):
            replace(member, params=member.params | damage).predict(features)
    with pytest.raises(ValueError, match="fit together"):
        replace(member, heads=10).predict(features)
    assert np.isnan(member.predict(features._replace(codes=features.codes + 9)).raw).all()


@pytest.mark.parametrize(("classes", "leaves", "least"), [(1, 63, 2), (3, 5, 5), (1, 5, 400)])
def test_trees_predict_as_lightgbm_does(rng, classes, leaves, least):
    x = rng.normal(size=(401, 6)).astype(np.float32)
    y = np.digitize(x[:, 0] * x[:, 3] + x[:, 5], [-0.5, 0.5])
    settings = {"num_leaves": leaves, "min_data_in_leaf": least, "feature_pre_filter": False}
    settings |= {"objective": "multiclass", "num_class": classes} if classes > 1 else {}
    booster = lightgbm.train(
        settings | {"verbose": -1, "num_threads": 1}, lightgbm.Dataset(x, y), 7
    )
    forest = Forest.parse(booster.model_to_string(), np.arange(classes) + 0.5)
    expected = booster.predict(x, raw_score=True, num_threads=1).reshape(401, -1) + forest.start
    assert_allclose(forest(x.T), expected, atol=1e-6)
    assert np.isfinite(replace(forest, children=forest.children * 9)(x.T)).all()
    with pytest.raises(ValueError, match="fit together"):
        replace(forest, feature=forest.feature + 7)(x.T)


@pytest.mark.parametrize(("kind", "error"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_a_process_predicts_by_the_kernel_that_fitted_it(rng, features, kind, error):
    kernel, points = Kernel(rng.random((2, 8)), np.array([1.3, 0.4])), rng.normal(size=(11, 8))
    process = Process(kernel, points, rng.normal(size=(11, 3)).astype(kind), np.ones(3), False)
    near, scores = kernel.against(points)(process_inputs(features)), process.scores(features)
    assert_allclose(scores[0], 1 + near @ process.coefficients, atol=error, rtol=0)
    assert_allclose(scores[1, :, 0], -near.max(axis=1), atol=error, rtol=0)
    assert_array_equal(process.scores(features.take([33])), scores[:, [33]])
    with pytest.raises(ValueError, match="fit together"):
        replace(process, coefficients=process.coefficients[1:]).scores(features)


@pytest.mark.parametrize(
    "link",
    [
        Link(0.0),
        Link(-1.0, 2.5, piles=(0.0, 1.0), stretch=0.7),
        Link(-2.0, 6.0, step=2.0),
        Link(0.0, 9.0, step=1.0, offset=1.0, knee=6.0),
        Link(0.0, offset=0.0, knee=8.0),
        Link(0.0, 30.0, offset=0.5, knee=8.0, piles=(2.0, 10.0), stretch=0.4),
    ],
)
def test_moments_of_a_linked_normal_are_its_integrals(link):
    normal = NormalFamily(np.array([-3, 0.2, 1.0, 2.5, 4.0]), np.array([1, 0.3, 25.0, 1.5, 0.01]))
    u = np.linspace(-9, 9, 100_001)[:, None]
    y, weights = link.outcome(normal.loc + normal.scale * u), special.softmax(-(u[:, 0] ** 2) / 2)
    family = LinkedFamily(normal, link)
    assert_allclose(family.mean(), weights @ y, rtol=3e-4, atol=1e-7)
    assert_allclose(family.variance(), weights @ (y - weights @ y) ** 2, rtol=3e-4, atol=1e-7)


def bisected(d, levels):
    low, high = (np.full((len(levels), len(d)), end) for end in (-1e4, 1e4))
    for _ in range(70):
        middle = (low + high) / 2
        below = (d.members.cdf(middle[:, None]) * d.weights).sum(axis=1) < levels[:, None]
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return high


@pytest.mark.parametrize(("count", "error"), [(2, 1e-8), (19, 1e-8), (99, 1e-4), (400, 1e-4)])
@pytest.mark.parametrize("unevenness", [0.2, 1.0, 3.0])
def test_quantiles_of_mixtures_with_spikes_and_gaps(rng, count, error, unevenness):
    loc, log_scale = unevenness * rng.normal(size=(2, 13, 23))
    weights = rng.dirichlet(np.full(13, 0.4), 23).T * (rng.random((13, 23)) < 0.8)
    d = p2.Distribution(NormalFamily(loc, np.exp(np.minimum(log_scale, 3))), weights)
    levels = np.arange(1, count + 1) / (count + 1)
    found = d.quantile(levels)
    assert np.abs((found - bisected(d, levels)) / d.std()).max() < error
    assert (np.diff(found, axis=0) >= 0).all()


@pytest.mark.parametrize("shape", [1e-4, 0.3, 1, 9.9, 10, 57, 399, 401, 3e4, 1e8])
def test_a_gammas_cdf_and_density_are_scipys(shape):
    theirs = stats.gamma(shape, scale=2.5)
    y = theirs.ppf(special.ndtr(np.linspace(-4, 7, ROWS)))
    y = np.r_[y[y > 1e-290], -1, 0, 1e300, np.inf]
    family, one = GammaFamily(*np.full((2, 1, 1), [[[shape]], [[2.5]]])), np.ones((1, 1))
    assert_allclose(family.cdf(y)[0], theirs.cdf(y), rtol=1e-9, atol=1e-14)
    assert_allclose(family._pooled(one, y[:, None], True)[:, 0], theirs.cdf(y), rtol=1e-9)
    assert_allclose(family._pooled(one, y[:-3, None], False)[:, 0], theirs.pdf(y[:-3]), rtol=1e-6)
    assert np.isnan(family.cdf(np.array(np.nan))).all()


@pytest.mark.parametrize(("count", "error"), [(2, 1e-7), (19, 1e-7), (99, 2e-4)])
@pytest.mark.parametrize("unevenness", [0.2, 2.0])
@pytest.mark.parametrize("zeros", [False, True])
def test_quantiles_of_gamma_mixtures(rng, count, error, unevenness, zeros):
    shape, mean, rate = np.exp(unevenness * rng.normal(size=(3, 13, 11)))
    amounts, weights = GammaFamily(2 * shape, mean / shape), rng.dirichlet(np.full(13, 0.4), 11).T
    d = p2.Distribution(HurdleGammaFamily(rate, amounts) if zeros else amounts, weights)
    levels = np.arange(1, count + 1) / (count + 1)
    found, none = d.quantile(levels), np.exp(-rate) * zeros

    def cdf(y):
        positive = special.gammainc(2 * shape, np.maximum(y, 0)[:, None] * shape / mean)
        return np.sum(weights * (none + (1 - none) * positive), axis=1) * (y >= 0)

    assert (cdf(found - error * d.std()) <= levels[:, None]).all()
    assert (cdf(found + error * d.std()) >= levels[:, None]).all()
    assert_array_equal(found == 0, levels[:, None] <= np.sum(weights * none, axis=0))


@pytest.mark.parametrize("size", [0.1, 30, 900, 1e5])
def test_quantiles_of_counts_are_the_least_that_reach_their_levels(rng, size):
    rate, shape = size * rng.lognormal(size=(5, 7)), rng.lognormal(1, 2, (5, 7))
    levels = np.array([0.01, 0.3, 0.5, 0.99])
    for family, theirs in [
        (PoissonFamily(rate), stats.poisson(rate)),
        (NegativeBinomialFamily(rate, shape), stats.nbinom(shape, shape / (shape + rate))),
    ]:
        found = p2.Distribution(family).quantile(levels)[:, None]
        assert (theirs.cdf(found).mean(axis=1) >= levels[:, None] - 1e-12).all()
        assert (theirs.cdf(found - 1).mean(axis=1) < levels[:, None]).all()


def test_steps_on_rows_are_numpys(rng):
    x, matrix = 30 * rng.normal(size=(3, ROWS)), rng.normal(size=(5, 3))
    assert_allclose(_kernels.products(matrix, x), matrix @ x, atol=1e-12)
    assert_allclose(_kernels.softplus(x), np.logaddexp(x, 0), atol=1e-15, rtol=1e-15)
    knots = np.sort(rng.integers(-4, 4, (3, 11)) * 10.0)
    x[:, :11], x[:, 11:14] = knots, [np.nan, np.inf, -np.inf]
    expected = [np.interp(own, at, np.sin(at)) for own, at in zip(x, knots, strict=True)]
    assert_allclose(_kernels.interpolated(x, knots, np.sin(knots)), expected, atol=1e-15)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_quantiles_in_any_units(rng, unit):
    loc, scale, levels = rng.normal(size=(5, 3)), rng.random((5, 3)), np.arange(1, 50) / 50
    plain, scaled = (p2.Distribution(NormalFamily(x * loc, x * scale)) for x in (1, unit))
    assert_allclose(scaled.quantile(levels) / unit, plain.quantile(levels), atol=1e-4)
