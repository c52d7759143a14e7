"""The paper's argument on a family of coins, where every quantity is exact."""

import itertools

import numpy as np
import pytest
from scipy import optimize, special, stats

from pacsquared import InputError, bounds

TOSSES = 6
OUTCOMES = np.arange(TOSSES + 1)
BIASES = np.array([0.1, 0.3, 0.7, 0.75, 0.9])
FAMILY = stats.binom.logpmf(OUTCOMES, TOSSES, BIASES[:, None])
PRIOR = np.array([0.1, 0.3, 0.2, 0.25, 0.15])
RIGHT = np.exp(FAMILY[1])
WRONG = 0.55 * np.exp(FAMILY[1]) + 0.45 * np.exp(FAMILY[3])
TRIALS = np.random.default_rng(0).dirichlet(np.full(5, 0.5), 50)


def sample(nu, rows, seed=0):
    return FAMILY[:, np.random.default_rng(seed).choice(OUTCOMES, rows, p=nu)]


def search(function):
    """An optimiser that knows nothing about the problem."""
    found = optimize.minimize(lambda z: function(special.softmax(z)), np.zeros(5), tol=1e-10)
    return special.softmax(found.x)


def test_the_jensen_bounds_match_their_formulas():
    weights, p = TRIALS[0], np.exp(FAMILY)
    mean, peak = weights @ p, p.max(axis=0)
    variance, first = weights @ (p - mean) ** 2, -weights @ FAMILY
    h = np.log(mean / peak) / (peak - mean) ** 2 + 1 / (mean * (peak - mean))
    rows = [-np.log(mean), first - h * variance, first - variance / (2 * peak**2), first]
    found = bounds.jensen(FAMILY, weights, row_weights=WRONG)
    assert found == pytest.approx([WRONG @ loss for loss in rows], rel=1e-10)
    assert list(found) == sorted(found)


def test_the_first_order_jensen_bound_is_least_at_a_point_mass_and_the_others_are_not():
    corners = np.array([bounds.jensen(FAMILY, w, row_weights=WRONG) for w in np.eye(5)])
    inside = np.array([bounds.jensen(FAMILY, w, row_weights=WRONG) for w in TRIALS])
    assert corners[:, 3].min() < inside[:, 3].min()
    best = search(lambda w: bounds.jensen(FAMILY, w, row_weights=WRONG).first_order)
    assert best.max() > 0.999
    assert inside[:, 0].min() < corners[:, 0].min() - 0.3
    best = search(lambda w: bounds.jensen(FAMILY, w, row_weights=WRONG).second_order)
    assert best.max() < 0.9


def test_the_bayesian_posterior_minimises_the_first_order_bound_at_c_1_only():
    log_lik = sample(WRONG, 9)
    bayes = PRIOR * np.exp(log_lik).prod(axis=1)
    bayes /= bayes.sum()

    def bound(c):
        return lambda w: bounds.pac_bayes(log_lik, w, order=1, psi=1, c=c, prior=PRIOR).value

    assert search(bound(1)) == pytest.approx(bayes, abs=1e-4)
    assert bounds.best_weights(log_lik, order=1, prior=PRIOR) == pytest.approx(bayes, rel=1e-9)
    assert np.abs(search(bound(0.2)) - bayes).max() > 0.05


@pytest.mark.parametrize("rows", [9, 3000])
def test_best_weights_minimise_the_second_order_bound(rows):
    log_lik = sample(WRONG, rows)

    def bound(weights):
        return bounds.pac_bayes(log_lik, weights, order=2, psi=1, c=0.7, prior=PRIOR).value

    found = bounds.best_weights(log_lik, order=2, c=0.7, prior=PRIOR)
    assert bound(found) <= min(map(bound, [search(bound), *TRIALS])) + 1e-8


def test_second_order_predicts_better_when_the_model_is_wrong_and_as_well_when_it_is_right():
    def gain(nu):
        first, second = (bounds.best_weights(sample(nu, 5000), order=order) for order in (1, 2))
        losses = [bounds.jensen(FAMILY, w, row_weights=nu).cross_entropy for w in (first, second)]
        return losses[0] - losses[1]

    assert gain(WRONG) > 0.05
    assert gain(RIGHT) == pytest.approx(0, abs=1e-3)


def test_second_order_stays_at_a_point_mass_that_leads_by_more_than_the_variance_can_pay():
    compromise = stats.binom.logpmf(OUTCOMES, TOSSES, 0.5)
    rows = np.random.default_rng(0).choice(OUTCOMES, 5000, p=WRONG)
    assert bounds.best_weights(np.vstack([FAMILY, compromise])[:, rows], order=2)[-1] > 0.999


@pytest.mark.parametrize("order", [1, 2])
def test_psi_equals_its_definition_and_hoeffding_bounds_it(order):
    rows, c, p = 3, 0.4, np.exp(FAMILY)
    losses, prior = -FAMILY, PRIOR
    if order == 2:
        spread = (p[:, None] - p) ** 2 / (4 * p.max(axis=0) ** 2)
        losses = ((losses[:, None] + losses) / 2 - spread).reshape(25, -1)
        prior = np.outer(PRIOR, PRIOR).ravel()
    moment = 0
    for data in map(list, itertools.product(OUTCOMES, repeat=rows)):
        gaps = losses @ WRONG - losses[:, data].mean(axis=1)
        moment += WRONG[data].prod() * prior @ np.exp(order * c * rows * gaps)
    shared = {"order": order, "c": c}
    exact = bounds.simulated_psi(FAMILY, rows, prior=PRIOR, row_weights=WRONG, **shared)
    assert exact == pytest.approx(np.log(moment))
    drawn = bounds.simulated_psi(sample(WRONG, 20_000), rows, prior=PRIOR, **shared)
    assert drawn == pytest.approx(exact, rel=0.05)
    assert exact < bounds.hoeffding_psi(np.ptp(FAMILY), rows, **shared)


@pytest.mark.parametrize("order", [1, 2])
def test_hoeffding_is_attained_by_a_fair_coin_at_small_c(order):
    exact = bounds.simulated_psi([[-1.0, -3.0]], 50, order=order, c=0.01)
    assert bounds.hoeffding_psi(2.0, 50, order=order, c=0.01) == pytest.approx(exact, rel=1e-3)


@pytest.mark.parametrize("order", [1, 2])
def test_the_bound_holds_as_often_as_it_claims(order):
    shared = {"order": order, "c": 0.2}
    psi = bounds.simulated_psi(FAMILY, 40, row_weights=RIGHT, **shared)
    failures = np.zeros(2)
    for seed in range(200):
        log_lik = sample(RIGHT, 40, seed)
        weights = bounds.best_weights(log_lik, **shared)
        bound = bounds.pac_bayes(log_lik, weights, psi=psi, xi=0.1, **shared)
        truth = bounds.jensen(FAMILY, weights, row_weights=RIGHT).cross_entropy
        failures += [truth > bound.value, truth > bound.empirical]
    assert failures[0] <= 20 < failures[1]


def test_the_terms_add_up_as_in_the_paper():
    log_lik, weights = sample(WRONG, 20), TRIALS[1]
    kl, jensen = stats.entropy(weights, PRIOR), bounds.jensen(log_lik, weights)
    shared = {"psi": 3, "c": 0.5, "xi": 0.1, "prior": PRIOR}
    first, second = (bounds.pac_bayes(log_lik, weights, order=i, **shared) for i in (1, 2))
    assert first.value == pytest.approx(jensen.first_order + (kl + np.log(10) + 3) / 10)
    assert second.value == pytest.approx(jensen.second_order + (kl + np.log(10) / 2 + 1.5) / 10)


def test_draws_take_a_kl_and_a_peak():
    bound = bounds.pac_bayes(np.log([[0.2], [0.4]]), order=2, psi=0, kl=2, log_peak=0)
    assert (bound.empirical, bound.kl) == pytest.approx((-np.log(0.08) / 2 - 0.01 / 2, 2))


def test_a_member_that_rules_out_a_row_gets_no_weight():
    log_lik = [[-1, -np.inf, -1], [-2, -2, -2]]
    weights = bounds.best_weights(log_lik, order=2)
    assert weights.tolist() == [0, 1]
    assert bounds.pac_bayes(log_lik, weights, order=2, psi=0).empirical == pytest.approx(2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.jensen([1.0, 2.0]), "shape"),
        (lambda: bounds.jensen([[0.0, np.nan]]), "member 0 gives row 1"),
        (lambda: bounds.jensen(FAMILY, [1, 2]), "weights must be 5"),
        (lambda: bounds.best_weights(FAMILY, order=3), "order"),
        (lambda: bounds.best_weights([[-np.inf, 0]], order=1), "smooth"),
        (lambda: bounds.simulated_psi([[-np.inf, 0]], 5, order=1), "infinite"),
        (lambda: bounds.pac_bayes(FAMILY, order=1, psi=1, xi=5), "xi"),
        (lambda: bounds.pac_bayes(FAMILY, order=2, psi=1, kl=1), "log_peak"),
        (lambda: bounds.pac_bayes(FAMILY, order=2, psi=1, log_peak=-9), "above every"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
