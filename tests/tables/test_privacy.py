"""Trying to get a table's rows back from its model."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import pacsquared as p2
from pacsquared._reading.table import as_table
from pacsquared._storage import read_model
from pacsquared._tables.fingerprints import Sketch, row_digests
from pacsquared._tables.learners.process.kernel import process_inputs
from pacsquared.sklearn import PAC2Regressor

ROWS = 300
rng = np.random.default_rng(0)
STAFF = pd.DataFrame(
    {
        "age": rng.uniform(20, 65, ROWS),
        "tenure": rng.gamma(2, 3, ROWS),
        "team": ["boardroom"] * 4 + list(rng.choice(["sales", "works", "office"], ROWS - 4)),
        "email": [f"person{i % 240}@example.org" for i in range(ROWS)],
        "leave": [*map(str, rng.integers(0, 30, ROWS - 1)), "off with depression"],
    }
)
SALARY = (30_000 + 600 * STAFF["age"] + 900 * STAFF["tenure"]) * rng.lognormal(0, 0.15, ROWS)


@pytest.fixture(scope="module", params=["normal", "lognormal"])
def model(request):
    with warnings.catch_warnings(action="ignore"):
        small = {"hidden": (8,), "steps": 60, "likelihood": request.param}
        return PAC2Regressor(**small, conformal=request.param == "normal").fit(STAFF, SALARY)


@pytest.fixture(scope="module")
def contents(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("staff") / "m.p2")
    return read_model(path)


def test_no_rare_text_is_stored(model, contents):
    for text in (json.dumps(contents[0]).encode(), pickle.dumps(model)):
        assert b"sales" in text
        assert not [
            word
            for word in (b"person", b"example.org", b"depression", b"boardroom")
            if word in text
        ]


def test_no_stored_number_is_a_rows_value(contents):
    numbers = []
    json.loads(json.dumps(contents[0]), parse_float=lambda text: numbers.append(float(text)))
    stored = np.concatenate([numbers, *(each.ravel() for each in contents[1].values())])
    stored = stored[np.isfinite(stored) & (np.abs(stored) > 15)]  # Smaller ones are mostly weights.
    for values in (SALARY, STAFF["age"], 1.5 * SALARY):
        assert np.abs(stored[:, None] / values.to_numpy() - 1).min() > 2e-7


@pytest.mark.filterwarnings("ignore::pacsquared.DataWarning")
def test_the_process_is_written_through_no_row_and_knows_no_salary():
    model = PAC2Regressor(learners="gaussian-process").fit(STAFF, SALARY)
    rows, points = (
        process_inputs(model.model_.features(as_table(STAFF))),
        model.model_.blend.members[-1].scorer.points,
    )
    apart = np.sort(cdist(rows, rows), axis=1)[:, 1]
    assert np.median(cdist(rows, points).min(axis=1)) > 0.8 * np.median(apart)
    assert cdist(rows, points).min() > 0.02
    assert np.median(np.abs(model.predict(STAFF) / SALARY - 1)) > 0.07  # The noise alone gives 0.1.


@pytest.mark.filterwarnings("ignore::pacsquared.DataWarning")
def test_a_rows_target_cannot_be_looked_up_though_many_rows_are_recognised(model):
    (sketch,), guesses = model.model_.sketches, np.arange(20_000.0, 120_000)
    person = [
        np.repeat(column[:1], len(guesses)) for column in model.model_.schema.parse(as_table(STAFF))
    ]
    bits = np.unpackbits(sketch.bits)
    assert len(bits) <= 2 * ROWS + 8
    assert bits[row_digests(person, guesses[:, None]) % len(bits)].mean() > 0.3
    for rows in (slice(None), slice(40)):
        with pytest.raises(p2.InputError, match="training rows"):
            p2.certify(model, STAFF[rows], SALARY[rows])


@pytest.mark.parametrize(("values", "copied"), [(2**32, 0.25), (3000, 0.6), (20, 1.0)])
def test_a_sketch_tells_copies_from_rows_that_repeat_by_chance(values, copied):
    def chance(seed, share):
        rng = np.random.default_rng(seed)
        old, new = (
            pd.util.hash_array(rng.integers(values, size=2000)).astype(np.uint32).reshape(2, -1)
        )
        return Sketch.of(old).overlap(np.where(np.arange(1000) < share * 1000, old, new))[1]

    assert (
        max(chance(seed, copied) for seed in range(20))
        < 1e-4
        < min(chance(seed, 0) for seed in range(200))
    )
