"""Data beyond memory, checkpoints and Ctrl-C."""

import signal
from dataclasses import replace

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pacsquared as p2

DATA = np.random.default_rng(0).normal(2, 3, 1000).astype(np.float32)
MODEL = p2.Model(lambda key: jax.random.normal(key), lambda mean, x: -0.5 * (x - mean) ** 2)
TRAINING = p2.Training(steps=900, batch_size=32, learning_rate=0.05, checks=9)


def fit(data=DATA, key=0, **training):
    return p2.fit(MODEL, data, key=key, training=replace(TRAINING, **training), validation=DATA)


def stream(at_epoch=None, action=None, size=70):
    epochs = iter(range(1000))

    def batches():
        if next(epochs) == at_epoch:
            action()
        return (DATA[i : i + size] for i in range(0, len(DATA), size))

    return p2.Stream(batches, rows=len(DATA))


def test_a_memory_mapped_array_fits_as_it_does_in_memory(tmp_path):
    np.save(tmp_path / "data.npy", DATA)
    assert_array_equal(fit(np.load(tmp_path / "data.npy", mmap_mode="r")).members, fit().members)


def test_a_stream_fits_the_same_however_it_is_cut():
    members = fit(stream()).members
    assert_array_equal(members, fit(stream(size=333)).members)
    assert np.mean(members) == pytest.approx(DATA.mean(), abs=0.4)


def test_a_stream_that_cannot_restart_is_refused():
    once = iter([DATA])
    with pytest.raises(p2.InputError, match="start afresh"):
        fit(p2.Stream(lambda: once, rows=1000))


def test_a_crashed_fit_resumes_to_the_same_result(tmp_path):
    path = tmp_path / "fit.checkpoint"
    with pytest.raises(ZeroDivisionError):
        fit(stream(15, lambda: 1 / 0), checkpoint=path)
    assert path.exists()
    resumed, unbroken = fit(stream(), checkpoint=path), fit(stream())
    assert_array_equal(resumed.members, unbroken.members)
    assert_array_equal(resumed.history.loss, unbroken.history.loss)


def test_a_finished_checkpoint_trains_no_more_and_serves_no_other_fit(tmp_path, monkeypatch):
    path = tmp_path / "fit.checkpoint"
    first = fit(checkpoint=path)
    monkeypatch.delattr("pacsquared._engine.loop.run_chunk")
    assert_array_equal(fit(checkpoint=path).members, first.members)
    for change in ({"key": 1}, {"data": DATA + 1}, {"steps": 1000}):
        with pytest.raises(p2.InputError, match="not a checkpoint of this fit"):
            fit(checkpoint=path, **change)


def test_a_folder_of_checkpoints_tells_fits_apart_by_one_row_or_the_activation(tmp_path):
    training = p2.Training(steps=2, checkpoint=tmp_path)
    x = np.tile(DATA, 10)[:, None]
    edited = x.copy()
    edited[4321] += 1
    for activation, features in [("relu", x), ("relu", x), ("relu", edited), ("tanh", x)]:
        model = p2.NetworkModel(p2.MLP(1, (2,), activation), p2.Normal(1.0))
        p2.fit(model, (features, x), posterior=p2.Point(), training=training)
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_reaches_the_caller():
    with pytest.raises(KeyboardInterrupt):
        fit(stream(10, lambda: signal.raise_signal(signal.SIGINT)))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
