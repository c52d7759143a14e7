"""The bounds for bounded losses."""

import math

import mpmath
import numpy as np
import pytest
from scipy import stats

from pacsquared import InputError, bounds
from pacsquared.bounds.kl import kl_minimiser, tandem_loss


@pytest.mark.parametrize(("mean", "budget"), [(0.3, 0.01), (1e-6, 1e-7), (0.9, 0.5), (0.5, 3)])
def test_kl_inverse_spends_its_whole_budget(mean, budget):
    with mpmath.workdps(40):
        q, p = mpmath.mpf(mean), mpmath.mpf(bounds.kl_inverse(mean, budget))
        spent = q * mpmath.log(q / p) + (1 - q) * mpmath.log((1 - q) / (1 - p))
    assert p > q
    assert float(spent) == pytest.approx(budget, rel=1e-7)


def test_kl_inverse_at_the_ends():
    assert bounds.kl_inverse(0, 0.2) == pytest.approx(1 - math.exp(-0.2))
    assert bounds.kl_inverse(0.4, 0) == pytest.approx(0.4, abs=1e-7)
    assert bounds.kl_inverse(1, 0.2) == bounds.kl_inverse(0.1, math.inf) == 1


def test_worked_values():
    limits = (0, math.log(10 / 0.01))
    assert bounds.held_out(0.3, 5000, limits=limits) == pytest.approx(0.351, abs=5e-4)
    second = bounds.pac_bayes_kl(0.3, 5000, kl=2.3, order=2, limits=limits)
    assert second == pytest.approx(0.410, abs=5e-4)


def test_the_held_out_bound_fails_rarely_for_every_coin():
    found = np.array([bounds.held_out(k / 30, 30, confidence=0.9) for k in range(31)])
    rates = [stats.binom.pmf(np.arange(31), 30, p) @ (found < p) for p in np.linspace(0, 1, 201)]
    assert 0.05 < max(rates) <= 0.1


def test_the_tandem_bound_and_its_minimiser():
    errors = np.random.default_rng(0).random((3, 2000)) < np.array([[0.1], [0.15], [0.4]])
    weights = np.array([0.5, 0.3, 0.2])
    both = sum(
        weights[i] * weights[j] * np.mean(errors[i] & errors[j]) for i, j in np.ndindex(3, 3)
    )
    budget = (2 * stats.entropy(weights, np.ones(3)) + math.log(2 * 2000**0.5 / 0.05)) / 2000
    assert bounds.tandem(errors, weights) == pytest.approx(4 * bounds.kl_inverse(both, budget))
    best = kl_minimiser(tandem_loss(errors), 2000, 2, (0, 1), 0.95)
    nearby = np.random.default_rng(1).dirichlet(300 * best + 0.1, 100)
    assert bounds.tandem(errors, best) <= min(bounds.tandem(errors, w) for w in nearby) + 1e-7


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.held_out(2, 10), "outside its limits"),
        (lambda: bounds.held_out(2, 10, limits=(0, math.inf)), "finite"),
        (lambda: bounds.held_out(0.5, 10, confidence=95), "between 0 and 1"),
        (lambda: bounds.pac_bayes_kl(0.5, 7, kl=1), "at least 8"),
        (lambda: bounds.pac_bayes_kl(0.5, 9, kl=-1), "kl"),
        (lambda: bounds.tandem([[0.5] * 9]), "true or false"),
    ],
)
def test_what_is_not_covered_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
