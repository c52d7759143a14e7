"""What every distribution of numbers must do, whatever made it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pacsquared as p2
from pacsquared._core.distributions.copula import Copula, Part
from pacsquared._core.distributions.mixing import Mixing
from pacsquared._core.families.linked import Link, LinkedFamily
from pacsquared._core.families.normal import NormalFamily

rng = np.random.default_rng(0)
LOC, SCALE = rng.normal(size=(3, 5)), rng.uniform(0.5, 1, (3, 5))
BY_ROW = rng.dirichlet(np.ones(3), 5).T
NORMAL = NormalFamily(LOC, SCALE)


def from_torch(name, *parameters):
    torch = pytest.importorskip("torch")
    tensors = [torch.tensor(p, dtype=torch.float32, requires_grad=True) for p in parameters]
    return p2.Distribution(getattr(torch.distributions, name)(*tensors))


def gated():
    shares = np.vstack([0.4 * BY_ROW[:2] / BY_ROW[:2].sum(axis=0), np.full(5, 0.6)])
    mixing = Mixing(np.array([0.4, 0.6]), shares, np.array([0, 0, 1]))
    doubt = Copula(50.0, rng.normal(size=(2, 5, 1)) / 3, parts=(Part(np.arange(5) // 2, LOC / 9),))
    return p2.Distribution(NORMAL, mixing, dependence=doubt, conformity=np.linspace(0, 0.5, 99))


MAKERS = {
    "normal": lambda: p2.Distribution(NORMAL, [1, 2, 3]),
    "weights by row": lambda: p2.Distribution(NORMAL, BY_ROW),
    "gated": gated,
    "clipped": lambda: p2.Distribution(LinkedFamily(NORMAL, Link(0.0))),
    "gamma": lambda: p2.Gamma().predictive(np.array([LOC, np.log(SCALE)])),
    "counts": lambda: p2.NegativeBinomial().predictive(np.array([LOC + 1, np.log(SCALE)])),
    "scipy": lambda: p2.Distribution(stats.laplace(LOC, scale=SCALE)),
    "scipy counts": lambda: p2.Distribution(stats.binom(9, SCALE - 0.3)),
    "torch": lambda: from_torch("Normal", LOC, SCALE),
    "torch counts": lambda: from_torch("NegativeBinomial", 4 * SCALE, SCALE / 2),
    "torch weibull": lambda: from_torch("Weibull", SCALE, 2 * SCALE),
    "draws": lambda: p2.Distribution.from_draws(rng.gamma(2, SCALE[0], (700, 5))),
    "counted draws": lambda: p2.Distribution.from_draws(rng.poisson(4 * SCALE[0], (700, 5))),
    "piled draws": lambda: p2.Distribution.from_draws(rng.normal(LOC[0], 1, (700, 5)).clip(0)),
}


@pytest.fixture(params=MAKERS, scope="module")
def d(request):
    return MAKERS[request.param]()


@pytest.mark.parametrize("joint", [False, True])
def test_its_summaries_are_those_of_its_samples(d, joint):
    draws, y = d.sample(20_000, joint=joint), d.quantile(0.7) + 0.01
    error = 5 / 20_000**0.5
    assert_allclose((draws.mean(axis=0) - d.mean()) / d.std(), 0, atol=error)
    assert_allclose(draws.std(axis=0), d.std(), rtol=0.1)
    assert_allclose((draws <= y).mean(axis=0), d.cdf(y), atol=error / 2)
    pairs = np.abs(draws - y).mean(axis=0) - np.abs(draws - d.sample(20_000, 1)).mean(axis=0) / 2
    assert_allclose((pairs - d.crps(y)) / d.std(), 0, atol=error)


def test_a_quantile_is_the_least_value_that_reaches_its_level(d):
    for level in (0.03, 0.5, 0.99):
        found = d.quantile(level)
        assert (d.cdf(found) >= level - 1e-7).all()
        assert (d.cdf(found - 1e-3) < level).all()
    assert_allclose(d.cdf(found) + d.sf(found), 1)


def test_its_probabilities_add_up_to_one(d):
    grid = np.arange(60.0) if d.discrete else np.sinh(np.linspace(-4.5, 4.5, 1200))
    heights = np.exp([d.log_prob(y) for y in grid])
    total = heights.sum(axis=0) if d.discrete else np.trapezoid(heights, grid, axis=0) + d.mass(0)
    assert_allclose(total, 1, atol=0.01)


def test_its_members_mix_to_the_whole(d):
    y = d.median()
    assert_allclose(-p2.Mixture()(d.member_log_probs(y), d.weights), d.log_prob(y))
    assert_allclose(d.variance_within() + d.variance_between(), d.variance())


def test_rows_are_taken_and_joined_with_all_that_they_have(d):
    whole = d.replace(index=pd.Index(list("abcde")))
    again = p2.Distribution.concatenate([whole[3:], whole[0], whole[[1, 2]]])[[2, 3, 4, 0, 1]]
    pd.testing.assert_frame_equal(again.to_frame(), whole.to_frame())
    assert_array_equal(again.sample(9, joint=True), whole.sample(9, joint=True))
    assert_allclose(again.member_log_probs(1.0), whole.member_log_probs(1.0))


def test_it_never_changes(d):
    before = d.to_frame()
    assert (d.shifted(0.5).mean() >= d.mean()).all()
    assert (d.widened(0.5).variance() >= d.variance()).all()
    pd.testing.assert_frame_equal(d.to_frame(), before)


def test_draws_keep_their_own_figures_and_their_rows_together():
    draws = rng.normal(size=(400, 1)) + rng.normal(size=(400, 3)) / 10
    d, y = p2.Distribution.from_draws(draws), np.array([0.0, 1.0, 30.0])
    assert_allclose(
        d.quantile([0.1, 0.5]), np.quantile(draws, [0.1, 0.5], 0, method="inverted_cdf")
    )
    pairs = np.abs(draws[:, None] - draws).mean(axis=(0, 1))
    assert_allclose(d.crps(y), np.abs(draws - y).mean(axis=0) - pairs / 2)
    assert_allclose(d.log_prob(y)[:2], stats.norm.logpdf(y[:2]), atol=0.25)
    assert np.isfinite(d.log_prob(y)).all()
    assert np.corrcoef(d.sample(200, joint=True).T).min() > 0.95


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: p2.Distribution.from_draws([1.0, 2.0]), r"\[draws, rows\]"),
        (lambda: p2.Distribution.from_draws([[1.0], [np.nan]]), "draw 1 of row 0"),
        (lambda: p2.Distribution(LOC), "from_draws"),
        (lambda: p2.Distribution(stats.norm([0.0, 1.0])), r"\[members, rows\]"),
        (lambda: p2.Distribution(NORMAL, BY_ROW.T), "weights"),
        (lambda: p2.Distribution(NORMAL, index=[1, 2]), "2 labels for 5 rows"),
        (lambda: p2.Distribution.concatenate([gated(), MAKERS["gamma"]()]), "one family"),
    ],
)
def test_what_is_no_distribution_is_refused(make, message):
    with pytest.raises(p2.InputError, match=message):
        make()
