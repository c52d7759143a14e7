"""A distilled network reproduces its blend, for every kind of target."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pacsquared as p2
from pacsquared._storage import read_model
from pacsquared.cli import run
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

pytestmark = pytest.mark.usefixtures("quick_compilation")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 2)), columns=["a", "b"])
LATENT = X["a"].to_numpy() + 0.5 * RNG.normal(size=400)
SMALL = {"hidden": (16,), "steps": 600}


@pytest.mark.parametrize(
    ("options", "y", "censoring"),
    [
        ({}, np.maximum(LATENT, 0), {}),
        ({}, np.minimum(np.exp(LATENT), 2), {"event": np.exp(LATENT) < 2}),
        ({"likelihood": "poisson"}, RNG.poisson(np.exp(X["a"] / 2)), {}),
        ({}, np.column_stack([LATENT, 100 * (X["b"] - LATENT)]), {}),
    ],
    ids=["a pile", "censored", "counts", "several"],
)
def test_numbers(options, y, censoring):
    model = PAC2Regressor(learners="gaussian-process", **options).fit(X, y, **censoring)
    small = model.distill(X, **SMALL)
    blend, student = model.predict_distribution(X), small.predict_distribution(X)
    median = blend.median()
    assert np.abs(student.cdf(median) - blend.cdf(median)).mean() < 0.04
    assert abs(small.selection_.distilled["crps"]) < 0.02
    assert model.selection_.distilled is None


def test_classes_and_the_lost_guarantee():
    model = PAC2Classifier(learners="gaussian-process", ordered=[2, 1, 0], conformal=True).fit(
        X, np.digitize(LATENT, [0, 1])
    )
    with pytest.warns(p2.DataWarning, match="no conformal guarantee"):
        small = model.distill(X, **SMALL)
    assert np.abs(small.predict_proba(X) - model.predict_proba(X)).mean() < 0.02
    assert small.predict_distribution(X).classes.tolist() == [2, 1, 0]


def test_the_command_writes_a_file_of_one_network(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(y=LATENT).to_csv("t.csv", index=False)
    assert (
        run(["fit", "t.csv", "--target", "y", "--learners", "gaussian-process", "--out", "m.p2"])
        == 0
    )
    capsys.readouterr()
    assert (
        run(
            [
                "distill",
                "m.p2",
                "t.csv",
                "--out",
                "s.p2",
                "--hidden",
                "16",
                "--steps",
                "600",
                "--json",
            ]
        )
        == 0
    )
    assert json.loads(capsys.readouterr().out)["lost"]["nll"] < 0.03

    def holds_rows(path):
        return any(a.dtype.kind == "f" and 400 in a.shape for a in read_model(path)[1].values())

    assert holds_rows("m.p2")
    assert not holds_rows("s.p2")
    full, small = (PAC2Regressor.load(path).predict(X) for path in ("m.p2", "s.p2"))
    assert_allclose(np.abs(small - full).mean(), 0, atol=0.05)
