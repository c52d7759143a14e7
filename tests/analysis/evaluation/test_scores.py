"""Each score is what its name says, in Python and at the command line."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pacsquared as p2
from pacsquared._analysis.evaluation.scores import calibration_error
from pacsquared._core.distributions.survival import concordance, outcome_ends
from pacsquared.cli import run
from pacsquared.sklearn import PAC2Regressor, crps_scorer, log_scorer


@pytest.fixture
def new(fitted, rows):
    def outcomes(kind):
        x = rows(240, 20)
        predicted = fitted(kind).predict_distribution(x)
        return fitted(kind), x, predicted, predicted.sample(joint=False)[0]

    return outcomes


@pytest.mark.parametrize("kind", ["number", "zeros"])
def test_skill_is_over_the_training_targets_themselves(new, training, kind):
    model, x, predicted, y = new(kind)
    seen = training[1][kind]
    baseline = np.abs(y[:, None] - seen).mean() - np.abs(seen[:, None] - seen).mean() / 2
    scores = model.evaluate(x, y).scores
    # The model keeps no row's own target, only means of five neighbours.
    assert scores["skill"] == pytest.approx(1 - predicted.crps(y).mean() / baseline, abs=5e-4)
    assert scores["bias"] == pytest.approx(predicted.mean().sum() / y.sum() - 1)


def test_an_exposure_is_no_skill(rows):
    x, rng = rows(900, 21), np.random.default_rng(0)
    x["years"] = np.exp(rng.normal(size=900))
    y = rng.poisson(3 * x["years"])
    model = PAC2Regressor(learners="trees", likelihood="poisson", exposure="years")
    found = model.fit(x[:300], y[:300]).evaluate(x[300:], y[300:])
    assert found.scores["skill"] == pytest.approx(0, abs=0.04)


def test_segments_have_their_own_scores_and_errors(new):
    model, x, predicted, y = new("number")
    found = model.evaluate(x, y, by=["region", 2], level=0.8)
    frame, north = found.to_frame(), (x["region"] == "north").to_numpy()
    regions = [f"region = '{name}'" for name in ("east", "north", "south", "west")]
    assert list(frame.index) == ["all", *regions, "urban = no", "urban = yes"]
    own, crps = frame.loc["region = 'north'"], predicted.crps(y)[north]
    low, high = predicted[north].interval(0.8)
    assert (own["rows"], own["crps"]) == (north.sum(), pytest.approx(crps.mean()))
    assert own["crps_se"] == pytest.approx(stats.sem(crps))
    assert own["coverage_80"] == np.mean((low <= y[north]) & (y[north] <= high))
    assert "coverage_90" in found.scores
    for by in (x["region"], x["region"].rename("area"), x["region"].to_numpy()):
        again = model.evaluate(x, y, by=by).to_frame()
        assert list(again["crps"]) == list(frame["crps"][:5])


def test_dates_gaps_and_piles_make_readable_segments(new):
    model, x, _, y = new("number")

    def segments(**column):
        found = model.evaluate(x.assign(**column), y, by=list(column))
        return {each["segment"]: each["rows"] for each in found.segments}

    days = segments(day=pd.date_range("2024-01-01", periods=240))
    assert days["day < 2024-02-18"] == 48
    assert segments(debt=np.r_[[np.nan] * 10, [0] * 210, 1:21]) == {
        "debt < 1": 210,
        "debt >= 1": 20,
        "debt is missing": 10,
    }
    assert segments(name=[f"n{i}" for i in range(240)])["name is any other"] == 190


def test_ordered_classes_are_scored_by_their_ranks(new, training):
    model, x, predicted, y = new("ordered")
    reached = np.column_stack([y == "poor", y != "good"])
    seen = training[1]["ordered"]
    own = np.sum((predicted.probabilities().cumsum(1)[:, :2] - reached) ** 2, 1).mean()
    plain = np.sum(([np.mean(seen == "poor"), np.mean(seen != "good")] - 1.0 * reached) ** 2, 1)
    scores = model.evaluate(x, y).scores
    assert scores["rps"] == pytest.approx(own)
    assert scores["skill"] == pytest.approx(1 - own / plain.mean(), abs=0.003)
    assert scores["accuracy"] == model.score(x, y)


def test_calibration_error_weighs_each_bin_by_its_rows():
    confidence, correct = np.array([0.55, 0.95, 0.95, 1.0]), np.array([1, 1, 0, 1])
    assert calibration_error(confidence, correct, np.ones(4)) == pytest.approx((0.45 + 0.9) / 4)


def test_censored_times_are_scored_as_censored_everywhere(new):
    model, x, predicted, y = new("censored")
    times, seen = np.minimum(y, 21), y < 21
    structured, upper = np.rec.fromarrays([seen, times]), np.where(seen, times, np.inf)
    scores = model.evaluate(x, structured).scores
    assert model.evaluate(x, times, event=seen).scores == scores
    # An interval includes its lower end, and a time that was outlived does not.
    assert model.evaluate(x, times, y_upper=upper).scores == pytest.approx(scores, rel=1e-10)
    log_score = np.where(seen, predicted.log_prob(times), np.log(predicted.sf(times))).mean()
    assert -scores["nll"] == pytest.approx(log_score) == log_scorer(model, x, structured)
    harrell = concordance(predicted.mean(), *outcome_ends(structured))
    assert scores["concordance"] == harrell == model.score(x, structured)
    assert scores["predicted"] == pytest.approx(-np.log(predicted.sf(times)).mean())
    assert scores["skill"] > 0.4
    assert not {"crps", "rmse"} & set(scores)
    with pytest.raises(p2.InputError, match="use log_scorer"):
        crps_scorer(model, x, structured)
    with pytest.raises(p2.InputError, match="event="):
        model.evaluate(x, times)
    with pytest.warns(p2.DataWarning, match="takes every y as seen"):
        model.score(x, times)


def test_between_two_ends_skill_is_the_share_of_the_width_that_is_saved(new):
    model, x, predicted, y = new("censored")
    found = model.evaluate(x, np.floor(y), y_upper=np.floor(y) + 1)
    assert found.scores["skill"] == pytest.approx(1 - predicted.std().mean() / y.std(), abs=0.06)
    assert "integrated_brier" not in found.scores
    assert not found.faults


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 90}, "between 0 and 1"),
        ({"by": "regoin"}, "did you mean 'region'"),
        ({"by": pd.Series(np.arange(240), name="y")}, "known beforehand"),
        ({"by": np.arange(5)}, "240 rows but by has 5"),
        ({"groups": np.ones((240, 2))}, "one value for each row"),
        ({"event": np.arange(240)}, "yes or no"),
    ],
)
def test_bad_arguments_are_explained(new, options, message):
    model, x, _, y = new("number")
    with pytest.raises(p2.InputError, match=message):
        model.evaluate(x, y, **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["zeros", "class"])
def test_one_row_gets_scores_but_no_all_clear(new, kind):
    model, x, _, y = new(kind)
    found = model.evaluate(x[:1], y[:1])
    assert "cannot be told from chance in 1 row" in str(found)
    assert json.loads(json.dumps(found.to_json(), allow_nan=False))["nll_se"] is None


def test_the_command_says_what_python_does_and_its_page_keeps_text_as_text(new, tmp_path, capsys):
    model, x, _, y = new("censored")
    awkward, east = '<b>"$x$\x1b', x["region"] == "east"
    x["shop"], x["pair"] = np.where(east, awkward, "plain"), np.arange(240) // 2
    x["y"], x["died"] = np.minimum(y + 2 * east, 22), y + 2 * east < 22
    model.save(path := tmp_path / "model.p2")
    x.to_csv(data := tmp_path / "new.csv", index=False)
    line = ["evaluate", str(path), str(data), "--by", "shop", "--level", "0.8"]
    line += ["--event", "died", "--group", "pair"]
    found = model.evaluate(x, x["y"], by="shop", level=0.8, event=x["died"], groups=x["pair"])
    page = tmp_path / "page.html"
    assert run([*line, "--json", "--report", str(page)]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed.keys() == found.to_json().keys()
    assert printed["segments"] == list(map(pytest.approx, found.segments))
    assert {name: printed[name] for name in found.scores} == pytest.approx(found.scores)
    assert printed["faults"] == list(found.faults)
    assert run(line) == 0
    assert capsys.readouterr().out == f"{found}\n"
    text = page.read_text(encoding="utf-8")
    assert not re.search("<b>|\x1b", text + repr(found).replace("<b>", ""))
    assert f"Where shop = {awkward!r}" in html.unescape(text)
    assert "Kaplan-Meier</text>" in text
