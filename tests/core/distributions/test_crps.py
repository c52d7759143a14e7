"""The numerical CRPS, against SciPy's integral of the definition."""

import numpy as np
import pytest
from scipy import integrate, stats

import pacsquared as p2
from pacsquared._core.families.amounts import GammaFamily, HurdleGammaFamily

RNG = np.random.default_rng(0)


def about(centre, spread):
    return centre * RNG.lognormal(0, spread, (3, 5))


MEMBERS = {
    "gamma": GammaFamily(about(2, 0.3), about(50, 0.3)),
    "steep gamma": GammaFamily(about(0.2, 0.3), about(1, 0.3)),
    "narrow gamma": GammaFamily(about(1e4, 0.01), about(1, 0.01)),
    "gammas far apart": GammaFamily(about(20, 2), about(1, 2)),
    "hurdle": HurdleGammaFamily(about(0.1, 1), GammaFamily(about(1, 0.3), about(900, 0.3))),
    "log-normal": stats.lognorm(about(1.5, 0.2), scale=about(1, 0.3)),
    "t": stats.t(2 + about(2, 0.5), about(1, 0.5) - 1, about(1, 0.3)),
    "a spike in a t": stats.t(5, np.zeros((3, 5)), [[1e-3], [1], [1]]),
    "uniform": stats.uniform(about(1, 0.2), about(2, 0.2)),
}


@pytest.mark.parametrize("kind", MEMBERS)
def test_it_is_the_integral_of_the_squared_error_of_the_cdf(kind):
    d = p2.Distribution(MEMBERS[kind], [0.7, 0.25, 0.05])
    y = d.sample(joint=False)[0] * [1, 1, 0, -1, 30]
    low, high = d.quantile([1e-7, 1 - 1e-7])
    knots = np.sort([*d.quantile(np.linspace(0.002, 0.998, 99)), low, high, y], axis=0)
    x = np.linspace(knots[:-1], knots[1:], 33)
    cdf = np.einsum("k,abkr->abr", d.weights, d.members.cdf(x[:, :, None]))
    expected = integrate.simpson((cdf - (knots[:-1] >= y)) ** 2, x=x, axis=0).sum(axis=0)
    assert d.crps(y) == pytest.approx(expected, rel=2e-3)


def test_of_few_counts_and_of_many_it_is_the_sum():
    rates, y = np.array([[1e-4, 2, 2, 20, 300], [1e-4, 3, 3, 90, 310]]), [0, -1, 40.5, 7, 290]
    d = p2.Distribution(p2.Poisson().family(np.log(rates)[None]))
    x = np.arange(-2, 600, 0.5)[:, None]
    cdf = stats.poisson.cdf(x[:, None], rates).mean(axis=1)
    assert d.crps(y) == pytest.approx(np.sum((cdf - (x >= y)) ** 2, axis=0) / 2, rel=1e-3)


def test_an_ordinary_gamma_mixture_is_evaluated_with_few_of_its_costly_cdfs(monkeypatch):
    calls, cdf = [], GammaFamily.cdf
    monkeypatch.setattr(GammaFamily, "cdf", lambda self, y: calls.append(y) or cdf(self, y))
    d = p2.Distribution(GammaFamily(*RNG.lognormal(0.5, 0.1, (2, 3, 200))))
    p2.evaluate(d, d.sample(joint=False)[0] ** 2)
    assert len(calls) <= 4
