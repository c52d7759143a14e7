"""No real outcome is dropped, and no one odd row changes what kind of model is fitted."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

import pacsquared as p2
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(5000, 2)), columns=["a", "b"])
CLAIMS = (rng.random(5000) < 0.28) * rng.gamma(2, 500 * np.exp(X["a"].to_numpy() / 3))
NORMAL = 50 + 3 * X["a"].to_numpy() + rng.normal(size=5000)


def fit(y, x=X, **options):
    fitting = {name: options.pop(name) for name in ["event"] if name in options}
    return PAC2Regressor(**{"learners": "trees"} | options).fit(x[: len(y)], y, **fitting)


def having(y, values):
    return np.r_[values, y[len(values) :]]


@pytest.mark.parametrize(
    ("rows", "losses"), [(5000, [1e6] * 10), (1000, [1e6]), (2000, [4e5, 9e5, 3e6])]
)
def test_total_losses_count_in_the_total_and_leave_intervals_sharp(rows, losses, tmp_path):
    y = having(CLAIMS[:rows], losses)
    with pytest.warns(p2.DataWarning, match=f"kept {len(losses)} row"):
        fit(y).save(tmp_path / "m.p2")
    d, plain = (
        m.predict_distribution(X[:rows])
        for m in (PAC2Regressor.load(tmp_path / "m.p2"), fit(CLAIMS[:rows]))
    )
    assert d.mean().sum() == pytest.approx(y.sum(), rel=0.05)
    assert d.quantile(0.95).mean() == pytest.approx(plain.quantile(0.95).mean(), rel=0.1)
    assert d.sf(1e5).sum() == pytest.approx(len(losses), rel=0.3)
    few = d[:20]
    assert_allclose(few.cdf(few.quantile(0.9999)), 0.9999, atol=1e-6)
    assert few.sample(200_000).mean() == pytest.approx(few.mean().mean(), rel=0.1)
    assert d.crps(y).mean() == pytest.approx(plain.crps(y).mean(), rel=0.02)


@pytest.mark.parametrize(
    ("base", "slip"), [(NORMAL, 999999), (NORMAL, -4321.0), (CLAIMS, 9999999), (CLAIMS, 1.7e12)]
)
def test_a_plain_slip_is_left_out_unless_it_is_to_be_kept(base, slip):
    y = having(base[:600], [slip])
    with pytest.warns(p2.DataWarning, match='left out 1 row.*outliers="keep"'):
        assert fit(y).predict(X[:600]).mean() == pytest.approx(y[1:].mean(), rel=0.05)
    with pytest.warns(p2.DataWarning, match="kept 1 row"):
        assert fit(y, outliers="keep").predict(X[:600]).mean() == pytest.approx(y.mean(), rel=0.05)


def test_several_far_outcomes_are_real_unless_they_are_to_be_dropped():
    y = having(NORMAL[:1000], [-2e4, -5e4, -3e4])
    with pytest.warns(p2.DataWarning, match="kept 3 rows"):
        assert fit(y).predict(X[:1000]).mean() == pytest.approx(y.mean(), abs=4)
    with pytest.warns(p2.DataWarning, match="left out 3 rows"):
        assert fit(y, outliers="drop").predict(X[:1000]).mean() == pytest.approx(50, abs=0.5)


@pytest.mark.filterwarnings("ignore::pacsquared.DataWarning")
@pytest.mark.parametrize(
    ("base", "odd"),
    [
        (CLAIMS, -100),
        (CLAIMS, -1e-13),
        (np.exp(NORMAL / 6), -1),
        (rng.poisson(1.5, 600), 2.5),
        (NORMAL.clip(max=51), 53),
    ],
)
def test_one_odd_row_does_not_change_the_kind(base, odd):
    plain, model = fit(base[:600].astype(float)), fit(having(base[:600], [odd]))
    assert model.selection_.likelihood == plain.selection_.likelihood
    d, expected = (each.predict_distribution(X[600:900]) for each in (model, plain))
    for pile in (0, 51):
        assert d.mass(pile).mean() == pytest.approx(expected.mass(pile).mean(), abs=0.02)
    assert d.mean().mean() == pytest.approx(expected.mean().mean(), rel=0.05)
    assert d.cdf(-1e-9).max() < 0.003
    assert np.isfinite(d.log_prob(odd)).all()


def test_a_pile_inside_a_signed_target_is_a_pile():
    y = (NORMAL - 50) * (CLAIMS > 0)
    d = fit(y[:1500]).predict_distribution(X[1500:])
    assert d.mass(0).mean() == pytest.approx(0.72, abs=0.04)
    assert d.mean().std() == pytest.approx(0.28 * 3, rel=0.3)
    draws = d[:50].sample(20_000)
    assert_allclose(
        [draws.mean(axis=0), draws.std(axis=0)], [d.mean()[:50], d.std()[:50]], atol=0.15
    )
    assert_allclose((draws == 0).mean(axis=0), d.mass(0)[:50], atol=0.02)


@pytest.mark.parametrize(("metered", "learners"), [(0, "trees"), (1, "network")])
def test_fixed_prices_are_points(metered, learners):
    plan = rng.integers(3 + metered, size=600)
    y = np.choose(plan, [9.99, 19.99, 49.99, rng.gamma(2, 15, 600)])
    x = pd.DataFrame({"plan": np.array(list("abcd"))[plan], "noise": X["a"][:600]})
    d = fit(y, x, learners=learners).predict_distribution(x[plan < 3])
    assert_array_equal(d.interval(0.9), [y[plan < 3]] * 2)


def test_each_target_has_its_own_bounds_and_likelihood():
    y = pd.DataFrame(
        {
            "claim": CLAIMS,
            "profit": NORMAL - 50,
            "share": (50 + 40 * X["b"] + NORMAL - 50).clip(0, 100),
        }
    )
    model = fit(y[:1000], bounds={"claim": (0, None)})
    d = model.predict_distribution(X[1000:1400])
    draws = d.sample(50).reshape(-1, 3)
    assert (draws.min(axis=0) < 0).tolist() == [False, True, False]
    assert draws[:, 2].max() == 100
    assert d.mass(0).mean(axis=0) == pytest.approx([0.72, 0, 0.1], abs=0.05)
    assert d.mean().mean(axis=0) == pytest.approx(y[1000:1400].mean().to_numpy(), rel=0.15, abs=0.3)
    assert_allclose(d.cdf(d.quantile(0.9))[:, :2], 0.9, atol=1e-6)
    assert "share: at most 100" in model.selection_.findings
    with pytest.raises(p2.InputError, match="'claims', which is not among the targets"):
        fit(y[:100], bounds={"claims": (0, None)})


def test_outcomes_typed_as_limits_are_censored():
    y = np.exp(X["a"][:1000] / 2 + X["b"][1000:2000].to_numpy() / 2).round(3)
    typed = np.where(y < 0.6, "<0.6", np.where(y > 2.5, "2.5+", y.astype(str)))
    with pytest.warns(p2.DataWarning, match="censored"):
        d = fit(typed).predict_distribution(X[2000:])
    assert [d.cdf(0.4).mean(), d.sf(3).mean()] == pytest.approx(
        [np.mean(y < 0.4), np.mean(y > 3)], abs=0.03
    )


def test_censored_rows_without_a_time_are_refused():
    seen = NORMAL[:200] < 52
    with pytest.raises(p2.InputError, match="time up to which this censored row was followed"):
        fit(np.where(seen, NORMAL[:200], np.nan), event=seen)


@pytest.mark.parametrize("chance", [0.34, 0.1])
def test_whole_censored_times_follow_kaplan_meier(chance):
    times, followed = rng.geometric(chance, 1000), rng.geometric(chance / 3, 1000)
    d = fit(np.minimum(times, followed), event=times <= followed).predict_distribution(X[:300])
    assert_allclose(
        [d.sf(t).mean() for t in (1, 3, 8)], (1 - chance) ** np.array([1, 3, 8]), atol=0.04
    )


def test_series_in_another_order_are_refused():
    y = pd.Series(NORMAL[:100])
    for given, options in [(y[::-1], {}), (y, {"event": (y > 0)[::-1]})]:
        with pytest.raises(p2.InputError, match="index labels of X in another order"):
            fit(given, **options)


def test_ordered_classes_are_sorted_for_scikit_learn_and_keep_a_level_that_training_lacks():
    x, model = X[:400], PAC2Classifier(learners="trees")
    two = pd.cut(pd.Series(NORMAL[:400]), [0, 50, 99], labels=["low", "high"])
    assert (
        roc_auc_score(two, cross_val_predict(model, x, two, cv=2, method="predict_proba")[:, 1])
        > 0.9
    )
    assert model.fit(x, two).classes_.tolist() == ["high", "low"]
    assert roc_auc_score(two, model.predict_proba(x)[:, 1]) > 0.9
    d = (
        model.set_params(ordered=["none", "low", "high"])
        .fit(x, two)
        .predict_distribution(X[400:500])
    )
    assert d.classes.tolist() == ["none", "low", "high"]
    assert_allclose(d.probabilities()[:, ::-1], model.predict_proba(X[400:500]))
    assert 0 < d.probabilities()[:, 0].max() < 0.05
    assert np.isfinite(model.evaluate(X[400:430], ["none", "low", "high"] * 10).scores["nll"])


def test_conformal_sets_allow_for_classes_that_training_lacks():
    chances, covered = 1 / np.arange(1, 61), []
    for seed in range(12):
        y, new = np.split(
            np.random.default_rng(seed).choice(60, 600, p=chances / chances.sum()), [200]
        )
        d = (
            PAC2Classifier(learners="gaussian-process", conformal=True)
            .fit(X[:200], y)
            .predict_distribution(X[:400])
        )
        with pytest.warns(p2.DataWarning, match="mean anything"):
            assert d.sets(0.99).all()
        sets = d.sets(0.7)
        covered.append(np.mean(sets.all(axis=1) | (sets & (new[:, None] == d.classes)).any(axis=1)))
    assert np.mean(covered) > 0.67
