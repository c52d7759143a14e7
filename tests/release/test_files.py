"""Model files and pickles that the releases wrote open whole."""

import json
import pickle
import re
import subprocess
import sys
import warnings
from pathlib import Path

import joblib
import numpy as np
import pytest
from safetensors import safe_open
from sklearn.base import clone

import pacsquared as p2
import pacsquared.sklearn

from . import recorded, users  # noqa: F401 (files name the user's classes)
from .recorded import FILES, assert_holds, beside, expected, table

pytestmark = [
    pytest.mark.filterwarnings("error::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore::pacsquared.DataWarning"),
]

MODELS = recorded.names(".p2")
PROFILED = [name for name in MODELS if "unfamiliar" in expected(name)]
CERTIFIED = [name for name in MODELS if Path(name).name in ("regressor", "classifier")]
# Between them these have every kind of column and of output.
VARIED = [
    *CERTIFIED,
    *(name for name in MODELS if "command" in name),
    "format-1/poisson-point-exposure",
    "format-1/several-targets-conformal",
    "format-2/censored",
    "format-2/default-blend",
    "format-2/negative-binomial",
    "format-2/several-targets",
    "format-2/trend-in-hours",
]
either_form = pytest.mark.parametrize("form", ["pickle", "joblib"])


def load(name, path=None):
    kind = getattr(pacsquared.sklearn, expected(name)["estimator"])
    return kind.load(path or FILES / f"{name}.p2")


def unpickle(name, form):
    path = FILES / f"{name}.{form}"
    return joblib.load(path) if form == "joblib" else pickle.loads(path.read_bytes())


def tolerance(name):
    """A Gaussian process sums in float32, and the release's own figures move by up to 3e-4 from
    one processor to another."""
    learners = expected(name)["attributes"]["selection"].get("learners", {})
    has_process = learners.get("gaussian-process") and "distilled" not in name
    return {"rtol": 1e-3, "atol": 2e-4} if has_process else recorded.FLOAT32


def assert_is_as_recorded(estimator, name, attributes="attributes"):
    known = expected(name)
    if "classes_" in known[attributes]:  # Ordered classes are now sorted, as the changelog says.
        order = np.argsort(known[attributes]["classes_"])
        known[attributes]["classes_"] = np.take(known[attributes]["classes_"], order)
        chances = known["predictions"]["predict_proba"]
        known["predictions"]["predict_proba"] = np.take(chances, order, axis=1)
    if attributes == "attributes" and "params" in known[attributes]:
        known[attributes]["params"]["progress"] = None  # No file holds it, and its default is new.
    assert_holds(recorded.attributes(estimator), known[attributes])
    found = recorded.predictions(estimator, table(name), known["columns"], known["target"])
    assert_holds(found, known["predictions"], tolerance=tolerance(name))


def test_format_1_is_held_with_every_posterior_likelihood_and_objective():
    settings = [expected(name)["attributes"]["params"] for name in MODELS if "format-1" in name]
    for argument, count in {"posterior": 5, "likelihood": 8, "objective": 5}.items():
        assert len({each[argument] for each in settings if argument in each}) == count


def test_format_2_is_held_with_every_class():
    classes = """
        Alignment Bernoulli Blend Boosted Categorical Constant Copula CumulativeLogits Encoder
        Forest Gamma GatedMember HurdleGamma Kernel Levels Link LogNormal NegativeBinomial
        NetworkMember Normal Numbers Poisson Process Profile Readout Response Scaling Scored
        Selection StudentT Support Thresholded ZeroInflated
        release.users.LeastSquares release.users.LogisticNoise release.users.Plane
    """
    found = set()
    for path in FILES.glob("format-2/*.p2"):
        with safe_open(path, "numpy") as file:
            found |= set(re.findall(r'"class":"([\w.]+)"', file.metadata()["pacsquared"]))
    assert found == set(classes.split())


def test_every_format_but_the_current_one_is_held(tmp_path):
    load(MODELS[0]).save(tmp_path / "now.p2")
    with safe_open(tmp_path / "now.p2", "numpy") as file:
        current = json.loads(file.metadata()["pacsquared"])["format"]
    assert {f"format-{n}" for n in range(1, current)} <= {Path(n).parent.name for n in MODELS}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_file_predicts_as_it_did_and_when_saved_and_pickled_again(name, tmp_path):
    estimator = load(name)
    assert_is_as_recorded(estimator, name)
    estimator.save(tmp_path / "again.p2")
    assert_is_as_recorded(pickle.loads(pickle.dumps(load(name, tmp_path / "again.p2"))), name)


def test_a_new_process_opens_every_file_without_jax():
    """Here the other tests have imported everything already, which could hide a missing import."""
    calls = [
        f"{expected(name)['estimator']}.load({str(FILES / f'{name}.p2')!r})"
        for name in MODELS
        if "/own-" not in name
    ]
    script = ["import sys", "from pacsquared.sklearn import *", *calls]
    script.append("assert 'jax' not in sys.modules")
    assert not subprocess.run([sys.executable, "-"], input="\n".join(script), text=True).returncode


@pytest.mark.parametrize("name", PROFILED)
def test_unfamiliar_rows_are_still_wider(name):
    """How much wider is free to change, so this is asked only where the release was clear."""
    known = expected(name)
    found = recorded.widths(load(name), table(name), known["columns"])
    for way, (before, after) in known["unfamiliar"].items():
        familiar, unfamiliar = found[way]
        assert_holds(familiar, before, way, tolerance(name))
        assert np.isfinite(unfamiliar).all(), way
        if np.mean(after) > 1.25 * np.mean(before):
            assert np.mean(unfamiliar) > 1.02 * np.mean(familiar), way


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", ["lognormal", "lognormal-object", "gamma-object", "hurdle-gamma"])
def test_an_amount_far_beyond_the_range_does_not_explode(kind):
    name = f"format-2/{kind}"
    far = table(name)[expected(name)["columns"]].assign(a=1e4)
    predicted = load(name).predict_distribution(far)
    assert np.all(predicted.mean() < 1e6)
    assert np.isfinite(predicted.std()).all()


def test_a_model_file_knows_its_training_rows_and_its_doubt():
    name = "format-2/default-blend"
    estimator, rows = load(name), table(name)[expected(name)["columns"]]
    assert estimator.novelty(rows).max() < estimator.novelty(rows.assign(a=15.0)).min()
    explained = estimator.explain(rows[:2])
    assert_holds(explained.values.sum(axis=1) + explained.base, estimator.predict(rows[:2]))
    many = estimator.predict_distribution(rows.iloc[[0] * 200])
    joint, apart = (many.sample(400, joint=each).sum(axis=1).std() for each in (True, False))
    assert joint > 1.3 * apart


@pytest.mark.parametrize("name", VARIED)
def test_the_commands_print_what_they_did(name):
    assert_holds(recorded.printed(name), expected(name)["printed"], tolerance=tolerance(name))


@pytest.mark.parametrize("name", CERTIFIED)
def test_a_model_file_is_certified_as_it_was_but_not_on_its_training_rows(name):
    folder, case = name.split("/")
    known = expected(f"{folder}/certificates")[case]
    assert_holds(recorded.certified(name, known.get("edges")), known)
    assert len(recorded.certified(name).get("edges", ())) == len(known.get("edges", ()))
    for model in (FILES / f"{name}.p2", unpickle(name, "pickle")):
        with pytest.raises(p2.InputError, match="rows"):
            p2.certify(model, beside(name, "train"))


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("format-1/command-by-time", "time"),
        ("format-2/muted-trend", "time"),
        ("format-2/weighted-groups", "group"),
    ],
)
def test_a_model_file_knows_that_its_rows_depended_on_each_other(name, word):
    with pytest.raises(p2.InputError, match=word):
        p2.certify(FILES / f"{name}.p2", beside(name, "new"))


@either_form
@pytest.mark.parametrize(
    "name",
    [name for name in MODELS if "pickled" in expected(name)],
)
def test_a_pickled_estimator_is_whole(name, form, tmp_path):
    estimator, known = unpickle(name, form), expected(name)
    assert type(estimator) is getattr(pacsquared.sklearn, known["estimator"])
    assert_is_as_recorded(estimator, name, "pickled")
    assert re.match(rf"{known['estimator']}\(.*hidden=\(4,\)", repr(estimator), re.DOTALL)
    assert estimator.selection_.describe()

    fresh = clone(estimator)
    assert fresh.get_params() == estimator.get_params()
    assert not hasattr(fresh, "selection_")

    assert_is_as_recorded(pickle.loads(pickle.dumps(estimator)), name, "pickled")
    estimator.save(tmp_path / "saved.p2")
    assert_is_as_recorded(load(name, tmp_path / "saved.p2"), name)


@either_form
@pytest.mark.parametrize("name", ["format-2/unfitted", "format-2/unfitted-objects"])
def test_unfitted_estimators_keep_their_arguments(name, form):
    found = {str(i): recorded.attributes(clone(e)) for i, e in enumerate(unpickle(name, form))}
    assert_holds(found, expected(name))


def test_an_unfitted_estimator_can_be_fitted():
    name = "format-2/unfitted"
    rows, regressor = table(name, "train"), unpickle(name, "pickle")[0]
    x, y = rows[["a"]], rows["size"]
    regressor.fit(x[:100], y[:100], X_val=x[100:120], y_val=y[100:120])
    assert regressor.score(x[120:], y[120:]) > 0.3


@either_form
def test_a_pickled_pipeline_and_search_work_as_they_did(form):
    rows = table("format-2/pipeline")
    x, y = rows[["a", "b"]], rows["real"]
    # These hold scikit-learn's own estimators too, and it warns if its version is another.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Trying to unpickle estimator (Pipe|Standard|GridSearch)")
        pipeline, search = (unpickle(f"format-2/{case}", form) for case in ("pipeline", "search"))
    for own in ((pipeline, search), pickle.loads(pickle.dumps((pipeline, search)))):
        assert_holds({"predict": own[0].predict(x)}, expected("format-2/pipeline"))
        assert_holds({"score": own[1].score(x, y)}, expected("format-2/search"))
