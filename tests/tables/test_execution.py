"""Checkpoints and devices, which change how a table is fitted and not what comes of it."""

import itertools
import multiprocessing
import os
import signal
import threading
import time
import warnings
from unittest import mock

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pacsquared import InputError
from pacsquared._engine import loop
from pacsquared._tables.learners.network.model import TableNetwork
from pacsquared.sklearn import PAC2Regressor

X = np.random.default_rng(0).normal(size=(101, 2))
Y = np.sin(X[:, 0]) + 0.3 * np.random.default_rng(1).normal(size=101)
CHUNKS = 2 * 3 * 7  # Variants, folds and stopping points.


def log_probs(**execution):
    regressor = PAC2Regressor(objective="pac2t", hidden=(4,), steps=64, batch_size=31, **execution)
    return regressor.fit(X, Y).predict_distribution(X).log_prob(Y)


@pytest.fixture(scope="module")
def plain():
    return log_probs()


def test_a_crashed_fit_resumes_to_the_same_result(plain, tmp_path):
    calls, run_chunk = itertools.count(), loop.run_chunk

    def crash(*arguments):
        if next(calls) >= 17:
            raise MemoryError
        return run_chunk(*arguments)

    folder = tmp_path / "new" / "folder"
    with mock.patch.object(loop, "run_chunk", crash), pytest.raises(MemoryError):
        log_probs(checkpoint=folder)
    with mock.patch.object(loop, "run_chunk", wraps=run_chunk) as counted:
        assert_array_equal(log_probs(checkpoint=folder), plain)
    assert len(counted.mock_calls) == CHUNKS - 17
    assert not np.allclose(log_probs(checkpoint=folder, random_state=1), plain)


def test_other_folds_objectives_and_numbers_of_rows_compile_nothing():
    def fit_and_predict(rows, new_rows, seed):
        regressor = PAC2Regressor(
            objective="pacm", hidden=(3,), members=2, steps=1, random_state=seed
        )
        regressor.fit(X[:rows], Y[:rows]).predict(np.resize(X, (new_rows, 2)))

    apply = TableNetwork.apply
    with mock.patch.object(TableNetwork, "apply", autospec=True, side_effect=apply) as traced:
        fit_and_predict(101, 1, 0)
        assert traced.call_count == 1  # Once for all 6 runs.
        fit_and_predict(77, 700, 1)
        assert traced.call_count == 1


def blended(**execution):
    regressor = PAC2Regressor(hidden=(4,), members=2, steps=64, batch_size=31, **execution)
    return regressor.fit(X, Y).predict_distribution(X).log_prob(Y)


@pytest.fixture(scope="module")
def serial():
    return blended(n_jobs=1)


def test_every_learner_resumes_from_a_checkpoint(serial, tmp_path):
    assert_array_equal(blended(checkpoint=tmp_path), serial)
    with (
        mock.patch("pacsquared._tables.learners.trees.boosting._boost", side_effect=MemoryError),
        mock.patch("pacsquared._tables.learners.process.fitting._fit", side_effect=MemoryError),
    ):
        assert_array_equal(blended(checkpoint=tmp_path), serial)


def test_a_dask_cluster_gives_the_serial_result_although_a_worker_is_killed(serial):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            while not (busy := [name for name, tasks in client.processing().items() if tasks]):
                time.sleep(0.02)
            os.kill(pids[busy[0]], signal.SIGKILL)
            killed.append(busy[0])

        threading.Thread(target=kill_a_busy_worker, daemon=True).start()
        with joblib.parallel_config("dask"):
            assert_allclose(blended(n_jobs=-1), serial, atol=1e-4)
        assert killed


def test_a_forked_child_predicts_after_its_parent_has():
    model, many = (
        PAC2Regressor(hidden=(4,), members=2, steps=64, batch_size=31).fit(X, Y),
        np.tile(X, (50, 1)),
    )
    expected = model.predict_distribution(many).quantile(0.9)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # JAX warns of any fork, though predicting does not use it.
        context = multiprocessing.get_context("fork")
        results = context.Queue()
        child = context.Process(
            target=lambda: results.put(model.predict_distribution(many).quantile(0.9)), daemon=True
        )
        child.start()
    assert_array_equal(results.get(timeout=60), expected)


def test_two_devices_match_one_although_the_rows_do_not_divide(plain):
    with mock.patch.object(loop, "run_chunk", wraps=loop.run_chunk) as counted:
        assert_allclose(log_probs(devices=2), plain, atol=1e-3)
    assert counted.call_args.args[0].mesh.size == 2


@pytest.mark.parametrize(
    ("execution", "problem"),
    [
        ({"devices": 99}, "99 devices were asked for"),
        ({"devices": "gpu"}, "whole number"),
        ({"checkpoint": True}, "path of a folder"),
        ({"checkpoint": __file__}, "it is a file"),
    ],
)
def test_what_cannot_be_used_is_refused(execution, problem):
    with pytest.raises(InputError, match=problem):
        log_probs(**execution)
