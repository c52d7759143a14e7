"""Checkpoints and devices, which change how a table is fitted and not what comes of it."""

import errno
import itertools
import multiprocessing
import os
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import joblib
import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from pacsquared import InputError, _arrays
from pacsquared._engine import loop
from pacsquared._tables import lineup
from pacsquared._tables.learners.network import training
from pacsquared.sklearn import PAC2Regressor

X = np.random.default_rng(0).normal(size=(101, 2))
Y = np.sin(X[:, 0]) + 0.3 * np.random.default_rng(1).normal(size=101)


def fit(**execution):
    return PAC2Regressor(hidden=(4,), members=2, steps=64, batch_size=31, **execution).fit(X, Y)


def log_probs(**execution):
    return fit(**execution).predict_distribution(X).log_prob(Y)


@pytest.fixture(scope="module")
def model():
    return fit(n_jobs=1)


@pytest.fixture(scope="module")
def serial(model):
    return model.predict_distribution(X).log_prob(Y)


def test_a_crashed_fit_resumes_to_the_same_result(serial, tmp_path):
    calls, run_chunk, folder = itertools.count(), loop.run_chunk, tmp_path / "new" / "folder"

    def crash(*arguments):
        if next(calls) >= 15:  # Each run takes one step to compile, and has up to seven stops.
            raise MemoryError
        return run_chunk(*arguments)

    with mock.patch.object(loop, "run_chunk", crash), pytest.raises(MemoryError):
        log_probs(checkpoint=folder, n_jobs=1)
    with mock.patch.object(loop, "run_chunk", wraps=run_chunk) as counted:
        assert_array_equal(log_probs(checkpoint=folder), serial)
    assert len(counted.mock_calls) == 15 * 8 - (7 + 6)
    with (
        mock.patch("pacsquared._tables.learners.trees.boosting._boost", side_effect=MemoryError),
        mock.patch("pacsquared._tables.learners.process.fitting._fit", side_effect=MemoryError),
    ):
        assert_array_equal(log_probs(checkpoint=folder), serial)
    assert not np.allclose(log_probs(checkpoint=folder, random_state=1), serial)


def test_checkpoints_that_were_cut_off_are_trained_again(serial, tmp_path):
    log_probs(checkpoint=tmp_path)
    for number, path in enumerate(tmp_path.iterdir()):
        path.write_bytes(path.read_bytes()[: (0, 50, -9)[number % 3]])
    with pytest.warns(UserWarning, match="damaged, so that part is trained again"):
        assert_array_equal(log_probs(checkpoint=tmp_path), serial)
    with warnings.catch_warnings(action="error"):
        assert_array_equal(log_probs(checkpoint=tmp_path), serial)


def test_a_full_disk_costs_only_the_checkpoints(serial, tmp_path):
    full = OSError(errno.ENOSPC, "No space left on device")
    with (
        mock.patch.object(os, "fsync", side_effect=full),
        pytest.warns(UserWarning, match="No space"),
    ):
        assert_array_equal(log_probs(checkpoint=tmp_path), serial)
    assert not list(tmp_path.iterdir())


def test_other_folds_styles_and_numbers_of_rows_compile_nothing():
    def fit_and_predict(rows, new_rows, seed):
        regressor = PAC2Regressor(learners="network", hidden=(3,), steps=1, random_state=seed)
        regressor.fit(X[:rows], Y[:rows]).predict(np.resize(X, (new_rows, 2)))

    with mock.patch.object(training, "forward", wraps=training.forward) as traced:
        fit_and_predict(101, 1, 0)
        assert traced.call_count == 1  # Once for all 15 runs.
        fit_and_predict(77, 700, 1)
        assert traced.call_count == 1


def test_threads_that_predict_leave_the_process_as_it_was(model):
    with threadpoolctl.threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as threads:
        before = threadpoolctl.threadpool_info()
        list(threads.map(model.predict, [np.tile(X, (n, 1)) for n in (50, 110, 170)]))
        assert threadpoolctl.threadpool_info() == before


def test_one_job_opens_no_pool_at_prediction(model):
    many = np.tile(X, (50, 1))
    with mock.patch.object(_arrays, "ThreadPoolExecutor", side_effect=MemoryError):
        expected = model.predict(many)
        free = clone(model).set_params(n_jobs=None)
        vars(free).update(vars(model) | {"n_jobs": None})
        with joblib.parallel_config(n_jobs=1):
            assert_array_equal(free.predict_distribution(many).mean(), expected)


def test_the_multiprocessing_backend_works():
    expected = log_probs(learners="gaussian-process")
    with joblib.parallel_config("multiprocessing"):
        assert_allclose(log_probs(learners="gaussian-process", n_jobs=2), expected)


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
            assert_allclose(log_probs(n_jobs=-1), serial, atol=1e-4)
        assert killed


def test_a_forked_child_predicts_after_its_parent_has(model):
    many = np.tile(X, (50, 1))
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


def test_two_devices_match_one_although_the_rows_do_not_divide(serial):
    with mock.patch.object(loop, "run_chunk", wraps=loop.run_chunk) as counted:
        assert_allclose(log_probs(devices=2), serial, atol=1e-3)
    assert counted.call_args.args[1].size == 2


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


def test_without_openmp_the_error_names_the_command_to_run(monkeypatch):
    def import_module(name):
        raise OSError("Library not loaded: @rpath/libomp.dylib")

    monkeypatch.setattr(lineup, "importlib", mock.Mock(import_module=import_module))
    x = np.random.default_rng(0).normal(size=(60, 2))
    with pytest.raises(InputError, match="brew install libomp"):
        PAC2Regressor().fit(x, x.sum(axis=1))
