"""Candidates that earn nothing are dropped, as each costs time at prediction."""

import numpy as np
from scipy import stats

import pacsquared as p2
from pacsquared._core.outcomes import Outcomes
from pacsquared._tables.blend import _pruned
from pacsquared._tables.scoring import Scorecard


def weights(signal, means, thrifty=True):
    """Of the baseline, and of candidates that predict these means."""
    y = signal + np.random.default_rng(1).normal(size=len(signal))
    laws = [stats.norm([0 * y], y.std()), *(stats.norm([mean]) for mean in means)]
    each = list(map(p2.Distribution, laws))
    pool = Scorecard(Outcomes.of(y[:, None]), each[0]).pool(each)
    return _pruned(pool.best(np.ones(len(each), bool)), thrifty)


def test_one_of_two_twins_is_enough_but_two_that_err_apart_both_stay():
    signal, error = np.random.default_rng(0).normal(size=(2, 2000))
    twins = [signal + 0.01 * error, signal - 0.01 * error]
    assert sorted(weights(signal, twins)) == [0, 0, 1]
    assert np.count_nonzero(weights(signal, twins, thrifty=False)) == 2
    assert (weights(signal, [signal + error / 2, signal - error / 2])[1:] > 0.4).all()


def test_a_faint_signal_is_not_given_up():
    signal = 0.05 * np.random.default_rng(0).normal(size=6000)
    assert weights(signal, [signal / 2])[1] > 0.4
