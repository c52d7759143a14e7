"""The checkpoints, the engine's fits and the Bayesian predictors that the releases wrote."""

import hashlib
import re
import shutil
import struct
from pathlib import Path

import pytest

import pacsquared as p2

from . import recorded
from .recorded import FILES, assert_holds, expected

pytestmark = pytest.mark.usefixtures("quick_compilation")


def marked(data, value, mark):
    """A checkpoint with one number of its history replaced, and its checksum made anew."""
    old, blank = struct.pack("<d", value), b"0" * 64
    assert data.count(old) == 1
    checksum = re.search(rb'sha256\\":\\"(\w{64})', data)[1]
    data = data.replace(old, struct.pack("<d", mark)).replace(checksum, blank)
    return data.replace(blank, hashlib.sha256(data).hexdigest().encode(), 1)


@pytest.mark.parametrize("name", recorded.names(".checkpoint"))
def test_a_checkpoint_resumes_to_the_result_of_an_unbroken_fit(name, tmp_path):
    """A fit that started afresh would end the same, but its history would lack the mark."""
    known, saved, case = expected(name), FILES / f"{name}.checkpoint", Path(name).name
    history, in_folder = known["history"], saved.is_dir()
    (saved,) = saved.iterdir() if in_folder else [saved]
    (tmp_path / saved.name).write_bytes(marked(saved.read_bytes(), history["fit"][0], 99.0))
    history["loss"][0] += 99.0 - history["fit"][0]
    history["fit"][0] = 99.0
    fitted = recorded.engine_fit(case, tmp_path if in_folder else tmp_path / saved.name)
    # Rounding differs among processors, and twenty steps of training compound it.
    tolerance = {"rtol": 2e-4, "atol": 2e-5}
    assert_holds(recorded.engine_results(case, fitted), known, tolerance=tolerance)


def test_a_tables_checkpoints_do_not_hinder_a_fit_and_are_left_whole(tmp_path):
    name, saved = "format-2/table", FILES / "format-2/table-checkpoints"
    folder, rows = shutil.copytree(saved, tmp_path / "saved"), recorded.table(name)
    estimator = recorded.checkpointed_table_fit(name, folder)
    assert estimator.score(rows[["a", "b"]], rows["real"]) > 0.5
    for path in saved.iterdir():
        assert (folder / path.name).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("name", recorded.names(".fit"))
def test_a_saved_fit_scores_as_it_did_and_when_saved_again(name, tmp_path):
    case = Path(name).name
    for path in (FILES / f"{name}.fit", tmp_path / "again"):
        fitted = p2.Fitted.load(path, recorded.engine_problem(case)[0])
        assert_holds(recorded.engine_results(case, fitted), expected(name))
        fitted.save(tmp_path / "again")


@pytest.mark.parametrize("name", recorded.names(".predictor"))
def test_a_saved_predictor_scores_as_it_did_and_when_saved_again(name, tmp_path):
    library, model, new = recorded.bayesian_problem(name)
    for path in (FILES / f"{name}.predictor", tmp_path / "again"):
        predictor = library.Predictor.load(path, model)
        assert_holds(recorded.bayesian_results(predictor, new), expected(name))
        predictor.save(tmp_path / "again")
