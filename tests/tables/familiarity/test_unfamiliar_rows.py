import copy
import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pacsquared as p2
from pacsquared._core.targets.heads import Heads
from pacsquared._tables.familiarity.extrapolation import STEPS, carried_on
from pacsquared._tables.familiarity.thinning import SLOTS, thinned
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

pytestmark = pytest.mark.filterwarnings("ignore::pacsquared.DataWarning")
SMOOTH = {"learners": "gaussian-process", "likelihood": "normal"}


def rows(count, seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(count, 2)), columns=["x0", "x1"])
    x = x.assign(yes=rng.random(count) < 0.5, shop=rng.choice(list("abcde"), count))
    return x, rng.normal(size=count)


def covered(predicted, y):
    low, high = predicted.interval(0.9)
    return np.mean((low <= y) & (y <= high), axis=0)


def notices(call, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*arguments)
    return [str(each.message) for each in caught]


def unaware(estimator):
    other = copy.copy(estimator)
    other.model_ = replace(estimator.model_, profile=None)
    return other


def one_row(**cells):
    return pd.DataFrame({"x0": 0.0, "x1": 0.0, "yes": True, "shop": ["a"]}).assign(**cells)


@pytest.fixture(scope="module")
def line():
    x, noise = rows(600, 0)
    return PAC2Regressor(**SMOOTH).fit(x, 3 * x.x0 + noise)


@pytest.fixture(scope="module")
def pair():
    """One target follows the yes or no, and the other the shop, whose effects have an sd of 2."""
    x, noise = rows(300, 0)
    effects = x.shop.map(dict(zip("abcde", [-2.4, -0.9, 0, 0.9, 2.4], strict=True)))
    y = np.column_stack([10 * x.yes + noise, effects + noise[::-1]])
    return PAC2Regressor(**SMOOTH).fit(x, y)


def test_a_value_missing_for_the_first_time_costs_what_it_told(line):
    x, noise = rows(1000, 1)
    predicted = line.predict_distribution(x.assign(x0=np.nan))
    assert predicted.std().mean() == pytest.approx(np.sqrt(10), abs=0.25)
    assert covered(predicted, 3 * x.x0 + noise) == pytest.approx(0.9, abs=0.03)
    idle = line.predict_distribution(x[:50].assign(x1=np.nan))
    assert idle.std() == pytest.approx(line.predict_distribution(x[:50]).std(), rel=0.05)


def test_a_missing_yes_or_no_gives_two_heaps(pair):
    predicted = pair.predict_distribution(one_row(yes=None))
    assert np.ravel(np.array(predicted.interval(0.9))[..., 0]) == pytest.approx(
        [-1.3, 11.3], abs=0.4
    )
    assert (predicted.cdf(6.0) - predicted.cdf(4.0))[0, 0] < 0.01
    assert predicted.std()[0, 1] < 1.2


def test_an_unseen_level_is_covered_as_one_more_of_its_kind(pair):
    x, noise = rows(1000, 1)
    y = np.column_stack([10 * x.yes + noise, np.sqrt(5) * noise[::-1]])
    assert covered(unaware(pair).predict_distribution(x.assign(shop="z")), y)[1] < 0.7
    found = covered(pair.predict_distribution(x.assign(shop="z")), y)
    assert np.all((found > 0.87) & (found < 0.98))


@pytest.mark.parametrize("learners", ["linear", "gaussian-process"])
def test_the_interval_grows_smoothly_and_holds_a_straight_line_at_any_distance(learners):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, (300, 1))
    model = PAC2Regressor(learners=learners).fit(x, 3 * x[:, 0] + rng.normal(size=300))
    far = np.array([10.2, 10.5, 15, 40, 1e4])
    predicted = model.predict_distribution(far[:, None])
    assert covered(predicted, 3 * far) == 1
    assert np.all(np.diff(predicted.std()) > 0)
    assert predicted.std()[1] < 1.1 * predicted.std()[0]
    assert predicted.mean()[2] == pytest.approx(45, abs=2)
    assert np.isfinite(model.predict_distribution([[1e308], [-1e308]]).interval(0.9)).all()


def test_a_path_goes_on_in_the_way_that_predicts_its_own_tail():
    straight, levelled = 5 - 2 * STEPS, 5 - 8 * np.maximum(STEPS - 0.6, 0)
    paths = np.transpose([straight, levelled, np.sin(9 * STEPS)])
    mean, variance = carried_on(paths, paths[0], np.full(3, 10.0), np.full(3, 1e-8))
    assert mean[:2] == pytest.approx([20, 0], abs=1e-3)
    assert variance[0] < 0.01
    assert variance[2] > 100


def test_the_low_edge_of_a_skewed_column_is_where_its_values_end():
    rng = np.random.default_rng(0)
    x = rng.choice(500 * 1.26 ** np.arange(17), (200, 1))
    model = PAC2Regressor(learners="linear").fit(x, np.log(x[:, 0]) + rng.normal(size=200))
    assert model.model_.screen.outside(np.array([[300.0, 500.0]])).tolist() == [[True, False]]


def test_columns_that_grow_together_carry_their_trend_beyond_the_range():
    def stones(low, high, count):
        width = rng.uniform(low, high, count)
        length, depth = width + 0.02 * rng.normal(size=(2, count))
        x = np.column_stack([width**3, width, length, 0.6 * depth])
        return x, np.sqrt(width) + 0.05 * rng.normal(size=count)

    rng = np.random.default_rng(0)
    model = PAC2Regressor(**SMOOTH).fit(*stones(4, 7, 300))
    x, y = stones(7.2, 8, 100)
    predicted = model.predict_distribution(x)
    assert covered(predicted, y) > 0.8
    assert predicted.mean().mean() == pytest.approx(y.mean(), abs=0.06)


def test_a_prediction_does_not_jump_at_the_fence(line):
    fence = line.model_.screen.fences[1, 0, 0]
    both = line.predict_distribution(pd.concat([one_row(x0=fence + e) for e in (-1e-6, 1e-6)]))
    inside, outside = both.quantile([0.05, 0.5, 0.95]).T
    assert outside == pytest.approx(inside, abs=0.02)


def test_one_notice_names_the_columns_and_an_unseen_label_is_told_once(line):
    odd = pd.concat([one_row(x0=6.0), one_row(x1=np.nan, yes=None)])
    [notice] = notices(line.predict, odd)
    assert "none of, in 'x1', 'yes' and values far outside the training range in 'x0'" in notice
    [notice] = notices(line.predict, one_row(shop="z"))
    assert "not seen in training" in notice
    assert notices(line.predict, rows(2000, 2)[0]) == []


def test_ordinary_rows_are_as_they_were_and_no_row_depends_on_another(line):
    x = rows(9, 3)[0]
    x.loc[1, "x0"], x.loc[4, "x0"], x.loc[6, ["x0", "x1", "shop"]] = np.nan, 8, [-9, np.nan, "z"]

    def summary(estimator, x):
        d = estimator.predict_distribution(x)
        return np.array([d.mean(), d.std(), d.quantile(0.9), d.log_prob(1.0), d.crps(1.0)])

    together, ordinary = summary(line, x), [0, 2, 3, 5, 7, 8]
    assert together[:, ordinary] == pytest.approx(summary(unaware(line), x)[:, ordinary], rel=1e-9)
    alone = np.hstack([summary(line, x[i : i + 1]) for i in range(len(x))])
    assert together == pytest.approx(alone, rel=1e-4)
    assert summary(pickle.loads(pickle.dumps(line)), x) == pytest.approx(together, rel=1e-12)
    members = np.exp(line.member_log_probs((x, np.ones(9))))
    assert np.log(line.weights @ members) == pytest.approx(together[3])


def test_novelty_runs_from_typical_rows_to_unheard_of_ones(line):
    odd = [{"x0": 2.5, "x1": -2.5}, {"x0": 50.0}, {"x1": np.nan}, {"shop": "z"}]
    found = line.novelty(pd.concat([one_row(**cells) for cells in ({}, *odd)]))
    assert found[0] < 0.1
    assert found[1] > 0.98
    assert found[2:].tolist() == [1, 1, 1]


def test_classes_fall_back_on_their_rates_and_are_not_sure_far_away():
    x, noise = rows(300, 0)
    y = np.where(4 * x.x0 + noise > 2, "high", "low")
    model = PAC2Classifier(learners="trees").fit(x, y)
    odd = pd.concat([one_row(x0=value) for value in (np.nan, 2.5, 1000)])
    missing, near, far = model.predict_proba(odd)[:, 0]
    assert missing == pytest.approx(np.mean(y == "high"), abs=0.08)
    assert 0.7 < far < near


@pytest.mark.parametrize("likelihood", ["poisson", "lognormal"])
def test_counts_and_amounts_widen_and_stay_of_their_kind(likelihood):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"size": rng.uniform(1, 3, 1400), "hours": rng.uniform(1, 2, 1400)})
    x["length"] = x["size"] + 0.3 * rng.normal(size=1400)
    mean = x.hours * np.exp(1.2 * x["size"])
    y = rng.poisson(mean) if likelihood == "poisson" else mean * rng.lognormal(0, 0.1, 1400)
    model = PAC2Regressor(learners="trees", likelihood=likelihood, exposure="hours")
    model.fit(x[:400], y[:400])
    blank = x[400:].assign(size=np.nan)
    predicted = model.predict_distribution(blank)
    assert covered(unaware(model).predict_distribution(blank), y[400:]) < 0.6
    assert 0.86 < covered(predicted, y[400:]) < 0.96
    assert predicted.mean().mean() == pytest.approx(y[400:].mean(), rel=0.05)
    assert predicted.discrete == (likelihood == "poisson")
    # Sizes far from what the length says; then far from anything, where the mean goes straight on.
    odd = model.predict_distribution(x[:4].assign(size=[1, 0, 1e3, 1e5], length=3.0, hours=1.0))
    assert odd.std()[:2].max() < 2 * np.ptp(y)
    assert odd.mean()[3] / odd.mean()[2] == pytest.approx(100, rel=0.1)
    assert odd.quantile(0.001).min() >= 0


def test_later_times_are_expected_and_other_dates_keep_their_weekday():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=342)})
    y = 10 * (x.day.dt.dayofweek >= 5) + rng.normal(size=342)
    timed = PAC2Regressor(learners="trees", likelihood="normal", time="day").fit(x[:250], y[:250])
    assert notices(timed.predict, x[250:]) == []
    assert timed.novelty(x[250:]).max() < 0.9
    assert timed.model_.drift(timed._table(x[250:])) == []
    timed.model_ = replace(timed.model_, profile=replace(timed.model_.profile, time=-1))
    assert "far outside" in notices(timed.predict, x[250:])[0]
    assert np.abs(timed.predict(x[250:]) - y[250:]).mean() < 1.2


@pytest.mark.parametrize(
    "likelihood", [p2.Normal(), p2.Gamma(), p2.NegativeBinomial()], ids=lambda x: type(x).__name__
)
def test_thinning_keeps_the_mean_and_the_variance(likelihood):
    rng = np.random.default_rng(0)
    heads = Heads(
        rng.normal(size=(2, 200, 3, 2)) - [[[[0]]], [[[1]]]], rng.dirichlet([1] * 200, 3).T
    )
    fewer = thinned(heads, likelihood)
    whole, thin = (likelihood.predictive(h.raw, h.shares) for h in (heads, fewer))
    assert len(fewer.shares) == SLOTS
    assert thin.mean() == pytest.approx(whole.mean(), rel=1e-9)
    assert thin.variance() == pytest.approx(whole.variance(), rel=1e-3)
