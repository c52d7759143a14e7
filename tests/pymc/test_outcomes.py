"""Outcomes that are censored, truncated, weighted, missing or miscoded, against closed forms."""

import logging

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray
from scipy import stats

import pacsquared as p2
from pacsquared.pymc import Predictor, fit

pytestmark = pytest.mark.usefixtures("quick_compilation")

RNG = np.random.default_rng(0)
X = RNG.normal(size=400)
Y, LIMIT = 2 + X + RNG.normal(size=400), RNG.normal(2, 1, 400)
FRAME = pd.DataFrame({"x": X, "y": Y, "w": RNG.uniform(0.2, 5, 400), "floor": Y.clip(max=0) - X**2})
FRAME = FRAME.assign(seen=np.minimum(Y, LIMIT), status=np.where(Y > LIMIT, "right", "none"))
FRAME = FRAME.assign(count=RNG.poisson(3, 400))
TRUTH = {"Intercept": [2.0], "x": [1.0], "sigma": [1.0]}


def true(response):
    return Predictor.from_samples(bmb.Model(f"{response} ~ x", FRAME), TRUTH)


def test_a_censored_outcome_is_predicted_uncensored_and_scored_as_censored():
    predictor, rows = true("censored(seen, status)"), FRAME.tail(300)
    law = stats.norm(2 + rows["x"])
    (drawn,) = predictor.sample(50, rows).values()
    assert drawn.mean() == pytest.approx(law.mean().mean(), abs=0.05)
    assert predictor.coverage(0.9, rows) == pytest.approx(0.9, abs=0.04)
    one = rows[rows["status"] == "right"].head(1)
    assert predictor.score(one).nll == pytest.approx(
        -stats.norm.logsf(one["seen"], 2 + one["x"]).item()
    )
    found = predictor.predict_distribution(one[["x"]]).to_frame()
    pd.testing.assert_series_equal(found["mean"], 2 + one["x"], check_names=False)


def test_a_truncated_outcome_needs_its_bound():
    predictor, rows = (
        true("truncated(y, lb=floor)"),
        pd.DataFrame({"x": [-2.0, 0], "floor": [2, 1.0]}),
    )
    law = stats.truncnorm(rows["floor"] - 2 - rows["x"], np.inf, 2 + rows["x"])
    found = predictor.predict_distribution(rows)
    np.testing.assert_allclose([found.mean(), found.std()], [law.mean(), law.std()], rtol=1e-4)
    np.testing.assert_allclose(found.log_prob(2.5), law.logpdf(2.5))
    np.testing.assert_allclose(found.quantile(0.8), law.ppf(0.8), rtol=1e-6)
    with pytest.raises(p2.InputError, match="lacks the column 'floor'"):
        predictor.sample(1, rows[["x"]])


def test_a_weight_is_a_rows_weight():
    predictor = fit(bmb.Model("weighted(y, w) ~ x", FRAME), num_particles=8)
    assert predictor.share == 0
    assert predictor.summary().loc["sigma", "estimate"] == pytest.approx(1, abs=0.08)
    np.testing.assert_allclose(predictor.score(FRAME[:1]).weights, FRAME["w"][:1])


def test_equal_rows_are_predicted_in_silence(caplog, capfd):
    with caplog.at_level(logging.WARNING):
        model = bmb.Model("count ~ x", FRAME, family="negativebinomial")
        predictor = Predictor.from_samples(model, TRUTH | {"alpha": [3.0]})
        found = predictor.predict_distribution(pd.DataFrame({"x": [0.5, 0.5]}))
    np.testing.assert_allclose(found.mean(), np.exp([2.5, 2.5]))
    assert not caplog.records
    assert not capfd.readouterr().err


def counts(library):
    if library == "Bambi":
        model = bmb.Model("count ~ 1", FRAME, family="poisson")
        return Predictor.from_samples(model, {"Intercept": [np.log(3)]})
    with pm.Model() as model:
        count = pm.Data("count", FRAME["count"].to_numpy(library))
        pm.Poisson("y", pm.Gamma("rate", 2, 1), observed=count, shape=count.shape)
    return Predictor.from_samples(model, {"rate": [3.0]})


@pytest.mark.parametrize("library", ["Bambi", int, float])
def test_a_count_that_is_a_fraction_is_refused_and_one_that_is_missing_is_left_out(library):
    predictor = counts(library)
    with pytest.raises(p2.InputError, match=r"whole numbers, not 3\.9|holds int"):
        predictor.score({"count": [1, 3.9]})
    with pytest.warns(p2.DataWarning, match="missing in 1 of its rows"):
        scores = predictor.score({"count": [1, np.nan, 4]})
    assert scores.nll == pytest.approx(-stats.poisson.logpmf([1, 4], 3).mean())


@pytest.fixture(scope="module")
def shops():
    with pm.Model(coords={"shop": ["north", "east", "west"]}) as model:
        of, size = pm.Data("of", np.array([0, 1, 2])), pm.Data("size", np.array([1, 1, 1], "int32"))
        mean = pm.Normal("level", dims="shop")[of] * size
        pm.Normal("y", mean, observed=pm.Data("sales", np.zeros(3)))
    draws = xarray.DataArray([[[1.0, 2, 3]]], dims=["chain", "draw", "shop"])
    draws = xarray.Dataset({"level": draws}, {"shop": ["north", "east", "west"]})
    return Predictor.from_samples(model, draws.sortby("shop"))


def test_draws_are_matched_to_groups_by_label(shops):
    np.testing.assert_allclose(shops.predict_distribution().mean(), [1, 2, 3])


@pytest.mark.parametrize(
    ("data", "message"),
    [({"of": [0, 1, -1]}, "'of' holds the code -1"), ({"size": [1, 1, 2.5e9]}, "cannot keep 2.5e")],
)
def test_a_code_that_would_wrap_round_is_refused(shops, data, message):
    with pytest.raises(p2.InputError, match=message):
        shops.sample(1, data)


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_an_imputed_covariate_adds_no_rows():
    x = np.where(np.arange(30) % 6, X[:30], np.nan)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("slope") * pm.Normal("x", observed=x), observed=Y[:30])
    expected = stats.norm.logpdf(Y[:30], 2 * np.nan_to_num(x), np.where(np.isnan(x), 5**0.5, 1))
    scores = Predictor.from_samples(model, {"slope": [2.0]}).score()
    np.testing.assert_allclose(scores.log_prob, expected, atol=1e-3)


def test_a_hurdle_is_drawn_at_rates_so_low_that_rejection_would_not_end():
    rate = np.array([1e-7, 0.5, 6])
    with pm.Model() as model:
        pm.HurdlePoisson("y", 0.7, pm.Gamma("scale", 2, 1) * rate, observed=[0, 1, 2])
    drawn = Predictor.from_samples(model, {"scale": [1.0]}).sample(600)["y"]
    np.testing.assert_allclose(drawn.mean(axis=0), 0.7 * rate / -np.expm1(-rate), rtol=0.1)


def test_each_family_has_pymcs_density_and_mean():
    rate, y = np.array([1.5, 4]), np.array([0, 2])
    with pm.Model(coords=dict.fromkeys("abcdefghi", (0, 1))) as model:
        rows = iter(model.coords)  # Variables of one dimension would make one row together.
        mu = pm.Gamma("scale", 2, 1) * rate
        exact = [
            pm.StudentT("t", 5, mu=mu, sigma=2, observed=y, dims=next(rows)),
            pm.Gamma("gamma", mu=mu, sigma=2, observed=y + 1, dims=next(rows)),
            pm.Weibull("weibull", 2, mu, observed=y + 1, dims=next(rows)),
            pm.Binomial("binomial", 7, mu / 9, observed=y, dims=next(rows)),
            pm.ZeroInflatedNegativeBinomial(
                "inflated", 0.7, mu=mu, alpha=3, observed=y, dims=next(rows)
            ),
            pm.HurdleGamma("hurdle", 0.7, mu=mu, sigma=2, observed=y, dims=next(rows)),
            pm.Truncated(
                "cut", pm.LogNormal.dist(mu / 4, 1), upper=5, observed=y + 1, dims=next(rows)
            ),
            pm.HurdlePoisson("stays", 0.7, mu, observed=y, dims=next(rows)),
        ]
        drawn = [
            pm.SkewNormal("skew", alpha=3, mu=mu, sigma=2, observed=y, dims=next(rows)),
        ]
    predictor = Predictor.from_samples(model, {"scale": [1.0]})
    with p2.pymc._graphs.precision():
        prediction = predictor._mixture._on((predictor._source.translated(),), {})
        means = prediction.scorer.means(*prediction.members.draws, prediction.key).reshape(-1, 2)
        scores = prediction.scores().log_prob.reshape(-1, 2)
        predicted = {each.name: prediction.distribution(each.name) for each in exact + drawn}
    assert len(scores) == len(exact + drawn)
    for variable, mean, log_prob in zip(exact + drawn, means, scores, strict=True):
        found = predicted[variable.name]
        np.testing.assert_allclose(found.mean(), mean, rtol=1e-3 if variable in exact else 0.06)
        if variable in exact:
            seen = model.rvs_to_values[variable].eval()
            np.testing.assert_allclose(found.log_prob(seen), log_prob, rtol=1e-5)
