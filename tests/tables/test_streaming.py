"""Fits to more rows than memory holds, here with a sample of a few hundred."""

import errno
import json
import pickle
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pacsquared as p2
from pacsquared._reading import spool
from pacsquared._reading.files import join_tables, read_chunks, read_table
from pacsquared._tables import streaming
from pacsquared._tables.learners.spilled import Spilled
from pacsquared.cli import run
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

SAMPLE, WIDTH = 300, 40
SLOPES = np.random.default_rng(0).normal(size=WIDTH)
NETWORK = {"learners": "network", "hidden": (), "steps": 300, "objective": "first-order"}


def rows(count, seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(count, WIDTH))).add_prefix("x")
    return x.assign(y=x @ SLOPES + 4 * rng.normal(size=count))


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setattr(spool, "_MOST_ROWS", SAMPLE)
    monkeypatch.setattr(spool, "PART_ROWS", SAMPLE)


@pytest.fixture
def spilled(monkeypatch):
    """Spills as if for networks, whatever the learners, and keeps what was spilled."""
    found, spill = [], streaming.spill
    monkeypatch.setattr(streaming, "has_networks", lambda *_: True)
    monkeypatch.setattr(streaming, "spill", lambda *args: found.append(spill(*args)) or found[-1])
    return lambda: found[0][0].read(0, found[0][0].rows)


def test_networks_learn_from_all_rows_of_a_frame_sorted_by_its_target():
    old, new = rows(12_000, 1).sort_values("y", ignore_index=True), rows(1000, 2).drop(columns="y")
    lazy = dd.from_pandas(old, npartitions=7)
    model = PAC2Regressor(likelihood="normal", **NETWORK).fit(lazy[list(new)], lazy["y"])
    error = model.predict(new) - new @ SLOPES
    assert error.std() < 0.9  # Least squares on the sample would err by 1.6.
    sample, streamed = pickle.loads(pickle.dumps(model)).selection_.sampled
    assert (sample, streamed) == (SAMPLE, len(old) - SAMPLE)
    assert "Rows: a random sample of 300, and 11,700 for" in model.selection_.describe()
    with pytest.warns(p2.DataWarning, match="holds training rows"):
        model.evaluate(old[list(new)][::20], old["y"][::20])


def test_an_epoch_has_every_row_once_and_any_stretch_is_mixed():
    store, numbers = Spilled(0, has_ends=False), np.arange(5000, dtype=np.float32)[:, None]
    for part in np.split(numbers, [7, 1000, 1900, 4000]):
        store.add(p2.Features(part, part[:, :0], part[:, :0], part[:, 0]), -part, None, part[:, 0])
    reads = [store.read(start, 500) for start in range(5000, 10_000, 500)]
    assert_array_equal(np.sort(np.concatenate([weights for _, weights in reads])), numbers[:, 0])
    for (features, y, _), weights in reads:
        assert_array_equal(features.dense, -y[:, 0])
        assert weights.mean() == pytest.approx(2500, abs=100)


def test_weights_keep_their_ratios_and_held_out_groups_do_not_train(spilled, monkeypatch):
    monkeypatch.setattr(spool, "_MOST_ROWS", 16_000)  # So that two folds hold out a tenth each.
    shops, weights = np.arange(30_000) % 50, np.repeat([1.0, 0.0, 3.0], 10_000)
    lazy = dd.from_pandas(rows(30_000, 1).assign(weight=weights, shop=shops), npartitions=6)
    with pytest.warns(p2.DataWarning, match="without target or weight"):
        PAC2Regressor(learners="linear", likelihood="normal").fit(
            lazy[["shop"]], lazy["y"], lazy["weight"], groups=lazy["shop"]
        )
    (features, _, _), weights = spilled()
    assert weights.max() / weights.min() == pytest.approx(3)
    assert np.unique(features.dense[:, 0], return_counts=True)[1].tolist() == [400] * 40


def test_a_class_too_rare_for_the_sample_is_known(spilled):
    old = rows(3000, 1).assign(y=lambda x: np.where(x["y"] > 0, "up", "down"))
    old.loc[[1234, 2999], "y"] = ["odd", "last"]
    lazy = dd.from_pandas(old, npartitions=3)
    model = PAC2Classifier(learners="trees").fit(lazy[["x0"]], lazy["y"])
    assert model.classes_.tolist() == ["down", "last", "odd", "up"]
    assert np.mean(spilled()[0][1] == 3) == pytest.approx(np.mean(old["y"] == "up"), abs=0.02)


def test_censored_rows_keep_their_intervals(spilled):
    old = rows(2000, 1).assign(y=lambda x: np.exp(x["y"] / 9), seen=np.arange(2000) % 4 > 0)
    lazy = dd.from_pandas(old, npartitions=2)
    with warnings.catch_warnings(action="ignore", category=p2.DataWarning):
        model = PAC2Regressor(learners="linear", likelihood="lognormal")
        model.fit(lazy[["x0"]], lazy["y"], event=lazy["seen"])
    low, high = spilled()[0][2].T
    assert np.mean(low < high) == pytest.approx(0.25, abs=0.01)


def test_rare_numbers_are_not_drawn_more_often_than_others():
    y = np.zeros(6000)
    y[::30] = np.arange(200) + 1
    lazy = dd.from_pandas(pd.DataFrame({"x": np.arange(6000) % 7, "y": y}), npartitions=3)
    model = PAC2Regressor(learners="linear", likelihood="normal").fit(lazy[["x"]], lazy["y"])
    assert model.selection_.sampled == (SAMPLE, 0)


def test_the_command_reads_a_folder_of_any_formats_and_names_the_odd_line(
    tmp_path, capsys, spilled
):
    old, (folder, out) = rows(3000, 1)[["x0", "y"]], (tmp_path / "parts", str(tmp_path / "m.p2"))
    old.loc[2500, "y"] = 1e9
    folder.mkdir()
    old[:2000].to_parquet(folder / "a.parquet")
    old[2000:][["y", "x0"]].to_csv(folder / "b.csv", index=False)
    (folder / "_SUCCESS").touch()
    flags = ["--target", "y", "--learners", "linear", "--out", out, "--json"]
    assert not run(["fit", str(folder), *flags])
    printed = capsys.readouterr()
    assert (
        "b.csv: left out 1 row with a target unlike any in the sample: 1e+09 (line 502)"
        in printed.err
    )
    assert sum(json.loads(printed.out)["selection"]["sampled"]) == 2999
    assert_allclose(spilled()[0][0].dense.std(), 1, atol=0.15)
    old[["x0"]].to_csv(tmp_path / "c.csv", index=False)
    assert run(["fit", str(folder), str(tmp_path / "c.csv"), *flags])
    assert "has 'y': give all files the same columns" in capsys.readouterr().err


def test_a_frame_that_fits_gives_the_model_of_its_rows():
    old = rows(SAMPLE, 1)
    models = (
        PAC2Regressor(learners="linear", likelihood="normal").fit(each[["x0"]], each["y"])
        for each in (old, dd.from_pandas(old, npartitions=4))
    )
    assert_array_equal(*(model.predict(old) for model in models))


def test_parquet_in_parts_is_read_as_it_is_whole(tmp_path):
    times = pd.date_range("2024-03-30", periods=6, freq="13h", tz="Europe/Oslo")
    columns = {"n": pd.array([None, None, 1, None, 3, 4]), "t": times, "s": [None, None, *"abcd"]}
    pd.DataFrame(columns).to_parquet(path := tmp_path / "t.parquet")
    whole, joined = read_table(path), join_tables(read_chunks(path, rows=2))
    for name, cells in whole.columns.items():
        assert_array_equal(joined.cells(name), cells, strict=True)
        assert joined.cells(name).dtype.metadata == cells.dtype.metadata


def test_series_of_other_rows_and_a_full_disk_are_refused():
    lazy = dd.from_pandas(rows(100, 1), npartitions=2)
    with pytest.raises(p2.InputError, match="y has other rows than X"):
        PAC2Regressor().fit(lazy[["x0"]], lazy["y"][lazy["y"] > 0])

    class Full:
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(p2.InputError, match=r"No space left on device\); set TMPDIR"):
        spool.append(Full(), b"rows")
