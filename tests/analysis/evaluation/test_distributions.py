"""Any distribution is evaluated, whatever made it."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pacsquared as p2

RNG = np.random.default_rng(0)
ROWS = 400
X = pd.DataFrame({"size": RNG.normal(size=ROWS), "shop": RNG.choice(["a", "b", "c"], ROWS)})
MEANS = 10 + 2 * X["size"].to_numpy()
Y = pd.Series(MEANS + RNG.normal(size=ROWS), name="price")
NORMAL = p2.Distribution(stats.norm(MEANS[None], 1))
LOGITS = np.outer(X["size"], [0, 1, 2]) + np.array([0, 0, -3])
CLASSES = p2.ClassDistribution(LOGITS[None], classes=["no", "maybe", "yes"])
LABELS = CLASSES.sample(joint=False)[0]
RATES = np.exp(X["size"].to_numpy())
SEEN = Y < 12
TIMES = np.minimum(Y, 12)

KINDS = {
    "normal": (NORMAL, Y, {}),
    "draws": (p2.Distribution.from_draws(NORMAL.sample(300, joint=False)), Y, {}),
    "no mean": (p2.Distribution(stats.cauchy(MEANS[None])), MEANS + RNG.standard_cauchy(ROWS), {}),
    "counts": (p2.Distribution(stats.poisson(RATES[None])), RNG.poisson(RATES), {}),
    "two targets": (
        p2.Distribution(stats.norm(np.dstack([MEANS, -MEANS]), 1), names=["up", "down"]),
        pd.DataFrame({"down": RNG.normal(-MEANS), "up": Y}),
        {},
    ),
    "censored": (NORMAL, TIMES, {"event": SEEN}),
    "censored draws": (
        p2.Distribution.from_draws(NORMAL.sample(100, joint=False)),
        TIMES,
        {"event": SEEN},
    ),
    "between": (NORMAL, np.floor(Y), {"y_upper": np.floor(Y) + 1}),
    "classes": (CLASSES, LABELS, {}),
    "ordered": (CLASSES.replace(ordered=True), LABELS, {}),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_a_right_distribution_has_skill_and_no_fault(kind):
    predicted, y, options = KINDS[kind]
    found = pickle.loads(pickle.dumps(p2.evaluate(predicted, y, features=X, **options)))
    assert found.scores["skill"] > 0.03
    assert not found.faults
    assert not abs(found.scores["bias"]) > 3 * found.standard_errors["bias"]
    assert json.loads(json.dumps(found.to_json(), allow_nan=False))["rows"] == ROWS


@pytest.mark.parametrize("kind", ["draws", "two targets", "censored", "classes"])
def test_a_report_is_written_from_python(kind, tmp_path):
    predicted, y, options = KINDS[kind]
    p2.evaluate(predicted, y, **options).report(page := tmp_path / "page.html")
    text = page.read_text("utf-8")
    assert text.count("<svg") == {"draws": 3, "classes": 2}.get(kind, 4)
    assert "It shows no fault in 400 rows." in text


def test_a_biased_segment_is_named_but_never_one_of_the_outcome():
    y = Y + 1.0 * (X["shop"] == "b")
    found = p2.evaluate(NORMAL, y.to_numpy(), features=X.assign(copy=y))
    assert [x["segment"] for x in found.segments if x["fault"]] == ["shop = 'b'"]
    with pytest.raises(p2.InputError, match="known beforehand"):
        p2.evaluate(NORMAL, y.to_numpy(), by=y.to_numpy())


def test_without_a_fit_skill_is_over_the_other_rows_outcomes():
    y = Y.to_numpy()[:20]
    others = [np.delete(y, i) for i in range(20)]
    plain = p2.Distribution.from_draws(np.transpose(others)).crps(y).mean()
    skill = p2.evaluate(NORMAL[:20], y).scores["skill"]
    assert skill == pytest.approx(1 - NORMAL[:20].crps(y).mean() / plain)


@pytest.mark.parametrize("kind", ["normal", "classes"])
def test_whole_weights_give_the_means_of_copies_but_not_their_certainty(kind):
    (predicted, y, _), weights = KINDS[kind], np.arange(ROWS) % 4
    copies = np.repeat(np.arange(ROWS), weights)
    weighted = p2.evaluate(predicted, y, X, by="shop", weights=1e3 * weights).to_frame()
    copied = p2.evaluate(
        predicted[copies], np.asarray(y)[copies], X.iloc[copies], by="shop", groups=copies
    ).to_frame()
    shared = weighted.columns.intersection(["nll", "nll_se", "rmse", "coverage_90", "accuracy"])
    assert weighted[shared].to_numpy() == pytest.approx(copied[shared].to_numpy())
    assert weighted["bias_se"].to_numpy() == pytest.approx(copied["bias_se"], rel=0.02)
    assert weighted["rows"]["all"] == 300


def test_uneven_weights_raise_no_false_alarms():
    weights = RNG.lognormal(0, 1.5, ROWS)
    found = [p2.evaluate(NORMAL, y, weights=weights) for y in NORMAL.sample(60, joint=False)]
    assert sum(bool(each.faults) for each in found) <= 3
    assert p2.evaluate(NORMAL, Y + 1, weights=weights).faults


def test_a_class_that_its_sets_miss_is_named():
    found = p2.evaluate(CLASSES, LABELS, level=0.8)
    rare = LABELS == "yes"
    held = CLASSES.sets(0.8)[rare, 2].mean()
    assert found.under_covered == ({"class": "yes", "rows": rare.sum(), "coverage": held},)
    assert f"The 80% sets hold only {held:.0%} of the rows of class 'yes'." in found.verdict
    assert not found.faults
    assert not p2.evaluate(CLASSES, LABELS, level=0.999).under_covered


def test_a_model_is_evaluated_as_its_distribution_is(fitted, rows):
    x = X[["size"]]
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(x[:99], LABELS[:99])
    chances = model.predict_proba(x)[LABELS[:, None] == model.classes_]
    assert p2.evaluate(model, LABELS, x).scores["nll"] == pytest.approx(-np.log(chances).mean())
    model, x = fitted("number"), rows(ROWS, 30)
    whole, bare = model.evaluate(x, Y), p2.evaluate(model.predict_distribution(x), Y, x)
    assert p2.evaluate(make_pipeline(model), Y, features=x).to_json() == whole.to_json()
    assert bare.scores | {"skill": 0} == pytest.approx(whole.scores | {"skill": 0})


def test_rows_without_an_outcome_or_out_of_order_are_reported():
    with pytest.warns(p2.DataWarning, match="left out 1 row"):
        found = p2.evaluate(NORMAL, Y.where(Y.index != 3), X, by="shop", groups=X.index // 2)
    assert found.scores["crps"] == pytest.approx(np.delete(NORMAL.crps(Y), 3).mean())
    with pytest.warns(p2.DataWarning, match="another order"):
        p2.evaluate(NORMAL, Y[::-1], X)


@pytest.mark.parametrize(
    ("predicted", "y", "options", "message"),
    [
        (NORMAL, Y[:5], {}, "400 rows but y has 5"),
        (NORMAL, Y, {"features": X[:5]}, "400 rows but features has 5"),
        (NORMAL, LABELS, {}, "must be a number"),
        (NORMAL, np.r_[np.inf, Y[1:]], {}, "infinite in row 0"),
        (NORMAL, Y, {"by": "shop"}, "pass features="),
        (NORMAL, Y, {"weights": -Y}, "row 0 has .* a weight of at least 0"),
        (NORMAL, Y, {"weights": 0 * Y}, "a weight of 0"),
        (NORMAL, Y, {"groups": X["shop"].where(X.index != 7)}, "row 7 has '' where a group"),
        (NORMAL, Y, {"y_upper": Y - 1}, "swap them"),
        (NORMAL[:0], [], {}, "no row has an outcome"),
        (CLASSES, np.arange(ROWS), {}, "label 0 is not among"),
        (CLASSES, LABELS, {"event": SEEN}, "one numeric target"),
        (np.zeros((9, ROWS)), Y, {}, "from_draws"),
        (LinearRegression().fit(X[["size"]], Y), Y, {"features": X}, "only one number"),
        (LogisticRegression(), LABELS, {"features": X}, "not fitted"),
    ],
)
def test_bad_arguments_are_explained(predicted, y, options, message):
    with pytest.raises(p2.InputError, match=message):
        p2.evaluate(predicted, y, **options)
