"""Each kind of column, likelihood and posterior, end to end."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pacsquared as p2
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor, log_scorer

pytestmark = pytest.mark.usefixtures("quick_compilation")

LINEAR = {
    "objective": "first-order",
    "hidden": (),
    "members": 2,
    "steps": 300,
    "learning_rate": 0.05,
}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(1000, 1))
MEAN = 40 * np.exp(0.5 * X[:, 0])


@pytest.mark.parametrize(
    ("likelihood", "truth"),
    [
        ("student-t", stats.t(3, 50 * X[:, 0], 20)),
        ("lognormal", stats.lognorm(0.8, scale=MEAN)),
        ("gamma", stats.gamma(2, scale=MEAN)),
    ],
)
def test_each_likelihood_nears_the_truth_in_the_targets_units(likelihood, truth):
    y = truth.rvs(random_state=1)
    best = truth.logpdf(y)
    model = PAC2Regressor(likelihood=likelihood, **LINEAR).fit(X, y)
    assert log_scorer(model, X, y) == pytest.approx(best.mean(), abs=0.03)


def test_zero_inflated_counts_near_the_truth():
    counts = stats.nbinom(3, 3 / (3 + MEAN))
    y = counts.rvs(random_state=1) * (np.arange(1000) % 4 > 0)
    best = np.log(0.25 * (y == 0) + 0.75 * counts.pmf(y))
    model = PAC2Regressor(likelihood="zero-inflated-negative-binomial", **LINEAR).fit(X, y)
    assert log_scorer(model, X, y) == pytest.approx(best.mean(), abs=0.03)


def test_counts_scale_with_their_exposure(tmp_path):
    frame = pd.DataFrame({"x": X[:, 0], "years": RNG.uniform(0.01, 2, 1000)})
    model = PAC2Regressor(likelihood="poisson", exposure="years", **LINEAR)
    model.fit(frame, RNG.poisson(MEAN * frame["years"])).save(tmp_path / "m.p2")
    means = PAC2Regressor.load(tmp_path / "m.p2").predict(pd.DataFrame({"x": 0, "years": [1, 50]}))
    assert_allclose(means, [40, 2000], rtol=0.03)
    assert means[1] / means[0] == pytest.approx(50, rel=1e-5)


def test_several_targets_keep_their_own_units():
    y = pd.DataFrame(X * [1, -2000] + RNG.normal(size=(1000, 2)) * [0.5, 500], columns=["u", "v"])
    d = PAC2Regressor(**LINEAR).fit(X, y).predict_distribution([[1.0]])
    assert_allclose(d.mean(), [[1, -2000]], rtol=0.08)
    assert_allclose(d.std(), [[0.5, 500]], rtol=0.12)


def test_every_kind_of_column_carries_its_signal(tmp_path):
    rows = 1500
    shop, day = RNG.integers(0, 60, rows), RNG.integers(0, 800, rows)
    flag, gap = RNG.random((2, rows)) < 0.5
    frame = pd.DataFrame(
        {
            "shop": [f"shop {i}" for i in shop],
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
            "flag": flag,
            "gappy": np.where(gap, np.nan, RNG.normal(size=rows)),
            "constant": 7.0,
            "empty": np.nan,
        }
    )
    y = 2 * (shop % 2 + flag + gap) + np.sin(2 * np.pi * day / 7) + 0.1 * RNG.normal(size=rows)
    with pytest.warns(p2.DataWarning, match="left out 'empty'"):
        model = PAC2Regressor(**LINEAR).fit(frame, y)
    assert np.std(model.predict(frame) - y) < 0.25  # Missing any one effect gives 0.7 or more.
    model.save(tmp_path / "m.p2")
    assert_array_equal(PAC2Regressor.load(tmp_path / "m.p2").predict(frame), model.predict(frame))
    with pytest.warns(p2.DataWarning, match="not seen in training"):
        assert np.isfinite(model.predict(frame[:3].assign(shop="new", date=pd.NaT))).all()


@pytest.mark.filterwarnings("ignore::pacsquared.DataWarning")
@pytest.mark.parametrize(
    "x",
    [
        np.full((20, 1), np.nan),
        np.full((20, 1), 1e-320),
        np.array([[1.7e308], [-1.7e308], [np.inf], [0]] * 5),
        pd.DataFrame({"only": list("ab") * 10}),
        RNG.normal(size=(20, 300)),
    ],
    ids=["missing", "tiny and constant", "huge", "categories", "wide"],
)
def test_degenerate_features_give_finite_predictions(x):
    d = PAC2Regressor(**LINEAR | {"steps": 20}).fit(x, X[:20, 0]).predict_distribution(x)
    assert np.isfinite([d.mean(), d.std(), d.log_prob(0), d.quantile(0.1)]).all()


@pytest.mark.parametrize("labels", [["b", "a", "c"], [10, 9, -1], ["None", "a", "A"]])
def test_probability_columns_follow_classes(labels, tmp_path):
    x = np.repeat([[-1.0], [1], [0]], [50, 50, 1], axis=0)
    model = PAC2Classifier(**LINEAR).fit(x, np.repeat(labels, [50, 50, 1]))
    model.save(tmp_path / "m.p2")
    for each in (model, PAC2Classifier.load(tmp_path / "m.p2")):
        assert each.classes_.tolist() == sorted(labels)
        assert each.predict([[-1], [1]]).tolist() == labels[:2]
        probabilities = each.predict_proba([[-1]])
        assert probabilities.shape == (1, 3)
        assert probabilities[0, sorted(labels).index(labels[0])] > 0.9
        assert np.exp(log_scorer(each, [[-1]], labels[:1])) == pytest.approx(probabilities.max())
    with pytest.raises(p2.InputError, match="load it with PAC2Classifier"):
        PAC2Regressor.load(tmp_path / "m.p2")


def test_conformal_class_sets_cover():
    y = np.digitize(X[:, 0] + RNG.normal(size=1000), [-1, 1])
    model = PAC2Classifier(conformal=True, **LINEAR).fit(X[:600], y[:600])
    sets = model.predict_distribution(X[600:]).sets(0.9)
    assert sets[np.arange(400), y[600:]].mean() == pytest.approx(0.9, abs=0.07)
    assert 1 < sets.sum(axis=1).mean() < 2.3


def test_rows_without_a_label_are_reported():
    y = pd.Series([None, *"abc" * 10], name="kind")
    with pytest.warns(p2.DataWarning, match="1 row without 'kind': row 0"):
        assert PAC2Classifier(**LINEAR).fit(X[:31], y).classes_.tolist() == list("abc")
    with pytest.raises(p2.InputError, match="only one class"):
        PAC2Classifier().fit(X[:9], ["a"] * 9)
