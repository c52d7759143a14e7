"""Workers change how long a diagnosis takes, and nothing else."""

import pickle

import jax
import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pacsquared as p2
from pacsquared._analysis.diagnosis import workers

pytestmark = pytest.mark.usefixtures("quick_compilation")

Y = np.random.default_rng(0).normal(0, 3, 90)
MODEL = p2.Model(jax.random.normal, lambda mean, y: -0.5 * (y - mean) ** 2)
TRAINING = p2.Training(steps=16, batch_size=16, learning_rate=0.3)


def assert_same(one, other):
    assert one.row_gains.any()
    assert_array_equal(one.row_gains, other.row_gains)
    assert one.to_json() == other.to_json()


def test_threads_give_the_serial_result_in_the_callers_precision():
    with jax.enable_x64():
        assert_same(*(p2.diagnose(MODEL, Y, training=TRAINING, n_jobs=n) for n in (None, 3)))


def test_a_tables_fits_can_be_sent_away(monkeypatch):
    fit, sent = workers._fit, []

    def far_away(*arguments):
        sent.append(pickle.dumps(pickle.loads(pickle.dumps(arguments))))  # Through a scheduler.
        return pickle.loads(pickle.dumps(fit(*pickle.loads(sent[-1]))))

    x = np.linspace(0, 1, len(Y))[:, None]
    serial = p2.diagnose(x, Y, hidden=(), steps=16)
    monkeypatch.setattr(workers, "_fit", far_away)
    with joblib.parallel_config(n_jobs=2):
        assert_same(serial, p2.diagnose(x, Y, hidden=(), steps=16))
    assert len(sent) == 12


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all", True])
def test_an_unusable_number_of_workers_is_refused(n_jobs):
    with pytest.raises(p2.InputError, match="-1 for all"):
        p2.diagnose(MODEL, Y, n_jobs=n_jobs)


def test_devices_take_one_fit_at_a_time():
    with pytest.raises(p2.InputError, match="leave out n_jobs"):
        p2.diagnose(MODEL, Y, training=p2.Training(devices=jax.devices()), n_jobs=2)
