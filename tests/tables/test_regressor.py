import copy
import pickle
import re
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pacsquared as p2
from pacsquared._engine.loop import Loop
from pacsquared._tables import lineup
from pacsquared._tables.learners.baseline import Constant
from pacsquared.sklearn import PAC2Regressor, crps_scorer, log_scorer, predict_distribution

pytestmark = pytest.mark.usefixtures("quick_compilation")


def regressor(**options):
    """With two numeric columns, these all share one compilation."""
    return PAC2Regressor(
        **{"hidden": (8,), "members": 2, "steps": 150, "learning_rate": 0.05} | options
    )


class OneNormal(p2.TableLearner):
    """A first-order learner that cannot follow two modes."""

    def train(self, problem):
        return [problem.candidate("one", [[Constant(np.zeros((2, 1)))]] * len(problem.folds))]


def draw(rows, seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    return x, 3 * x["a"].to_numpy() + rng.normal(size=rows)


X, Y = draw(300, 0)
X_NEW, Y_NEW = draw(1000, 1)


@pytest.fixture(scope="module")
def fitted():
    return regressor().fit(X, Y)


def test_it_learns_a_calibrated_distribution(fitted):
    d = fitted.predict_distribution(X_NEW)
    low, high = d.interval(0.9)
    assert -d.log_prob(Y_NEW).mean() < 1.419 + 0.15
    assert 0.85 < ((low <= Y_NEW) & (high >= Y_NEW)).mean() < 0.95
    assert_array_equal(fitted.predict(X_NEW), d.mean())


def test_auto_finds_two_modes_and_says_what_each_learner_is_worth():
    rng = np.random.default_rng(0)
    y, y_new = (rng.choice([-6, 6], len(v)) + v / 3 for v in (Y, Y_NEW))
    model = regressor(learners=["network", OneNormal()]).fit(X, y)
    selection = model.selection_
    assert selection.learners["network"] > 0.8
    assert selection.contributions["network"]["nll"] > 0.8
    assert re.search(r"network \d+% \(CRPS \+\d+\.\d% without it\)", selection.describe())
    assert log_scorer(model, X_NEW, y_new) > -2  # The best single normal scores -3.2.


def test_the_targets_units_change_nothing(fitted):
    d, moved = (m.predict_distribution(X_NEW) for m in (fitted, regressor().fit(X, 1000 * Y + 1e6)))
    assert_allclose((moved.quantile(0.1) - 1e6) / 1000, d.quantile(0.1), atol=1e-3)
    assert_allclose(moved.log_prob(1000 * Y_NEW + 1e6), d.log_prob(Y_NEW) - np.log(1000), atol=1e-2)


def test_the_seed_alone_decides_the_fit(fitted):
    np.random.seed(3)  # noqa: NPY002
    assert_array_equal(regressor().fit(X, Y[:, None]).predict(X), fitted.predict(X))
    assert not np.array_equal(regressor(random_state=1).fit(X, Y).predict(X), fitted.predict(X))


def test_a_wild_row_of_weight_zero_changes_nothing(fitted):
    x = pd.concat([X, pd.DataFrame({"a": [1e9], "b": [np.nan]})])
    model = regressor().fit(x, np.append(Y, 1e12), sample_weight=np.append(np.full(300, 7), 0))
    assert_array_equal(model.predict(X), fitted.predict(X))


def test_weights_shift_the_fit():
    high = np.arange(300) % 2
    model = regressor().fit(X, Y + 4 * high, sample_weight=1 + 8 * high)
    assert np.mean(model.predict(X_NEW) - Y_NEW) == pytest.approx(4 * 0.9, abs=0.4)


def test_wild_values_spoil_no_other_row():
    x, y = X.copy(), Y.copy()
    x.iloc[0, 0], y[1] = 1e300, 1e9
    model = regressor().fit(x, y)
    assert log_scorer(model, X_NEW, Y_NEW) > -1.9
    d = model.predict_distribution(np.array([[1e308, -1e308], [np.nan, 1e-300]]))
    assert np.isfinite([d.mean(), d.std(), *d.interval(0.9)]).all()


def test_members_cannot_spike_on_rounded_targets():
    y = np.round(X["a"] / 2)
    d = regressor(steps=400, likelihood="normal").fit(X, y).predict_distribution(X)
    assert -0.4 < d.log_prob(y).mean() <= d.log_prob(y).max() <= 1e-6


def test_noise_columns_do_not_make_it_overconfident():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2200, 20)), rng.normal(2000, 300, 2200)
    d = regressor().fit(x[:200], y[:200]).predict_distribution(x[200:])
    assert np.median(d.std()) == pytest.approx(300, rel=0.12)
    assert np.mean(np.abs(d.cdf(y[200:]) - 0.5) < 0.45) == pytest.approx(0.9, abs=0.04)


def test_columns_are_matched_by_name_and_rows_are_independent(fitted):
    expected = fitted.predict(X)
    assert_array_equal(fitted.predict(X[["b", "a"]].assign(extra="x")), expected)
    assert_array_equal(fitted.predict(pl.from_pandas(X)), expected)
    assert_array_equal(fitted.predict(X.to_numpy()[37:38]), expected[37:38])
    with pytest.raises(p2.InputError, match="no column 'b'"):
        fitted.predict(X[["a"]])


def test_the_users_validation_set_is_the_one_used(monkeypatch):
    seen, train = [], lineup.train
    monkeypatch.setattr(lineup, "train", lambda p, s: seen.extend(p.folds) or train(p, s))
    model = regressor().fit(X, Y, X_val=X_NEW[:77], y_val=Y_NEW[:77])
    assert model.selection_.rows == 77
    assert model.selection_.nll == pytest.approx(
        -log_scorer(model, X_NEW[:77], Y_NEW[:77]), abs=0.06
    )
    assert_array_equal([fold.weights for fold in seen], [[1] * 300 + [0] * 77])


def test_groups_and_times_decide_which_rows_are_held_out(monkeypatch):
    def train(problem, settings):
        raise LookupError([fold.weights == 0 for fold in problem.folds])

    monkeypatch.setattr(lineup, "train", train)
    groups = np.array(list("abcdefghijkl") * 25)
    with pytest.raises(LookupError) as by_group:
        regressor().fit(X, Y, groups=groups)
    for held in by_group.value.args[0]:
        assert held.any()
        assert not set(groups[held]) & set(groups[~held])
    with pytest.raises(LookupError) as by_time:
        regressor(time="b").fit(X, Y)
    *rolling, final = by_time.value.args[0]
    assert len(rolling) == 3
    assert not final.any()
    for held in rolling:
        assert X["b"][held].min() > X["b"][~held].max()


def test_dependent_rows_are_remembered_and_not_certified(tmp_path):
    regressor(time="b").fit(X, Y).save(tmp_path / "m.p2")
    with pytest.raises(p2.InputError, match="validated by time"):
        p2.certify(PAC2Regressor.load(tmp_path / "m.p2"), X_NEW, Y_NEW)


@pytest.mark.filterwarnings("ignore:the time budget")
def test_a_time_budget_cuts_training_short():
    model = regressor(steps=10**8, time_budget=1, learners="network").fit(X, Y)
    assert model.selection_.curves["crps"]["step"][-1] < 10**8
    assert np.isfinite(model.predict(X)).all()


def test_a_budget_too_small_to_learn_in_warns():
    with pytest.warns(UserWarning, match="time budget allowed only"):
        regressor(time_budget=1e-6, learners="network").fit(X, Y)


def test_trees_with_no_time_take_long_steps_and_still_learn():
    rng = np.random.default_rng(0)
    x, new = rng.uniform(-2, 2, size=(2, 1500, 2))
    y, truth = (np.sin(2 * each[:, 0]) * each[:, 1] for each in (x, new))
    model = PAC2Regressor(time_budget=1e-6, learners="trees").fit(x, y)
    assert model.score(new, truth) > 0.93


@pytest.mark.usefixtures("ctrl_c")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_reaches_the_caller_and_leaves_the_last_fit(fitted, monkeypatch, n_jobs):
    started, run, model = [], Loop.run, copy.copy(fitted).set_params(n_jobs=n_jobs)

    def interrupted_in_the_second_fold(loop, keep_all=False):
        started.extend([loop] * keep_all)
        if len(started) == 5 and keep_all:
            signal.raise_signal(signal.SIGINT)
        return run(loop, keep_all)

    monkeypatch.setattr(Loop, "run", interrupted_in_the_second_fold)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, -Y)
    assert len(started) < 15
    assert_array_equal(model.predict(X), fitted.predict(X))


@pytest.mark.parametrize(
    ("change", "heads", "layers", "objectives"),
    [
        ({"members": 1}, 1, 2, {"crps", "pacm"}),
        ({"hidden": ()}, 2, 1, {"crps", "pacm"}),
        ({"objective": "first-order"}, 2, 2, {"first-order"}),
        ({"objective": "pacm"}, 2, 2, {"pacm"}),
        ({"objective": p2.SecondOrder()}, 2, 2, {"SecondOrder"}),
    ],
)
def test_an_argument_changes_only_what_it_names(monkeypatch, change, heads, layers, objectives):
    seen, train = [], lineup.train
    monkeypatch.setattr(lineup, "train", lambda p, s: seen.extend(train(p, s)) or seen)
    assert regressor(**change).fit(X, Y).score(X_NEW, Y_NEW) > 0.87
    assert {each.name for each in seen} == {
        "background",
        "network",
        "trees",
        "gaussian-process",
        "linear",
    }
    networks = [each for each in seen if each.name == "network"]
    assert {each.objective for each in networks} == objectives
    members = [member for each in networks for own in each.members for member in own]
    assert [(m.heads, len(m.params["layers"])) for m in members] == [(heads, layers)] * 15
    diversity = np.abs(
        [curve["diversity"][0] for each in networks for curve in each.curves.values()]
    )
    assert (diversity.max() < 1e-4) == (heads == 1 or objectives == {"first-order"})


def test_conformal_intervals_cover_and_survive_saving(tmp_path):
    model = regressor(conformal=True).fit(X_NEW, Y_NEW)
    model.save(tmp_path / "m.p2")
    x, y = draw(4000, 2)
    low, high = PAC2Regressor.load(tmp_path / "m.p2").predict_distribution(x).interval(0.8)
    assert len(model.predict_distribution(x).conformity) == 200
    assert ((low <= y) & (y <= high)).mean() == pytest.approx(0.8, abs=0.08)
    assert not np.allclose(low, model.predict_distribution(x).quantile(0.1))


def test_it_loads_in_a_new_process(fitted, tmp_path):
    fitted.save(tmp_path / "m.p2")
    code = (
        "from pacsquared.sklearn import PAC2Regressor;"
        "print(PAC2Regressor.load('m.p2').predict([[0.5, -1.0]])[0])"
    )
    out = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True
    )
    assert float(out.stdout) == pytest.approx(fitted.predict([[0.5, -1.0]])[0], rel=1e-5)
    loaded = PAC2Regressor.load(tmp_path / "m.p2")
    assert loaded.get_params() == fitted.get_params()
    for again in (loaded, pickle.loads(pickle.dumps(fitted))):
        assert_array_equal(again.predict(X), fitted.predict(X))


def test_clone_keeps_every_argument():
    options = {
        "objective": "pacm", "adjustments": ["scale"], "likelihood": "poisson", "members": 3,
        "hidden": [5], "steps": 7, "learning_rate": 0.5, "batch_size": 9, "time_budget": 3.0,
        "conformal": True, "exposure": "e", "time": 1, "categorical": ["c"], "keep": ["k"],
        "random_state": 4, "progress": True, "checkpoint": "saved", "devices": 2,
        "learners": ["network"], "bounds": (0, None), "n_jobs": 2, "outliers": "keep",
        "conformal_by": ["c"], "base": "b", "entity": "c", "monotonic_cst": {"k": 1}, "text": ["t"],
    }  # fmt: skip
    assert clone(PAC2Regressor(**options)).get_params() == options


def test_distributions_are_reachable_through_pipelines_and_searches():
    pipeline = make_pipeline(StandardScaler(), regressor(learners="network"))
    grid = {"pac2regressor__steps": [1, 150]}
    search = GridSearchCV(pipeline, grid, scoring=log_scorer, cv=2).fit(X * 100, Y)
    assert search.best_params_ == {"pac2regressor__steps": 150}
    assert_allclose(predict_distribution(search, X * 100).mean(), search.predict(X * 100))
    importance = permutation_importance(search, X * 100, Y, scoring=crps_scorer, n_repeats=1)
    assert importance.importances_mean[0] > 1 > 5 * abs(importance.importances_mean[1])


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, np.full(300, 5.0), "is always 5"),
        ({}, Y[:10], "300 rows but y has 10"),
        ({}, np.append(Y[1:], 1e200), "row 299.*at most 1e"),
        ({}, Y * 1e-200, "smaller unit"),
        ({"likelihood": "poisson"}, Y, "row 0.*whole numbers"),
        ({"bounds": (0, None)}, Y, f"row {np.argmax(Y < 0)}.*within the bounds 0 to inf"),
        ({"bounds": (3, 1)}, Y, "lower bound must be below"),
        ({"bounds": 5}, Y, "must be a pair"),
        ({"bounds": (-99, 99), "likelihood": "student-t"}, Y, "these bounds need"),
        ({"learners": "forest"}, Y, "one of network, trees"),
        ({"n_jobs": 0}, Y, "n_jobs must be"),
        ({"objective": "crps", "likelihood": "student-t"}, Y, "needs uncensored numbers"),
        ({"objective": "best"}, Y, "one of auto"),
        ({"hidden": (4096,) * 3}, Y, "the limit is"),
    ],
)
def test_bad_input_is_refused(options, y, message):
    with pytest.raises(p2.InputError, match=message):
        regressor(**options).fit(X, y)


@pytest.mark.parametrize("likelihood", ["normal", "student-t"])
def test_an_exposure_needs_a_likelihood_that_it_can_multiply(likelihood):
    with pytest.raises(p2.InputError, match="needs a count likelihood"):
        regressor(exposure="a", likelihood=likelihood).fit(X.abs(), Y)
