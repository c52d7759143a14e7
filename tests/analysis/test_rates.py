"""A short run of the simulations in benchmarks/guarantees.py: no promise fails too often."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from pacsquared._core.validation.differences import mean_and_error

pytestmark = pytest.mark.usefixtures("quick_compilation")


@pytest.fixture
def guarantees(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return importlib.import_module("benchmarks.guarantees")


@pytest.mark.parametrize(
    ("case", "trials"),
    [
        ("held-out: 8 rows", 300),
        ("held-out: a rare class given probability 0", 300),
        ("held-out: tied probabilities", 300),
        ("held-out: counts on the edges", 100),
        ("held-out: a pile at a bound", 100),
        ("second-order: lucky guessers", 10),
        ("second-order: a memorising Gaussian", 10),
        ("tandem: tied votes", 5),
        ("overlap: new rows with ties", 300),
        ("gains: 30 uneven groups", 500),
        ("gains: one of 30 groups holds half", 500),
        ("mixture: one of 30 groups holds half", 50),
    ],
)
def test_a_promise_is_broken_no_more_often_than_stated(guarantees, case, trials):
    allowed = stats.binom.isf(0.001, trials, guarantees.CASES[case].stated)
    assert max(guarantees.count(case, trials, seed=0).values()) <= allowed


def test_the_simulation_catches_a_gaussian_certificate_that_pays_no_kl(guarantees, monkeypatch):
    unpaid = "pacsquared._analysis.certificates.gaussian.log_ratios"
    monkeypatch.setattr(unpaid, lambda fitted: np.zeros(1))
    assert guarantees.count("first-order: a memorising Gaussian", 10, seed=0)["log loss"] > 4


@pytest.mark.parametrize("case", ["overlap: 5,000 of 100,000", "overlap: 200 of a million"])
def test_a_small_share_of_a_large_training_table_is_refused(guarantees, case):
    assert guarantees.count(case, 10, seed=0)["refusal"] >= 9


def test_the_standard_error_is_the_jackknifes():
    rng = np.random.default_rng(0)
    values, weights, groups = rng.normal(size=50), rng.lognormal(0, 2, 50), rng.integers(0, 7, 50)
    mean = np.average(values, weights=weights)
    without = [np.average(values, weights=weights * (groups != group)) for group in range(7)]
    error = np.sqrt(6 * np.mean((without - mean) ** 2))
    assert mean_and_error(values, weights, groups) == pytest.approx((mean, error))
    assert np.isnan(mean_and_error(values, weights, 0 * groups)[1])
    heavy = mean_and_error(np.array([0.0, 2.0]), np.array([1e20, 1.0]))
    assert heavy == pytest.approx((0, np.sqrt(2)))
