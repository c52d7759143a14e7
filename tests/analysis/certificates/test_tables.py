"""Certificates for table models, from Python and from the command line."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from pacsquared import DataWarning, InputError, certify, combine
from pacsquared._tables.fingerprints import Sketch, row_digests
from pacsquared._tables.overlap import check_unseen
from pacsquared.cli import run
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor, log_scorer

EXAMPLES = Path(__file__).parents[3] / "examples"
TRAIN, UNSEEN = (EXAMPLES / f"penguins-{part}.csv" for part in ("train", "test"))
TINY = {"steps": 100, "objective": "pac2t", "hidden": (8,), "members": 2}
NUMBERED = {"Adelie": "2", "Chinstrap": "10", "Gentoo": "1"}  # Two ways to sort them differ.


def split(path, target):
    frame = pd.read_csv(path).dropna(subset=target).replace({target: NUMBERED})
    return frame.drop(columns=target), frame[target]


@pytest.fixture(scope="module")
def classifier():
    return PAC2Classifier(**TINY).fit(*split(TRAIN, "species"))


@pytest.fixture(scope="module")
def mass(tmp_path_factory):
    frame, path = pd.read_csv(TRAIN).dropna(subset="body_mass_g"), tmp_path_factory.mktemp("m")
    regressor = PAC2Regressor(**TINY).fit(frame.drop(columns="body_mass_g"), frame["body_mass_g"])
    regressor.save(path / "mass.p2")
    return regressor, path / "mass.p2"


def command(capsys, *arguments):
    status = run(["certify", *map(str, arguments)])
    return status, *capsys.readouterr()


def test_an_estimator_and_its_file_get_the_same_certificate(classifier, tmp_path, capsys):
    x, y = split(UNSEEN, "species")
    found = certify(classifier, x, y)
    expected = 0.99 * classifier.predict_proba(x) + 0.01 / 3
    assert found.predictor(x) == pytest.approx(expected)
    truth = expected[y.to_numpy()[:, None] == classifier.classes_]
    assert found.empirical_loss == pytest.approx(-np.log(truth).mean())
    assert found.bound < found.guessing
    assert certify(classifier, x.assign(species=y)).bound == found.bound
    assert certify({"only": classifier}, (x, y)).bound == pytest.approx(found.bound)
    classifier.save(tmp_path / "model.p2")
    x.assign(species=y).to_csv(tmp_path / "unseen.csv", index=False)
    printed = json.loads(
        command(capsys, tmp_path / "model.p2", tmp_path / "unseen.csv", "--json")[1]
    )
    for key in ("bound", "error_bound", "confidence", "rows"):
        assert printed[key] == pytest.approx(getattr(found, key))
    assert printed["assumptions"] == list(found.assumptions)


def test_a_numeric_target_is_certified_by_bins_that_the_rows_do_not_move(mass, capsys):
    regressor, path = mass
    frame = pd.read_csv(UNSEEN).dropna(subset="body_mass_g")
    found = certify(path, UNSEEN)
    edges, y = found.predictor.edges, frame["body_mass_g"].to_numpy()
    assert edges.tolist() == certify(regressor, frame[:9], y[:9]).predictor.edges.tolist()
    assert 2700 < edges[0] < edges[-1] < 6300
    assert found.empirical_loss < found.guessing == pytest.approx(np.log(10))
    printed = json.loads(command(capsys, path, UNSEEN, "--bins", "4000", "--json")[1])
    light = 0.99 * regressor.predict_distribution(frame).cdf(4000) + 0.005
    expected = -np.log(np.where(y <= 4000, light, 1 - light)).mean()
    assert (printed["empirical_loss"], printed["edges"]) == (pytest.approx(expected), [4000])
    assert "Bin edges: " in command(capsys, path, UNSEEN)[1]


def test_the_training_rows_are_refused(classifier, mass, capsys):
    for path, share in ((TRAIN, "100%"), (EXAMPLES / "penguins.csv", r"(7\d|80)%")):
        status, out, err = command(capsys, mass[1], path)
        assert (status, out) == (1, "")
        assert re.search(f"holds training rows: about {share}", err)
    x, y = split(TRAIN, "species")
    with pytest.raises(InputError, match="holds training rows"):
        certify(classifier, x[::-2], y[::-2])
    with pytest.raises(InputError, match="holds training rows"):
        certify([classifier, classifier], x, y, method="second-order")
    with pytest.raises(InputError, match="holds training rows"):
        certify(classifier, x[:12], y[:12])
    with pytest.warns(DataWarning, match="equal training rows"):
        assert "not copies" in certify(classifier, x[:6], y[:6]).assumptions[-1]


def reordered(x):
    return x[x.columns[::-1]].add_prefix("raw ")


def restored(x):
    return x.rename(columns=lambda name: name.removeprefix("raw "))


def searched(estimator, x, y):
    fitted = make_pipeline(FrozenEstimator(estimator))
    return GridSearchCV(fitted, {}, cv=2, scoring=log_scorer, error_score="raise").fit(x, y)


def piped(estimator):
    return make_pipeline(FunctionTransformer(restored), estimator)


def test_searches_and_pipelines_are_certified_and_refused_as_their_estimator_is(classifier, mass):
    for estimator, target in ((classifier, "species"), (mass[0], "body_mass_g")):
        (x, y), (new_x, new_y) = split(TRAIN, target), split(UNSEEN, target)
        direct = certify(estimator, new_x, new_y)
        for wrapped, shaped in (
            (searched(estimator, x, y), restored),
            (piped(estimator), reordered),
            (searched(piped(estimator), reordered(x), y), reordered),
            (estimator.predict_distribution, restored),
        ):
            with pytest.raises(InputError, match="holds training rows"):
                certify(wrapped, shaped(x), y)
            found = certify(wrapped, shaped(new_x), new_y)
            assert found.bound == direct.bound
            assert found.predictor(shaped(new_x)) == pytest.approx(direct.predictor(new_x))


def test_a_table_model_inside_another_classifier_knows_its_rows(classifier):
    seen, unseen = split(TRAIN, "species"), split(UNSEEN, "species")
    calibrated = CalibratedClassifierCV(FrozenEstimator(classifier)).fit(*unseen)
    for outer in (calibrated, combine([classifier, classifier], *unseen)):
        with pytest.raises(InputError, match="holds training rows"):
            certify(outer, *seen)


def digests(values):
    return row_digests([values.astype(float)], np.zeros((len(values), 1)))


@pytest.mark.parametrize(
    ("kinds", "trained", "unseen"),
    [(6, 500, 200), (300, 5000, 40), (1000, 800, 800), (9000, 40_000, 9000)],
)
def test_new_rows_that_repeat_old_ones_are_not_refused(kinds, trained, unseen):
    rng = np.random.default_rng(kinds)
    for _ in range(5):
        old, new = (digests(rng.integers(0, kinds, rows)) for rows in (trained, unseen))
        with pytest.warns(DataWarning):
            assert check_unseen((Sketch.of(old),), new, "new.csv")


@pytest.mark.parametrize(("kinds", "rows"), [(1000, 800), (10**7, 100_000)])
def test_a_training_file_is_refused_despite_repeats_or_size(kinds, rows):
    old = digests(np.random.default_rng(0).integers(0, kinds, rows))
    with pytest.raises(InputError, match="about 100%"):
        check_unseen((Sketch.of(old),), old, "old.csv")
    with warnings.catch_warnings(action="error"):
        assert check_unseen((Sketch.of(old),), digests(-1 - np.arange(rows)), "new.csv") == ()


def test_default_bins_are_the_deciles_of_the_training_targets(mass):
    edges = certify(mass[1], UNSEEN).predictor.edges
    below = (split(TRAIN, "body_mass_g")[1].to_numpy()[:, None] <= edges).mean(axis=0)
    assert below == pytest.approx(np.arange(1, 10) / 10, abs=0.03)
