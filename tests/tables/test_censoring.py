"""Outcomes that are only known to lie in an interval, and classes that have an order."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pacsquared as p2
from pacsquared.cli import run
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

pytestmark = pytest.mark.usefixtures("quick_compilation")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(700, 2))
TRUTH = stats.lognorm(0.7, scale=np.exp(2 + 0.6 * np.array([-1, 0, 1])))
PROBE = np.column_stack([[-1, 0, 1], np.zeros(3)])
LIFE = np.exp(2 + 0.6 * X[:, 0] + 0.7 * RNG.normal(size=700))
WATCHED = RNG.uniform(0, 20, 700)
TIME, EVENT = np.minimum(LIFE, WATCHED), LIFE < WATCHED
SMALL = {"hidden": (8,), "steps": 200, "learning_rate": 0.03}


@pytest.mark.parametrize("learner", ["network", "trees", "gaussian-process"])
def test_each_learner_recovers_survival_under_right_censoring(learner):
    model = PAC2Regressor(learners=learner, **SMALL).fit(X, TIME, event=EVENT)
    assert_allclose(model.predict_distribution(PROBE).sf(10), TRUTH.sf(10), atol=0.12)
    assert f"{1 - EVENT.mean():.0%} censored" in model.selection_.describe()


def test_every_way_to_give_censoring_fits_the_same_model(tmp_path):
    def fit(*y, **censoring):
        return PAC2Regressor(learners="trees").fit(X, *y, **censoring).predict(PROBE)

    expected = fit(TIME, event=EVENT)
    assert_array_equal(fit(np.rec.fromarrays([EVENT, TIME], names="died,days")), expected)
    assert_allclose(fit(TIME, y_upper=np.where(EVENT, TIME, np.inf)), expected, rtol=1e-10)
    frame = pd.DataFrame({"x0": X[:, 0], "x1": X[:, 1], "t": TIME})
    for flag, cells in (
        ("--event", np.where(EVENT, "yes", "no")),
        ("--upper", np.where(EVENT, TIME, np.inf)),
    ):
        frame.assign(c=cells).to_csv(tmp_path / "t.csv", index=False)
        line = f"fit {tmp_path}/t.csv --target t {flag} c --learners trees --out {tmp_path}/m.p2"
        assert run(line.split()) == 0
        assert_allclose(PAC2Regressor.load(tmp_path / "m.p2").predict(PROBE), expected, rtol=1e-3)


def test_left_and_interval_censoring():
    visits = np.array([-np.inf, 3, 6, 12, 24, np.inf])
    after = np.searchsorted(visits, LIFE)
    model = PAC2Regressor(learners="gaussian-process")
    model.fit(
        X[:600],
        visits[after - 1][:600],
        y_upper=visits[after][:600],
        X_val=X[600:],
        y_val=(visits[after - 1][600:], visits[after][600:]),
    )
    assert_allclose(model.predict_distribution(PROBE).sf(6), TRUTH.sf(6), atol=0.1)


@pytest.mark.parametrize(
    ("options", "censoring", "message"),
    [
        ({}, {"event": EVENT + 1}, "row .*yes or no"),
        ({}, {"event": np.where(EVENT, "dead", "alive")}, "row 0.*yes or no"),
        ({}, {"event": 0 * EVENT}, "no observed event"),
        ({}, {"y_upper": TIME - (np.arange(700) == 5)}, "row 5.*at least the lower"),
        ({}, {"y_upper": np.full(700, -np.inf)}, "row 0.*open end"),
        ({}, {"event": EVENT, "y_upper": TIME}, "not both"),
        ({}, {"event": EVENT, "X_val": X, "y_val": TIME}, "pass y_val as"),
        ({"conformal": True}, {"event": EVENT}, "conformal intervals need"),
        ({"likelihood": "gamma"}, {"event": EVENT}, "censoring needs the likelihood"),
        ({"objective": "crps"}, {"event": EVENT}, "needs uncensored numbers"),
    ],
)
def test_unclear_censoring_is_refused(options, censoring, message):
    with pytest.raises(p2.InputError, match=message):
        PAC2Regressor(**options).fit(X, TIME, **censoring)


ORDER = ["low", "mid", "high", "top"]
RATING = np.array(ORDER)[np.digitize(LIFE, [4, 6, 14])]


def test_ordered_classes_keep_their_order_and_sets_have_no_gaps(tmp_path):
    model = PAC2Classifier(learners="gaussian-process").fit(
        X, pd.Series(pd.Categorical(RATING, ORDER, ordered=True))
    )
    named = PAC2Classifier(learners="gaussian-process", ordered=ORDER).fit(X, RATING)
    named.save(tmp_path / "m.p2")
    pd.DataFrame({"x0": X[:, 0], "x1": X[:, 1], "y": RATING}).to_csv(
        tmp_path / "t.csv", index=False
    )
    line = f"fit {tmp_path}/t.csv --target y --learners gaussian-process --out {tmp_path}/c.p2"
    assert run([*line.split(), "--ordered", ",".join(ORDER)]) == 0
    for each in (model, *(PAC2Classifier.load(tmp_path / name) for name in ("m.p2", "c.p2"))):
        d = each.predict_distribution(PROBE)
        assert (d.classes.tolist(), each.classes_.tolist()) == (ORDER, sorted(ORDER))
        cdf = np.cumsum(d.probabilities(), axis=1)[:, :3]
        assert_allclose(cdf, TRUTH.cdf([[4], [6], [14]]).T, atol=0.07)
        assert_allclose(d.rps(["mid"] * 3), np.sum((cdf - [0, 1, 1]) ** 2, axis=1))
        sets = each.predict_distribution(X).sets(0.7).astype(int)
        assert (np.sum(np.diff(sets, prepend=0) == 1, axis=1) == 1).all()


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (ORDER[:3], "'top', which ordered lacks"),
        ("low", "each label once"),
        ([*ORDER, "low"], "each label once"),
    ],
)
def test_an_unusable_order_is_refused(order, message):
    with pytest.raises(p2.InputError, match=message):
        PAC2Classifier(ordered=order).fit(X, RATING)
