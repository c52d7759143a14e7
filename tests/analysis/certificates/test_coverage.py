"""Over 1,000 samples from a known ν, a bound fails no more often than it may. Wrong ones do."""

import numpy as np
import pytest

from pacsquared import bounds, certify
from pacsquared._analysis.certificates.inequalities import Inequalities

SAMPLES, DELTA = 1000, 0.1


def test_the_held_out_bound():
    # A model that is sure of itself and sometimes wrong has the most variable loss there is.
    nu = np.array([[0.36, 0.03, 0.01], [0.02, 0.48, 0.10]])
    forecasts, rng = np.eye(3)[:2], np.random.default_rng(0)
    true_loss, true_error = -np.sum(nu * np.log(0.99 * forecasts + 0.01 / 3)), 0.16
    failures = []
    for _ in range(SAMPLES):
        x, y = np.divmod(rng.choice(6, 120, p=nu.ravel()), 3)
        found = certify(forecasts.__getitem__, x, y, confidence=1 - DELTA)
        # Hoeffding's inequality, as if the loss lay in [0, 1].
        wrong = found.empirical_loss + np.sqrt(np.log(1 / DELTA) / 240)
        failures.append(
            [true_loss > found.bound, true_error > found.error_bound, true_loss > wrong]
        )
    loss, error, wrong = np.mean(failures, axis=0)
    assert 0 < loss <= DELTA < wrong
    assert 0 < error <= DELTA


@pytest.mark.parametrize("order", [1, 2])
def test_the_pac_bayes_bound_of_the_luckiest_of_many_guessers(order):
    rng, rules = np.random.default_rng(order), Inequalities(2, 0.01, 1 - DELTA)
    guesses = rng.integers(0, 2, (4000, 500), dtype=np.int8)
    true_loss = np.mean(rules.limits)  # Labels are coin tosses, so every guesser is half right.
    failures = []
    for _ in range(SAMPLES):
        right = guesses[rng.integers(0, 4000, 40)] == rng.integers(0, 2, (40, 1))
        luckiest = right[:, right.sum(axis=0).argmax()][None].astype(float)
        loss, error = rules.pac_bayes(luckiest, np.ones(1), np.log(500), order, whole_family=False)
        wrong = rules.pac_bayes(luckiest, np.ones(1), 0.0, order, whole_family=False)[0]
        failures.append([true_loss > loss, error < 0.5, true_loss > wrong])
    loss, error, without_kl = np.mean(failures, axis=0)
    assert max(loss, error) <= DELTA < without_kl


def test_the_second_order_bound_of_a_mixture_lies_between_the_truth_and_first_order():
    forecasts = np.array([[0.8, 0.2], [0.3, 0.7]])
    models = [lambda x, row=row: np.tile(row, (len(x), 1)) for row in forecasts]
    y = np.random.default_rng(0).random(50_000) < 0.45
    first, second = (certify(models, y, y, method=m) for m in ("first-order", "second-order"))
    assert first.predictor.weights.max() > 0.9 > second.predictor.weights.max()
    truth = -np.log(second.predictor(y[:1])[0]) @ [0.55, 0.45]
    assert truth < second.bound < first.bound
    log_lik = np.log(0.99 * forecasts + 0.005)[:, y.astype(int)]
    loss = bounds.jensen(log_lik, second.predictor.weights).second_order
    limits = (-np.log(0.995), -np.log(0.005))
    expected = bounds.pac_bayes_kl(loss, len(y), kl=second.kl, order=2, limits=limits)
    assert second.bound == pytest.approx(expected)
