"""Records in and JSON out: from threads, behind a web service, and without JAX installed."""

import json
import runpy
import subprocess
import sys
import threading
import tomllib
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from werkzeug.serving import make_server

import pacsquared as p2
from pacsquared._reading.table import as_table
from pacsquared._tables.blockwise import blockwise
from pacsquared._tables.saving import load_model
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

ROOT = Path(__file__).parents[1]
FILES = ROOT / "tests/release/files/format-2"
pytestmark = pytest.mark.filterwarnings("ignore::pacsquared.DataWarning")


@pytest.fixture(scope="module")
def rows():
    frame = pd.read_csv(FILES / "new.csv")
    frame.loc[1, "a"], frame.loc[2, "colour"], frame.loc[3, "b"] = np.nan, "unheard of", 1e3
    return frame


@pytest.fixture(scope="module")
def records(rows):
    return json.loads(rows.to_json(orient="records", double_precision=15))


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (PAC2Regressor, "default-blend"),
        (PAC2Regressor, "regressor"),
        (PAC2Regressor, "hurdle-gamma"),
        (PAC2Regressor, "several-targets"),
        (PAC2Classifier, "default-classes"),
        (PAC2Classifier, "two-classes-trees"),
    ],
)
def test_threads_answer_each_record_as_a_frame_does_its_row(kind, name, rows, records):
    expected = kind.load(FILES / f"{name}.p2").predict_distribution(rows).to_frame()
    model = kind.load(FILES / f"{name}.p2")

    def answer(record):
        return json.dumps(model.predict_distribution(record).to_json()[0], allow_nan=False)

    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(answer, records * 3))
    assert texts == texts[: len(rows)] * 3
    found = pd.DataFrame(map(json.loads, texts[: len(rows)]))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-9)


@pytest.mark.parametrize(
    "name", ["regressor", "hurdle-gamma", "several-targets", "default-classes"]
)
def test_rows_in_blocks_are_predicted_as_all_at_once(name, rows):
    model = load_model(FILES / f"{name}.p2")
    features = model.features(as_table(rows))
    assert 0 < features.unfamiliar.sum() < len(rows)
    whole, pieced = (blockwise(model._predict, features, size) for size in (len(rows), 3))
    assert pieced.to_json() == whole.to_json()
    y = whole.sample(5)
    np.testing.assert_array_equal(pieced.sample(5), y)
    np.testing.assert_array_equal(pieced.member_log_probs(y[0]), whole.member_log_probs(y[0]))


def test_a_record_builds_no_frame(records, monkeypatch):
    model = PAC2Regressor.load(FILES / "regressor.p2")
    expected = model.predict(records[0])
    for name in ("DataFrame", "Series"):
        monkeypatch.setattr(getattr(pd, name), "__init__", None)
    assert model.predict_distribution(records[0]).to_json()[0]["mean"] == expected


def test_json_has_no_infinity_and_no_labels_of_other_types():
    unbounded = p2.Distribution(stats.norm([[1.0]]), conformity=np.array([0.3]))
    assert unbounded.to_json() == [
        {"mean": 1, "sd": 1, "median": pytest.approx(1), "lower_90": None, "upper_90": None}
    ]
    days = np.array(["2024-01-01", "2024-01-02"], "M8[D]")
    (answer,) = p2.ClassDistribution(np.array([[[0.0, 1.0]]]), classes=days).to_json()
    assert answer["predicted"] == "2024-01-02"


@pytest.fixture(scope="module")
def post():
    app = runpy.run_path(ROOT / "examples/service.py")["create_app"](FILES / "default-blend.p2")
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send(body):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        address, headers = f"http://127.0.0.1:{server.port}", {"Content-Type": "application/json"}
        try:
            reply = direct.open(urllib.request.Request(f"{address}/predict", data, headers))
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return reply.status, json.load(reply)

    yield send
    server.shutdown()


def test_the_service_answers_requests_side_by_side(post, records):
    model = PAC2Regressor.load(FILES / "default-blend.p2")
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(post, records))
    assert replies == [(200, model.predict_distribution(each).to_json()[0]) for each in records]
    assert post(records) == (200, model.predict_distribution(records).to_json())


def test_the_service_says_what_is_wrong_with_a_request(post, records):
    for body, status, words in [
        (records[0] | {"a": "tall"}, 422, "'tall'"),
        (records[0] | {"a": [1, 2]}, 422, "'a' holds lists"),
        (records[0] | {"a": {"b": 1}}, 422, "'a' holds a dict"),
        ({"a": 1, "b": 2}, 422, "no column 'colour'"),
        ({}, 422, "X"),
        ([], 422, "X"),
        ("a.csv", 400, "JSON object"),
        (b"{", 400, ""),
    ]:
        found, reply = post(body)
        assert (found, words in reply["error"]) == (status, True), reply


def test_the_serving_install_predicts_and_says_why_it_cannot_fit(tmp_path):
    whole, serving = (
        set(tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"])
        for folder in (ROOT, ROOT / "serving")
    )
    absent = {each.partition(">")[0] for each in whole - serving} - {"joblib"}
    assert serving < whole
    assert absent == {"jax", "optax", "lightgbm", "matplotlib"}
    model, data = str(FILES / "default-blend.p2"), str(FILES / "new.csv")
    script = f"""
import sys
class Absent:
    def find_spec(name, *_):
        if name in {absent}:
            raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)
sys.meta_path.insert(0, Absent)
import pandas
from pacsquared.cli import run
from pacsquared.sklearn import PAC2Regressor
PAC2Regressor.load({model!r}).predict_distribution(pandas.read_csv({data!r})).total().to_json()
for command in ("predict", "evaluate"):
    assert run([command, {model!r}, {data!r}]) == 0
assert run(["inspect", {model!r}]) == 0
assert run(["fit", "{ROOT}/examples/penguins.csv", "--target", "sex", "--out", "m.p2"]) == 1
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr.decode()
    assert b"install pacsquared itself" in done.stderr.splitlines()[-1]
