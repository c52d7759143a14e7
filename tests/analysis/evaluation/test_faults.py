"""Planted faults are named, and a model that drew the outcomes itself is left in peace."""

import numpy as np
import pandas as pd
import pytest

from pacsquared import DataWarning
from pacsquared._analysis.evaluation.claims import Claim, Claims
from pacsquared._core.validation.differences import mean_and_error
from pacsquared.sklearn import PAC2Regressor

KINDS = ["number", "zeros", "count", "censored", "ordered", "class"]


def drawn(model, x, seed=0):
    return model.predict_distribution(x).sample(1, seed, joint=False)[0]


def evaluate(model, kind, x, y, **options):
    if kind != "censored":
        return model.evaluate(x, y, **options)
    followed = np.random.default_rng(5).uniform(16, 26, len(y))
    return model.evaluate(x, np.minimum(y, followed), event=y <= followed, **options)


def faulty(found):
    return {each["segment"]: each["fault"] for each in found.segments if each["fault"]}


def test_right_models_seldom_raise_an_alarm(fitted, rows):
    x = rows(300, 2)
    alarms = [
        bool(evaluate(fitted(kind), kind, x, y).faults)
        for kind in KINDS
        for y in fitted(kind).predict_distribution(x).sample(10, joint=False)
    ]
    assert np.mean(alarms) <= 0.05


@pytest.mark.parametrize("kind", KINDS)
def test_a_biased_segment_is_named_and_no_other(fitted, rows, kind):
    x = rows(800, 3)
    y = drawn(fitted(kind), x.assign(size=x["size"] + 1.2 * (x["region"] == "east")))
    found = evaluate(fitted(kind), kind, x, y)
    assert list(faulty(found)) == ["region = 'east'"]
    assert found.faults[-1].startswith(f"Where region = 'east' ({sum(x['region'] == 'east')} rows)")
    if kind not in ("ordered", "class"):
        assert found.segments[0]["fault"] == "too low"


def test_a_fault_that_needs_two_columns_is_named(fitted, rows):
    model, x = fitted("number"), rows(800, 4)
    west = x["region"] == "west"
    found = model.evaluate(x, drawn(model, x) + west * np.where(x["urban"], 1, -1))
    assert faulty(found) == {
        "region = 'west' and urban = yes": "too low",
        "region = 'west' and urban = no": "too high",
    }


def test_a_range_s_name_says_just_which_rows_it_has(fitted, rows):
    model, x = fitted("number"), rows(800, 5)
    noise = 3 * np.random.default_rng(1).normal(size=800) * (x["size"] > 0.85)
    worst = model.evaluate(x, drawn(model, x) + noise).segments[0]
    assert worst["fault"] == "too narrow"
    name = worst["segment"]
    assert name.startswith(("size >= ", "the prediction >= "))
    named = x.assign(prediction=model.predict(x)).query(name.removeprefix("the "))
    assert worst["rows"] == len(named)
    assert (named["size"] > 0.85).mean() > 0.85


def test_a_bias_of_all_rows_is_not_blamed_on_segments(fitted, rows):
    model, x = fitted("number"), rows(800, 6)
    found = model.evaluate(x, drawn(model, x) - 1.5)
    assert found.faults[0].startswith("Overall, predictions are too high")
    assert not faulty(found)


def test_a_gap_that_is_sure_but_slight_is_no_fault(fitted, rows):
    model, x = fitted("number"), rows(8000, 7)
    found = model.evaluate(x, drawn(model, x) + 0.06, by="urban")
    assert found.scores["bias"] < -4 * found.standard_errors["bias"]
    assert not found.faults


@pytest.mark.parametrize("kind", ["count", "zeros"])
def test_whole_masses_may_over_cover_but_may_not_fall_short_of_their_claim(fitted, rows, kind):
    model, x = fitted(kind), rows(1500, 8)
    found = model.evaluate(x, y := drawn(model, x), level=0.5)
    assert found.scores["coverage_50"] > 0.7
    assert found.scores["coverage_50"] == pytest.approx(found.scores["expected_coverage"], abs=0.03)
    assert not found.faults
    found = model.evaluate(x, np.where(np.arange(1500) % 7, y, y + 4), level=0.5)
    assert found.scores["coverage_50"] > 0.6
    assert any(fault.endswith("too narrow.") for fault in found.faults)
    assert any("exactly 0 is given" in fault for fault in found.faults)


def test_a_conformal_interval_is_held_to_its_level_from_below_only(fitted, rows):
    model, x = fitted("number", conformal=True), rows(500, 9)
    mean, noise = model.predict(x), np.random.default_rng(0).normal(size=500)
    found = model.evaluate(x, mean + 0.3 * noise)
    assert found.scores["expected_coverage"] == pytest.approx(0.9)
    assert not found.faults
    assert "too narrow" in model.evaluate(x, mean + 3 * noise).faults[0]


def test_copies_of_a_row_are_one_piece_of_evidence_if_they_share_a_group(fitted, rows):
    model, x = fitted("number"), rows(60, 10)
    y, copies = drawn(model, x), np.repeat(np.arange(60), 20)
    grouped = model.evaluate(x.iloc[copies], y[copies], groups=copies)
    assert model.evaluate(x.iloc[copies], y[copies]).faults
    assert not grouped.faults
    alone = model.evaluate(x, y).standard_errors
    assert grouped.standard_errors["crps"] == pytest.approx(alone["crps"])
    assert "60 groups" in grouped.notes[0]


@pytest.mark.parametrize("grouped", [False, True])
def test_every_segment_s_error_is_the_jackknife_s(grouped):
    rng = np.random.default_rng(0)
    gaps, codes, units = rng.normal(size=90), rng.integers(-1, 3, 90), rng.integers(0, 7, 90)
    weights = rng.lognormal(size=90)
    claim = Claim("total", "", np.zeros(90), gaps, np.full(90, 1e-9))
    found = Claims([claim], units if grouped else None, weights).compare(codes, 3)
    for code in range(3):
        own = codes == code
        expected = mean_and_error(gaps[own], weights[own], units[own] if grouped else None)
        assert (found.gap[code, 0], found.error[code, 0]) == pytest.approx(expected)


def test_drift_and_a_lack_of_skill_are_in_the_verdict(fitted, rows):
    model, x = fitted("number"), rows(300, 11)
    moved = x.assign(size=x["size"] + 2)
    found = model.evaluate(moved, drawn(model, x))
    assert [each["column"] for each in found.drift] == ["size"]
    assert "worse than a prediction that ignores the features" in found.verdict
    assert found.verdict.endswith("'size' has drifted from training, which may be why.")
    assert found.faults[0] == "Overall, ignoring the features would have predicted better."
    sound = model.evaluate(moved, drawn(model, moved))
    assert sound.verdict.endswith("no fault in 300 rows. 'size' has drifted from training.")


def test_errors_that_persist_show_in_weekly_totals_though_each_row_is_right(rows):
    rng = np.random.default_rng(0)
    x = rows(1500 + 22 * 42, 12).assign(
        t=pd.date_range(end="2024-06-02 20:00", periods=2424, freq="4h")
    )
    model = PAC2Regressor(learners="trees", time="t")
    model.fit(x[:1500], x["size"][:1500] + rng.normal(size=1500))
    predicted = model.predict_distribution(later := x[1500:])
    weekly = np.repeat(rng.permutation(np.linspace(-1.5, 1.5, 22)), 42)
    y = predicted.mean() + predicted.std() * (0.7 * weekly + 0.77 * rng.normal(size=924))
    found = model.evaluate(later, y)
    totals = {each["length"]: each for each in found.totals_over_time}
    week = np.arange(924) // 42
    low, high = predicted.total(by=week).interval(0.9)
    held = np.sum((low <= np.bincount(week, y)) & (np.bincount(week, y) <= high))
    assert totals["week"]["count"] == 22
    assert totals["week"]["held"] == pytest.approx(held, abs=1)
    assert held < 14
    assert found.scores["coverage_90"] == pytest.approx(0.9, abs=0.03)
    (fault,) = found.faults
    assert "range of the total over each" in fault
    assert not model.evaluate(later, predicted.sample(joint=False)[0]).faults


def test_a_heavy_tail_does_not_hide_a_biased_segment(rows):
    x, new = rows(400, 0), rows(600, 1)
    amounts = np.exp(x["size"] / 2 + 2 * np.random.default_rng(2).normal(size=400))
    model = PAC2Regressor(learners="gaussian-process").fit(x, amounts)
    y, east = drawn(model, new), new["region"] == "east"
    assert not model.evaluate(new, y).faults
    found = model.evaluate(new, y * np.where(east, 5, 1))
    assert faulty(found) == {"region = 'east'": "too low"}
    assert "exceed their predicted median" in found.faults[-1]


def test_training_rows_get_a_notice_and_no_verdict_on_width():
    x = np.random.default_rng(0).normal(size=(200, 6))
    y = np.sin(x).sum(axis=1) * x[:, 0]
    model = PAC2Regressor(learners="gaussian-process").fit(x, y)
    with pytest.warns(DataWarning, match="holds training rows"):
        found = model.evaluate(x, y)
    assert found.scores["coverage_90"] > 0.99
    assert found.verdict.startswith("About 100% of these rows were used to fit the model")
    assert not found.faults
