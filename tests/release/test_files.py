"""Model files, pickles and checkpoints that the release wrote open whole."""

import hashlib
import json
import pickle
import re
import struct

import joblib
import pytest
from sklearn.base import clone

import pacsquared as p2
import pacsquared.sklearn

from . import recorded
from .recorded import FILES, NEW, TRAIN, assert_holds, expected

pytestmark = [
    pytest.mark.usefixtures("quick_compilation"),
    pytest.mark.filterwarnings("error::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore:.*not seen in training:pacsquared.DataWarning"),
]

MODELS = sorted(path.stem for path in FILES.glob("*.p2"))
# Between them these have every part of a file, and none is slow to score.
VARIED = [
    "regressor",
    "classifier",
    "command-by-time",
    "command-text-labels",
    "poisson-point-exposure",
    "several-targets-conformal",
]


def load(name, path=None):
    kind = getattr(pacsquared.sklearn, expected(name)["estimator"])
    return kind.load(path or FILES / f"{name}.p2")


def assert_is_as_recorded(estimator, name, attributes="attributes"):
    known = expected(name)
    assert_holds(recorded.attributes(estimator), known[attributes])
    found = recorded.predictions(estimator, known["columns"], known["target"])
    assert_holds(found, known["predictions"])


def test_the_files_cover_every_posterior_likelihood_and_objective():
    assert len(MODELS) == 16
    settings = [expected(name)["attributes"]["params"] for name in MODELS]
    for argument, count in {"posterior": 5, "likelihood": 8, "objective": 5}.items():
        assert len({each[argument] for each in settings if argument in each}) == count


@pytest.mark.parametrize("name", MODELS)
def test_a_model_file_predicts_as_it_did(name):
    assert_is_as_recorded(load(name), name)


@pytest.mark.parametrize("name", [*VARIED, "two-layers-unnamed"])
def test_a_model_file_loses_nothing_when_saved_again(name, tmp_path):
    load(name).save(tmp_path / "again.p2")
    assert_is_as_recorded(load(name, tmp_path / "again.p2"), name)


@pytest.mark.parametrize("name", VARIED)
def test_the_commands_print_what_they_did(name):
    assert_holds(recorded.printed(FILES / f"{name}.p2"), expected(name)["printed"])


@pytest.mark.parametrize("name", ["regressor", "classifier"])
def test_a_model_file_is_certified_as_it_was_and_knows_its_training_rows(name):
    found = json.loads(recorded.output("certify", FILES / f"{name}.p2", NEW, "--json"))
    assert_holds(found, expected("certificates")[name])
    with pytest.raises(p2.InputError, match="rows"):
        p2.certify(FILES / f"{name}.p2", TRAIN)


def test_a_model_file_knows_that_its_rows_were_in_time():
    with pytest.raises(p2.InputError, match="time"):
        p2.certify(FILES / "command-by-time.p2", NEW)


@pytest.mark.parametrize("form", ["pickle", "joblib"])
@pytest.mark.parametrize("name", ["regressor", "classifier"])
def test_a_pickled_estimator_is_whole(name, form, tmp_path):
    path, known = FILES / f"{name}.{form}", expected(name)
    estimator = joblib.load(path) if form == "joblib" else pickle.loads(path.read_bytes())
    assert type(estimator) is getattr(pacsquared.sklearn, known["estimator"])
    assert_is_as_recorded(estimator, name, "pickled")
    assert set(estimator.get_params()) == set(type(estimator)().get_params())
    assert re.match(rf"{known['estimator']}\(.*hidden=\(4,\)", repr(estimator), re.DOTALL)
    assert f"{known['pickled']['selection']['nll']:.3f}" in estimator.selection_.describe()

    fresh = clone(estimator)
    assert fresh.get_params() == estimator.get_params()
    assert not hasattr(fresh, "selection_")

    assert_is_as_recorded(pickle.loads(pickle.dumps(estimator)), name, "pickled")
    estimator.save(tmp_path / "saved.p2")
    assert_is_as_recorded(load(name, tmp_path / "saved.p2"), name)
    with pytest.raises(p2.InputError, match="rows"):
        p2.certify(estimator, TRAIN)


def marked(data, value, mark):
    """A checkpoint with one number of its history replaced, and its checksum made anew."""
    old, blank = struct.pack("<d", value), b"0" * 64
    assert data.count(old) == 1
    checksum = re.search(rb'sha256\\":\\"(\w{64})', data)[1]
    data = data.replace(old, struct.pack("<d", mark)).replace(checksum, blank)
    return data.replace(blank, hashlib.sha256(data).hexdigest().encode(), 1)


@pytest.mark.parametrize("name", ["network", "own-model"])
def test_a_checkpoint_resumes_to_the_result_of_an_unbroken_fit(name, tmp_path):
    """A fit that started afresh would end the same, but its history would lack the mark."""
    known, path = expected(name), tmp_path / "fit.checkpoint"
    history = known["history"]
    path.write_bytes(marked((FILES / f"{name}.checkpoint").read_bytes(), history["fit"][0], 99.0))
    history["loss"][0] += 99.0 - history["fit"][0]
    history["fit"][0] = 99.0
    # Rounding differs among processors, and twenty steps of training compound it.
    assert_holds(recorded.engine_fit(name, path), known, tolerance={"rtol": 2e-4, "atol": 2e-5})
