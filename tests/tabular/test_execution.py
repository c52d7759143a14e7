"""Checkpoints and devices, which change how a table is fitted and not what comes of it."""

import itertools
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pacsquared import InputError
from pacsquared._engine import loop
from pacsquared._learners.network.model import TableNetwork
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
        regressor = PAC2Regressor(hidden=(3,), members=2, steps=1, random_state=seed)
        regressor.fit(X[:rows], Y[:rows]).predict(np.resize(X, (new_rows, 2)))

    apply = TableNetwork.apply
    with mock.patch.object(TableNetwork, "apply", autospec=True, side_effect=apply) as traced:
        fit_and_predict(101, 1, 0)
        assert traced.call_count == 1  # Once for all 15 runs.
        fit_and_predict(77, 700, 1)
        assert traced.call_count == 1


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
