"""Keeping another model's mean, and other libraries' estimators as members."""

import copy
import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pacsquared as p2
from pacsquared._core.distributions.centring import centred, with_means
from pacsquared.cli import run
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor


def table(rows, seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"a": rng.uniform(-2, 2, rows), "b": rng.uniform(-2, 2, rows)})
    x["kind"] = rng.choice(["p", "q", "r"], rows)
    return x, 2 * x.a + x.b**2 + 3 * (x.kind == "q") + rng.normal(size=rows) * np.exp(x.a / 2)


X, Y = table(500, 0)
NEW, SEEN = table(1000, 1)
NUMBERS = ["a", "b"]


def pipeline(last):
    coded = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    return make_pipeline(coded, last)


def coverage(model, x, y):
    low, high = model.predict_distribution(x).interval(0.9)
    return np.mean((low <= y) & (y <= high))


@pytest.fixture(scope="module")
def model():
    return PAC2Regressor(base=pipeline(LinearRegression()), learners="trees").fit(X, Y)


def test_the_mean_is_the_bases_and_the_spread_is_learned(model):
    own, d = clone(model.base).fit(X, Y).predict(NEW), model.predict_distribution(NEW)
    assert model.predict(NEW) == pytest.approx(own, abs=1e-12)
    assert d.mean() == pytest.approx(own, abs=1e-9)
    assert model.predict(NEW[["kind", "b", "a"]].assign(id=1)) == pytest.approx(own, abs=1e-12)
    assert model.predict(NEW.iloc[0].to_dict()) == pytest.approx(own[:1], abs=1e-12)
    assert coverage(model, NEW, SEEN) == pytest.approx(0.9, abs=0.04)
    assert d.std()[NEW.a > 1].mean() > 1.3 * d.std()[NEW.a < -1].mean()
    assert not hasattr(model.base[-1], "coef_")


def test_the_account_says_what_a_free_mean_gains(model):
    free = model.model_.blend.predict(model.model_.features(model._table(NEW)))
    ours, theirs = (d.crps(SEEN).mean() for d in (free, model.predict_distribution(NEW)))
    # Held-out rows see one fold's members, which do worse than all of them together.
    assert 0.6 < model.selection_.base["crps"] / (1 - ours / theirs) < 1.1
    assert f"free mean would change CRPS by {-model.selection_.base['crps']:+.1%}" in (
        model.selection_.describe()
    )


@pytest.mark.parametrize("way", ["folds", "conformal", "validation", "time"])
def test_a_base_that_memorises_its_rows_is_judged_on_others(way):
    options = {"conformal": {"conformal": True}, "time": {"time": "day"}}.get(way, {})
    x, new = NEW[NUMBERS], X[NUMBERS]
    if way == "time":
        x, new = x.assign(day=x.index // 5 / 1e3), new.assign(day=0.2)
    held = {"X_val": new[:200], "y_val": Y[:200]} if way == "validation" else {}
    fitted = PAC2Regressor(base=KNeighborsRegressor(1), learners="linear", **options)
    assert 0.86 < coverage(fitted.fit(x, SEEN, **held), new, Y) < 0.98  # So poor a base widens.
    assert fitted.predict_distribution(new).mean() == pytest.approx(fitted.base_.predict(new))


def test_weights_reach_the_base_and_rows_without_a_target_do_not():
    weights, y = 1 + 9 * (X.a > 0), Y.mask(X.index < 3)
    with pytest.warns(p2.DataWarning, match="left out 3 rows"):
        fitted = PAC2Regressor(base=pipeline(Ridge(50)), learners="linear").fit(X, y, weights)
    own = pipeline(Ridge(50)).fit(X[3:], y[3:], ridge__sample_weight=weights[3:])
    assert fitted.predict(NEW) == pytest.approx(own.predict(NEW))


def test_a_frozen_base_is_used_as_it_is_with_a_notice_of_its_training_rows():
    forest = pipeline(RandomForestRegressor(20, random_state=0)).fit(X, Y)
    around = PAC2Regressor(base=FrozenEstimator(forest), learners="linear")
    assert around.fit(NEW, SEEN).predict(X) == pytest.approx(forest.predict(X), abs=1e-12)
    with pytest.warns(p2.DataWarning, match="its training rows"):
        around.fit(X, Y)


def test_training_rows_are_recognised_although_the_base_has_since_seen_them(model):
    with pytest.warns(p2.DataWarning, match="holds training rows"):
        model.evaluate(X, Y)


def test_a_file_holds_no_estimator_and_is_given_it_again(model, tmp_path):
    model.save(path := tmp_path / "around.p2")
    expected = model.predict_distribution(NEW).quantile(0.9)
    for again in (PAC2Regressor.load(path, base=model.base_), pickle.loads(pickle.dumps(model))):
        assert again.predict_distribution(NEW).quantile(0.9) == pytest.approx(expected)
    for wrong in (None, pipeline(Ridge()).fit(X, Y), model.base):
        with pytest.raises(p2.InputError, match=r"holds no code|not fitted"):
            PAC2Regressor.load(path, base=wrong)


def test_recalibrating_changes_the_spread_and_not_the_mean(model):
    means = model.predict(NEW)
    updated = copy.deepcopy(model).recalibrate(NEW[:300], (means + 2 * (SEEN - means) + 1)[:300])
    before, after = model.predict_distribution(NEW), updated.predict_distribution(NEW)
    assert after.mean() == pytest.approx(means, abs=1e-9)
    assert np.median(after.std() / before.std()) == pytest.approx(2, abs=0.4)


def test_explanations_and_plots_ask_the_base_about_each_changed_row(model):
    slopes = model.base_[-1].coef_
    found = model.explain(NEW[:3], background=X[:40]).to_frame()
    assert found.a.to_numpy() == pytest.approx(slopes[3] * (NEW.a[:3] - X.a[:40].mean()), abs=1e-6)
    one = model.explain(NEW[:1])
    assert one.base + one.values.sum() == pytest.approx(model.predict(NEW[:1]))
    curve = model._sweep(NEW[:1], "kind", ["mean"], None).iloc[:, 0]
    assert curve["q"] - curve["p"] == pytest.approx(slopes[1] - slopes[0])


@pytest.mark.parametrize(
    ("words", "dtype"),
    [(("no", "yes"), "str"), (("N", "Y"), "category"), ((False, True), object)],
)
def test_a_base_is_asked_about_the_other_answer_as_it_spells_it(words, dtype):
    x = X[NUMBERS].assign(kind=pd.Series([words[k == "q"] for k in X.kind], dtype=dtype))
    fitted = PAC2Regressor(base=pipeline(LinearRegression()), learners="linear").fit(x, Y)
    row, slopes = x[X.kind == "q"][:1], fitted.base_[-1].coef_
    gain = (slopes[1] - slopes[0]) * np.mean(X.kind != "q")
    assert fitted.explain(row).to_frame().kind.item() == pytest.approx(gain, abs=0.3)


def test_a_base_that_reads_text_is_explained_against_real_rows():
    x = X[NUMBERS].assign(note=[f"the {3 * k} item number {i} was fine" for i, k in X.kind.items()])
    words = make_column_transformer((CountVectorizer(min_df=5), "note"), remainder="passthrough")
    fitted = PAC2Regressor(base=make_pipeline(words, Ridge()), learners="linear").fit(x, Y)
    found = fitted.explain(x[X.kind == "q"][:1], background=x[X.kind == "p"][:5])
    assert found.to_frame().note.item() == pytest.approx(3, abs=0.6)
    with pytest.raises(p2.InputError, match="pass real rows as the background"):
        fitted.explain(x[:1])


def claims(rows, seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"age": rng.uniform(20, 70, rows), "years": rng.uniform(0.2, 1, rows)})
    rate = x.years * np.exp(-x.age / 40)
    return x.assign(tariff=1000 * rate), rng.gamma(2.0 * rng.poisson(rate), 500)


def test_a_tariff_with_exposures_and_total_losses_is_kept_from_the_command(tmp_path):
    (x, paid), (new, _) = claims(1500, 0), claims(50, 1)
    paid[:3], x["tariff"] = 100_000, 2 * x.tariff
    data, rows, path, out = (str(tmp_path / f) for f in ("in.csv", "new.csv", "m.p2", "out.csv"))
    x.assign(paid=paid).to_csv(data, index=False)
    (new := new.assign(tariff=2 * new.tariff)).to_csv(rows, index=False)
    flags = ["--target", "paid", "--exposure", "years", "--base", "tariff", "--learners", "linear"]
    assert run(["fit", data, *flags, "--out", path]) == 0
    assert run(["predict", path, rows, "--out", out]) == 0
    assert pd.read_csv(out)["mean"].to_numpy() == pytest.approx(new.tariff, rel=1e-3)
    loaded = PAC2Regressor.load(path)
    d = loaded.predict_distribution(new)
    assert loaded.base == "tariff"
    assert d.mean() == pytest.approx(new.tariff, rel=1e-9)
    assert d.sf(50_000).mean() == pytest.approx(3 / 1500, rel=0.5)
    assert d.mass(0).mean() == pytest.approx(np.exp(-new.tariff / 2000).mean(), abs=0.04)
    with pytest.warns(p2.DataWarning, match="a mean of its own"):
        assert loaded.predict_distribution(new[:1].assign(tariff=0.0)).mean() > 0
    with pytest.raises(p2.InputError, match="row 0: column 'tariff' has ''"):
        loaded.predict(new.assign(tariff=np.nan))


def test_the_command_takes_small_counts_around_a_base_as_numbers(tmp_path):
    rate = np.exp(X.a / 2) / 2
    X.assign(rate=rate, n=np.random.default_rng(0).poisson(rate)).to_csv(tmp_path / "n.csv")
    flags = f"--target n --base rate --learners linear --out {tmp_path}/n.p2"
    assert run(["fit", str(tmp_path / "n.csv"), *flags.split()]) == 0
    assert PAC2Regressor.load(tmp_path / "n.p2").predict_distribution(X.assign(rate=rate)).discrete


def test_a_base_in_other_units_is_noticed_or_refused():
    x, paid = claims(600, 0)
    around = PAC2Regressor(base="tariff", learners="linear")
    with pytest.warns(p2.DataWarning, match=r"total is off by \+\d\d\d%"):
        around.fit(x.assign(tariff=3 * x.tariff), paid)
    with pytest.raises(p2.InputError, match="not between 0 and inf"):
        around.fit(x.assign(tariff=np.log(x.tariff / 1e3)), paid)


def test_a_column_of_predictions_may_be_all_that_there_is(model):
    x = pd.DataFrame({"theirs": model.predict(NEW)})
    alone = PAC2Regressor(base="theirs", learners="linear").fit(x[:500], SEEN[:500])
    assert coverage(alone, x[500:], SEEN[500:]) == pytest.approx(0.9, abs=0.05)


def test_a_sharp_mode_stays_while_the_vague_part_carries_the_mean():
    d = p2.Distribution(stats.norm([[10.0], [20.0]], [[0.01], [5.0]]), [0.8, 0.2])
    means, ends = np.array([13.0]), (-np.inf, np.inf)
    moved = with_means(centred(d, means, ends), means, ends)
    assert moved.mean() == pytest.approx(13, abs=1e-9)
    assert moved.median() == pytest.approx(10, abs=0.02)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"base": Y}, Y, "must be a regressor, or name a column"),
        ({"base": RandomForestClassifier()}, Y, "must be a regressor"),
        ({"base": "price"}, Y, "no column 'price'"),
        ({"base": "a"}, np.c_[Y, Y], "one numeric target"),
        ({"base": LinearRegression()}, Y, "LinearRegression could not be fitted"),
        ({"learners": [FrozenEstimator(Ridge())]}, Y, "cannot be frozen"),
        ({"learners": [RandomForestClassifier()]}, Y, "use a regressor"),
        ({"learners": pipeline(Ridge())}, Y, "leave out steps that name columns"),
    ],
)
def test_what_cannot_serve_is_refused(options, y, message):
    with pytest.raises(p2.InputError, match=message):
        PAC2Regressor(**options).fit(X, y)


def test_an_estimator_earns_its_place_among_the_members_and_is_given_again(tmp_path):
    forest = ExtraTreesRegressor(15, min_samples_leaf=3)
    alone = PAC2Regressor(learners="linear").fit(X, Y)
    both = PAC2Regressor(learners=["linear", forest]).fit(X, Y)
    assert both.selection_.learners["ExtraTreesRegressor"] > 0.5
    before, after = (m.predict_distribution(NEW).crps(SEEN).mean() for m in (alone, both))
    assert after < 0.9 * before
    assert coverage(both, NEW, SEEN) == pytest.approx(0.9, abs=0.04)
    both.save(path := tmp_path / "both.p2")
    loaded = PAC2Regressor.load(path, estimators=both.estimators_)
    for again in (loaded, copy.deepcopy(both), clone(both).fit(X, Y)):
        assert again.predict(NEW) == pytest.approx(both.predict(NEW))
    other = clone(forest).fit(np.eye(both.estimators_[0].n_features_in_)[:2], [0, 1])
    for wrong in ([], [other]):
        with pytest.raises(p2.InputError, match="pass the fitted model's estimators_"):
            PAC2Regressor.load(path, estimators=wrong)


def test_a_classifier_is_a_member_although_folds_lack_a_class():
    labels = np.where(X.index == 0, "rare", np.where(X.a * X.b > 0, "same", "other"))
    fitted = PAC2Classifier(learners=[RandomForestClassifier(15)]).fit(X, labels)
    assert fitted.score(NEW, np.where(NEW.a * NEW.b > 0, "same", "other")) > 0.9


@dataclass(frozen=True, eq=False)
class Wrapped(p2.Member):
    forest: RandomForestRegressor

    def predict(self, features):
        mean = self.forest.predict(features.dense)[:, None]
        return np.stack([mean, 0 * mean - 1])


@dataclass(frozen=True)
class Wrapping(p2.TableLearner):
    def train(self, problem):
        x, y = problem.features.dense, problem.y[:, 0]
        each = (RandomForestRegressor(3).fit(x, y, fold.weights) for fold in problem.folds)
        return (problem.candidate("forest", [[Wrapped(forest)] for forest in each]),)


def test_your_own_member_may_hold_an_estimator(tmp_path):
    fitted = PAC2Regressor(learners=[Wrapping()], likelihood="normal").fit(X, Y)
    fitted.save(path := tmp_path / "own.p2")
    loaded = PAC2Regressor.load(path, estimators=fitted.estimators_)
    for again in (loaded, copy.deepcopy(fitted), pickle.loads(pickle.dumps(fitted))):
        assert again.predict(NEW) == pytest.approx(fitted.predict(NEW))
