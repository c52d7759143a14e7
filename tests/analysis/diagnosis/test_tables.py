"""Diagnoses of tables, in Python and at the command line."""

import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pacsquared as p2
from pacsquared.cli import run

ROWS = 600
X, Z, NOISE, COIN = np.random.default_rng(0).normal(size=(4, ROWS))
AWKWARD = "<script>$x_1$ & 価格"
ROOT = Path(__file__).parents[3]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, text):
        self.texts.append(text)


def test_a_right_likelihood_raises_no_alarm_and_each_row_keeps_its_own_prediction():
    scale = np.exp(0.4 * Z)
    y = np.sin(2 * X) + scale * NOISE
    with pytest.warns(p2.DataWarning, match="left out 1 row"):
        found = p2.diagnose({"x": X, "z": Z}, np.append(np.nan, y[1:]), steps=200)
    assert not found.misspecified
    assert found.rows.tolist() == list(range(1, ROWS))
    entropy = -stats.norm.logpdf(scale * NOISE, 0, scale).mean()
    assert entropy < found.first_order.nll < entropy + 0.1
    first, second = (each.log_prob(y[found.rows]) for each in found.predictions.values())
    assert second - first == pytest.approx(found.row_gains)
    low, high = found.first_order.predicted.interval(0.9)
    inside = (low <= found.y) & (found.y <= high)
    assert found.first_order.coverage_90 == pytest.approx(inside.mean())


def test_the_command_finds_two_modes_and_writes_a_page_in_which_names_stay_text(tmp_path, capsys):
    y = X + np.where(Z > 0, 2 * np.sign(COIN) + 0.4 * NOISE, NOISE)
    data, report = tmp_path / "data.csv", tmp_path / "page.html"
    pd.DataFrame({"x": X, "<b>z": Z, AWKWARD: y}).to_csv(data, index=False)
    flags = ["--target", AWKWARD, "--steps", "200", "--json", "--report", str(report)]
    assert run(["diagnose", str(data), *flags]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["misspecified"] is True
    assert found["gain"] > 5 * found["standard_error"] > 0
    assert found["gain"] == pytest.approx(
        found["first_order"]["nll"] - found["second_order"]["nll"]
    )
    assert found["regions"][0]["feature"] == "<b>z"
    page = Page(report)
    assert {found["verdict"], AWKWARD} <= set(page.texts)
    assert page.tags.count("svg") == 5
    assert {"script", "b"}.isdisjoint(page.tags)
    assert all(link.startswith("#") for link in page.links)


def test_a_linear_model_names_the_coefficient_that_stays_spread():
    frame = pd.DataFrame({"x": X, "z": Z, "y": Z + 2 * np.sign(COIN) * X + 0.5 * NOISE})
    found = p2.diagnose(frame, "y", hidden=(), steps=200)
    assert found.misspecified
    assert found.spreads[0].parameter == "the effect of x on the mean"


def test_classes_keep_their_labels():
    labels = np.where(stats.logistic.ppf(stats.norm.cdf(NOISE)) < 2 * X, "yes", "no")
    found = p2.diagnose(X[:, None], list(labels), hidden=(), steps=100)
    assert not found.misspecified
    assert found.y.tolist() == labels.tolist()
    assert np.mean(found.second_order.predicted.mode() == np.where(X > 0, "yes", "no")) > 0.9


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("why", "no column 'why'"),
        (X[:5], "600 rows but the target has 5"),
        (pd.Series(X, name="x"), "still holds the target"),
    ],
)
def test_a_wrong_target_is_explained(target, message):
    with pytest.raises(p2.InputError, match=message):
        p2.diagnose({"x": X, "z": Z}, target)


def test_a_report_never_replaces_the_data(tmp_path, capsys):
    data = tmp_path / "data.csv"
    data.write_text("x,y\n1,2\n")
    assert run(["diagnose", str(data), "--target", "y", "--report", str(data)]) == 1
    assert "would overwrite the input" in capsys.readouterr().err
    assert data.read_text() == "x,y\n1,2\n"


@pytest.mark.parametrize(
    ("name", "target", "plot", "verdict"),
    [
        ("normal-auto", "real", "PIT histogram", "too narrow"),
        ("command-text-labels", "kind", "Reliability", "overconfident"),
    ],
)
def test_the_evaluation_page_says_when_predictions_fail(
    tmp_path, capsys, name, target, plot, verdict
):
    files = ROOT / "tests/release/files/format-1"
    frame = pd.read_csv(files / "train.csv")
    frame[target] = frame[target].sample(frac=1, random_state=0).to_numpy()
    frame.to_csv(data := tmp_path / "shuffled.csv", index=False)
    model, report = files / f"{name}.p2", tmp_path / "page.html"
    assert run(["evaluate", str(model), str(data), "--json", "--report", str(report)]) == 0
    texts = Page(report).texts
    assert {plot, "Coverage", "Learning curves"} <= set(texts)
    assert f"{json.loads(capsys.readouterr().out)['nll']:.4g}" in texts
    assert any(text.endswith(f"{verdict}.") for text in texts)
