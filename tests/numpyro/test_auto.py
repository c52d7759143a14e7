"""The default fit: second order's gain, first order's mean, and a table that can be trusted."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
import statsmodels.api as sm
from numpyro import sample
from numpyro.contrib.control_flow import scan
from scipy import stats

import pacsquared as p2
from pacsquared.numpyro import Predictor, fit
from pacsquared.numpyro._prediction import Members

RNG = np.random.default_rng(0)
X = RNG.normal(size=900)
RATE = np.exp(2 + 0.4 * X)
COUNTS = RNG.poisson(RATE * RNG.gamma(1.5, 1 / 1.5, 900))
TRAIN, NEW = (X[:300], COUNTS[:300]), (X[300:], COUNTS[300:])


def poisson(x, y=None):
    b = sample("b", dist.Normal(0, 5).expand([2]))
    sample("y", dist.Poisson(jnp.exp(b[0] + b[1] * x)), obs=y)


@pytest.fixture(scope="module")
def repaired():
    return fit(poisson, tuple(map(pd.Series, TRAIN)))


@pytest.fixture(scope="module")
def predicted(repaired):
    return repaired.predict_distribution(NEW[0])


@pytest.fixture(scope="module")
def exported(repaired):
    return repaired.to_arviz(NEW[0][:4], NEW[1][:4])


def test_a_poisson_regression_scores_as_the_true_negative_binomial(repaired, predicted):
    truth = stats.nbinom(1.5, 1.5 / (1.5 + RATE[300:]))
    scores = repaired.score(*NEW)
    assert (repaired.objective, repaired.converged) == ("auto", True)
    assert scores.nll == pytest.approx(-truth.logpmf(NEW[1]).mean(), abs=0.04)
    np.testing.assert_allclose(predicted.log_prob(NEW[1]), scores.log_prob, atol=1e-3)
    blended = np.log(repaired.weights @ np.exp(scores.member_log_probs))
    np.testing.assert_allclose(blended, scores.log_prob)


def test_each_row_keeps_the_posteriors_mean_even_far_from_the_data(repaired, predicted, exported):
    b = exported.posterior["b"].values[0]
    far = np.array([-9.0, 12])
    for x, found in ((NEW[0], predicted), (far, repaired.predict_distribution(far))):
        expected = np.exp(b[:, :1] + b[:, 1:] * x).mean(axis=0)
        np.testing.assert_allclose(found.mean(), expected, rtol=1e-4)


def test_intervals_are_the_sandwichs_and_arviz_gets_the_posterior(repaired, exported):
    model = sm.GLM(TRAIN[1], sm.add_constant(TRAIN[0]), sm.families.Poisson())
    own, robust, table = model.fit(), model.fit(cov_type="HC0"), repaired.summary(0.8)
    assert table.index.tolist() == ["b[0]", "b[1]"]
    np.testing.assert_allclose(table["estimate"], own.params, atol=0.01)
    half = (table["upper"] - table["lower"]) / 2
    np.testing.assert_allclose(half, stats.norm.ppf(0.9) * robust.bse, rtol=0.06)
    # The logarithm of the true gamma factor has an sd of 0.97.
    assert table.loc["b[0]", "variation"] == pytest.approx(0.97, abs=0.3)
    np.testing.assert_allclose(exported.posterior["b"][0].std("draw"), own.bse, rtol=0.15)
    assert exported.predictions["y"].std() > 1.5 * exported.posterior_predictive["y"].std()


def test_a_total_has_the_doubt_about_the_fit_and_each_rows_own_noise(repaired, predicted):
    # Twice as many new rows as training rows: the fit's share of the variance is two thirds.
    noise = np.sqrt(np.sum(RATE[300:] + RATE[300:] ** 2 / 1.5))
    for drawn in (predicted.sample(600, joint=True), repaired.sample(300, NEW[0])["y"]):
        assert drawn.sum(axis=1).std() == pytest.approx(3**0.5 * noise, rel=0.2)
        assert drawn.mean() == pytest.approx(predicted.mean().mean(), rel=0.01)
    assert predicted[:9].sample(5, joint=True).shape == (5, 9)


def test_a_file_keeps_all_of_it_and_refuses_another_model(repaired, predicted, tmp_path):
    def other(x, y=None):
        b = sample("b", dist.Normal(0, 5).expand([2]))
        sample(
            "y", dist.Poisson(jnp.exp(b[0] + sample("own", dist.Normal().expand([len(x)])))), obs=y
        )

    repaired.save(tmp_path / "fit.p2")
    loaded = Predictor.load(tmp_path / "fit.p2", poisson)
    pd.testing.assert_frame_equal(loaded.summary(), repaired.summary())
    np.testing.assert_array_equal(loaded.predict_distribution(NEW[0]).sf(9), predicted.sf(9))
    with pytest.raises(p2.InputError, match="pass the model that was fitted"):
        Predictor.load(tmp_path / "fit.p2", other)


@pytest.mark.usefixtures("quick_compilation")
def test_a_right_likelihood_stays_at_first_order_and_groups_are_clusters():
    def line(x, y):
        b = sample("b", dist.Normal(0, 5).expand([2]))
        sample("y", dist.Normal(b[0] + b[1] * x, sample("noise", dist.HalfNormal(5))), obs=y)

    rng, groups = np.random.default_rng(1), np.arange(600) // 6
    x = rng.normal(size=100)[groups]
    y = x + rng.normal(size=100)[groups] + rng.normal(size=600)
    predictor = fit(line, (x, y), groups=groups)
    table = predictor.summary()
    assert predictor.share == 0
    assert not table["variation"].any()
    expected = sm.OLS(y, sm.add_constant(x)).fit(cov_type="cluster", cov_kwds={"groups": groups})
    # A few groups of extreme x inform the slope most, for which Student's t allows a little more.
    widths = (table["upper"] - table["lower"])[:2] / np.ptp(expected.conf_int(0.1), axis=1)
    assert widths.between(0.99, 1.15).all()


def autoregression(y, future=0):
    a, noise = sample("a", dist.Normal()), sample("noise", dist.HalfNormal())

    def step(last, _):
        value = sample("y", dist.Normal(a * last, noise))
        return value, value

    with numpyro.handlers.condition(data={"y": y[1:]}):
        path = scan(step, y[0], None, length=len(y) - 1 + future)[1]
    numpyro.deterministic("last", path[-1])


@pytest.mark.usefixtures("quick_compilation")
@pytest.mark.parametrize("share", [None, 1.0])
def test_spread_that_stands_for_noise_is_drawn_afresh_at_each_step_of_a_forecast(share):
    slopes = 0.7 + 0.4 * stats.norm.ppf((np.arange(200) + 0.5) / 200)  # A quarter would explode.
    fits = [
        Predictor.from_samples(autoregression, {"a": a, "noise": np.ones(200)})
        for a in (slopes, np.full(200, 0.7))
    ]
    second, first = (each._contents() for each in fits)
    held = Members(second.members.draws, first.members.draws, share)
    predictor, y = Predictor._holding(autoregression, second._replace(members=held)), np.ones(3)
    if share is None:
        last = predictor.members(y, future=20)["last"]
    else:
        paths = predictor.predict_distribution(y, future=20).sample(2000, joint=True)
        last = paths[:, -1]
        assert np.corrcoef(paths[:, -2], last)[0, 1] == pytest.approx(0.7, abs=0.12)
    assert last.std() == pytest.approx((1 - 0.7**2 - 0.4**2) ** -0.5, rel=0.25)


@pytest.mark.usefixtures("quick_compilation")
def test_a_new_groups_rows_share_its_effect_and_not_the_noise_that_second_order_adds():
    def model(group, groups, y=None):
        level = sample("level", dist.Normal())
        with numpyro.plate("groups", groups):
            effect = sample("effect", dist.Normal())
        sample("y", dist.Normal(level + effect[group], 0.5), obs=y)

    noise = 2 * stats.norm.ppf((np.arange(500) + 0.5) / 500)
    second, first = (
        Predictor.from_samples(model, {"level": x, "effect": np.zeros((500, 1))})._contents()
        for x in (noise, 0 * noise)
    )
    held = Members(second.members.draws, first.members.draws, 1.0)
    predictor, group = Predictor._holding(model, second._replace(members=held)), np.arange(60) // 20
    with pytest.warns(p2.DataWarning, match="are new"):
        found, drawn = predictor.predict_distribution(group, 3), predictor.sample(1000, group, 3)
    expected = np.sqrt(20 * 4.25 + 20**2 * np.array([0, 1, 1]))
    np.testing.assert_allclose(found.total(by=group).std(), expected, rtol=0.1)
    np.testing.assert_allclose(drawn["y"].reshape(-1, 3, 20).sum(axis=2).std(0), expected, rtol=0.1)
