"""`time=`, `entity=` and `update`, on series whose truth is known."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import pacsquared as p2
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor


def quick(**options):
    return PAC2Regressor(learners="linear", **options)


def coverage(d, y):
    low, high = d.interval(0.9)
    return np.mean((low <= np.asarray(y)) & (np.asarray(y) <= high))


def shops():
    """Twelve of sizes from 10 to a million, which wander by 3% a month, 2% of it in common."""
    rng, (month, shop) = np.random.default_rng(0), np.indices((132, 12)).reshape(2, -1)
    walk = np.cumsum(rng.normal(0, 0.022, (132, 12)) + rng.normal(0, 0.02, (132, 1)), axis=0)
    offer = rng.integers(2, size=len(shop))
    x = pd.DataFrame(
        {"month": pd.date_range("2010", periods=132, freq="MS")[month], "offer": offer}
    ).assign(shop=[f"shop {k}" for k in shop])
    usual = np.geomspace(10, 1e6, 12)[shop] * (1 + 0.3 * (month % 12 == 11)) * 1.2**offer
    return x, pd.Series(usual * np.exp(walk.ravel() + rng.normal(0, 0.02, len(shop))), name="sales")


X, Y = shops()
PAST, NEXT, LAST = slice(1296), slice(1296, 1440), slice(1440, None)


@pytest.fixture(scope="module")
def fitted():
    return quick(time="month", entity="shop").fit(X[PAST], Y[PAST])


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


def test_series_of_any_size_get_their_season_and_a_spread_that_grows(model):
    d = model.predict_distribution(X[NEXT])
    shares = (d.std() / d.mean()).reshape(12, 12)
    assert shares[0].mean() == pytest.approx(np.sqrt(0.03**2 + 1.3 * 0.02**2), rel=0.3)
    assert shares[-1].mean() == pytest.approx(np.sqrt(12 * 0.03**2 + 0.02**2), rel=0.3)
    assert np.abs(np.log(d.median() / Y[NEXT]))[-12:].mean() < 0.13  # December adds 0.26.
    lift = model.predict(X[NEXT].assign(offer=1)) / model.predict(X[NEXT].assign(offer=0))
    assert_allclose(lift, 1.2, rtol=0.03)
    assert "12 series, in steps of 1 month" in model.selection_.describe()


def test_draws_move_together_along_a_series_and_across_series(model):
    drawn = np.log(model.predict_distribution(X[NEXT]).sample(1500)).reshape(-1, 12, 12)
    along = np.mean([np.corrcoef(drawn[:, 5, k], drawn[:, 11, k])[0, 1] for k in range(12)])
    across = np.corrcoef(drawn[:, 11].T)[np.triu_indices(12, 1)].mean()
    assert along == pytest.approx(0.68, abs=0.15)
    assert across == pytest.approx(0.43, abs=0.2)


def test_the_past_is_still_described(model):
    d = model.predict_distribution(X[PAST])
    assert np.abs(np.log(d.median() / Y[PAST])).mean() < 0.04
    assert coverage(d, Y[PAST]) > 0.85


def test_a_row_owes_nothing_to_the_rows_beside_it_or_to_a_file(model):
    again = pickle.loads(pickle.dumps(model))
    assert_array_equal(again.predict(X[NEXT][::-7]), model.predict(X[NEXT])[::-7])


def test_an_update_is_the_same_whole_or_in_parts_and_narrows_the_future(model, fitted):
    before, parts = model.predict_distribution(X[LAST]), copy.copy(model)
    after = model.update(X[NEXT][::-1], Y[NEXT][::-1]).predict_distribution(X[LAST])
    for start in range(1296, 1440, 48):
        parts.update(X[start : start + 48], Y[start : start + 48])
    assert_allclose(parts.predict(X[LAST]), after.mean())
    assert (after.std() / after.mean() < 0.6 * before.std() / before.mean())[:12].all()
    assert np.abs(np.log(after.median() / Y[LAST]))[:12].mean() < 0.05
    with pytest.warns(p2.DataWarning, match="left out 144 rows from times"):
        model.update(X[NEXT], Y[NEXT])
    assert_array_equal(model.predict(X[LAST]), after.mean())
    assert_array_equal(fitted.predict(X[LAST]), before.mean())


def test_a_slip_of_the_pen_does_not_take_the_level_with_it(model):
    usual = model.predict(X[1308:1320])
    model.update(X[1296:1308], Y[1296:1308] * 1000)
    assert (model.predict(X[1308:1320]) < 1.25 * usual).all()


def test_a_new_series_is_like_any_until_it_has_outcomes(model):
    new, y = X[1296::12].assign(shop="new"), Y[1301::12].to_numpy()
    with pytest.warns(p2.DataWarning, match="not seen"):
        low, high = model.predict_distribution(new[6:7]).interval(0.9)
    assert low < 30
    assert high > 3e5
    with pytest.warns(p2.DataWarning, match="now remembered: 'new'"):
        low, high = model.update(new[:6], y[:6]).predict_distribution(new[6:7]).interval(0.9)
    assert y[6] / 1.5 < low < high < 1.5 * y[6]


def test_the_account_is_of_rows_that_tuned_nothing(fitted):
    """Spoil the latest rows: the account shows it, and the members' weights do not change."""
    y = Y[PAST] * np.where(
        np.arange(1296) >= 1140, np.random.default_rng(0).lognormal(0, 0.3, 1296), 1
    )
    spoilt = quick(time="month", entity="shop").fit(X[PAST], y)
    assert spoilt.selection_.coverage < 0.8 < fitted.selection_.coverage
    assert spoilt.model_.adjustments[0].log_factor == pytest.approx(
        fitted.model_.adjustments[0].log_factor, abs=0.02
    )
    assert "156 late rows that tuned nothing" in spoilt.selection_.describe()


def test_evaluate_scores_horizons_and_totals(model):
    d = model.predict_distribution(X[NEXT])
    found = model.evaluate(X[NEXT], Y[NEXT])
    assert [each["ahead"] for each in found.horizons] == ["1", "2", "3 to 4", "5 to 8", "9 to 12"]
    assert found.horizons[2]["crps"] == pytest.approx(d.crps(Y[NEXT])[24:48].mean())
    totals = {each["length"]: each["count"] for each in found.totals_over_time}
    assert totals == {"month": 12, "quarter": 4, "shop": 12, "all rows": 1}
    assert sum(bool(model.evaluate(X[NEXT], y).faults) for y in d.sample(12, 1)) <= 1


def test_recalibrating_moves_the_memory_on_and_tunes_only_the_spread(model, fitted):
    updated = copy.copy(model).update(X[NEXT], 1.5 * Y[NEXT]).predict_distribution(X[LAST])
    d = model.recalibrate(X[NEXT], 1.5 * Y[NEXT]).predict_distribution(X[LAST])
    assert_allclose(d.median(), updated.median(), rtol=0.01)
    assert (d.std() > updated.std()).all()


def test_a_plain_trend_is_covered_at_every_horizon():
    x, held = pd.DataFrame({"day": np.arange(680)}), []
    for seed in range(4):
        y = 100 + 0.1 * x.day + np.random.default_rng(seed).normal(0, 2, 680)
        d = quick(time="day").fit(x[:500], y[:500]).predict_distribution(x[500:])
        held.append([coverage(d[rows], y[500:][rows]) for rows in (slice(30, 90), slice(90, 180))])
        assert d.std()[-1] < 4
    assert_allclose(np.mean(held, axis=0), 0.9, atol=0.06)


def test_counts_with_many_zeros_keep_each_series_rate():
    rng, (week, part) = np.random.default_rng(0), np.indices((70, 20)).reshape(2, -1)
    x, rates = pd.DataFrame({"week": week, "part": part}), np.geomspace(0.03, 6, 20)[part]
    y = rng.poisson(rates)
    d = quick(time="week", entity="part").fit(x[:1200], y[:1200]).predict_distribution(x[1200:])
    assert d.discrete
    assert np.abs(d.mass(0) - np.exp(-rates[1200:])).mean() < 0.06
    assert d.mean().sum() == pytest.approx(rates[1200:].sum(), rel=0.12)


def test_rows_of_one_irregular_time_share_its_shock():
    rng = np.random.default_rng(0)
    times, day = np.cumsum(rng.exponential(size=160) + 0.5), np.arange(3200) // 20
    x = pd.DataFrame({"t": times[day], "size": rng.normal(size=3200)})
    y = 2 * x["size"] + 0.5 * rng.normal(size=160)[day] + rng.normal(size=3200)
    d = quick(time="t").fit(x[:3000], y[:3000]).predict_distribution(x[3000:])
    assert_allclose(d.total(by=x.t[3000:]).std(), np.sqrt(20 + 400 * 0.25), rtol=0.25)


def test_known_entities_are_shrunk_and_new_ones_share_their_own_effect():
    rng, whose = np.random.default_rng(0), np.repeat(np.arange(200), np.tile([1, 9], 100))
    x = pd.DataFrame({"patient": whose, "dose": rng.normal(size=1000)})
    noisy = rng.normal(size=200)[whose] + rng.normal(size=1000)
    model, each = quick(entity="patient").fit(x, x.dose + noisy), pd.Series(noisy).groupby(whose)
    d = model.predict_distribution(pd.DataFrame({"patient": np.arange(200), "dose": 0.0}))
    for rows, own in ((1, slice(0, None, 2)), (9, slice(1, None, 2))):
        slope = np.polyfit(each.mean()[own], d.mean()[own], 1)[0]
        assert slope == pytest.approx(rows / (rows + 1), abs=0.12)
        assert d.std()[own].mean() == pytest.approx(np.sqrt(1 + 1 / (rows + 1)), rel=0.1)
    with pytest.warns(p2.DataWarning, match="not seen"):
        new = model.predict_distribution(pd.DataFrame({"patient": [900, 900, 901], "dose": 0.0}))
    assert_allclose(np.cov(new.sample(4000).T), [[2, 1, 0], [1, 2, 0], [0, 0, 2]], atol=0.35)
    with pytest.raises(p2.InputError, match="count twice"):
        model.update(x, x.dose + noisy)


def test_a_classifier_remembers_too():
    rng, whose = np.random.default_rng(0), np.arange(1200) % 40
    x, chances = pd.DataFrame({"branch": whose}), special.expit(np.linspace(-2, 2, 40))
    y = np.where(rng.random(1200) < chances[whose], "late", "paid")
    model = PAC2Classifier(learners="trees", entity="branch").fit(x, y)
    assert np.abs(model.predict_proba(x[:40])[:, 0] - chances).mean() < 0.1
    new = pd.DataFrame({"branch": [77] * 30})
    with pytest.warns(p2.DataWarning, match="not seen"):
        assert model.predict_distribution(new).total().std()[0, 0] > 1.6 * np.sqrt(30 / 4)
    assert model.update(new, ["late"] * 30).predict_proba(new[:1])[0, 0] > 0.7


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.update(X[NEXT].assign(shop=None), Y[NEXT]), "where an entity is needed"),
        (lambda m: m.update(X[NEXT].assign(month=pd.NaT), Y[NEXT]), "where a time is needed"),
        (lambda m: m.update(X[-1:].assign(month="2202-01-01"), Y[-1:]), "nearer to the others"),
        (lambda m: quick().fit(X[:60], Y[:60]).update(X[NEXT], Y[NEXT]), "no memory"),
        (lambda m: quick(time="month", entity="month").fit(X, Y), "another role"),
        (lambda m: quick(time="month", monotonic_cst={"month": 1}).fit(X, Y), "no constraint"),
    ],
)
def test_what_cannot_be_remembered_is_refused(model, call, message):
    with pytest.raises(p2.InputError, match=message):
        call(model)


def test_a_fan_has_the_history_and_the_forecast(model):
    past, d = Y[PAST].groupby(X.month).sum(), model.predict_distribution(X[NEXT])
    total = d.total(by=X.month[NEXT])
    median, history = p2.plots.fan(total, total.index, (past.index, past)).lines
    assert_array_equal(history.get_ydata(), past)
    assert_array_equal(median.get_ydata(), total.median())
    with pytest.raises(p2.InputError, match="one series"):
        p2.plots.fan(d, X.month[NEXT], (past.index, past))
