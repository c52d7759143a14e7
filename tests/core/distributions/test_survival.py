"""Scores and curves of censored outcomes, against brute force and the survival libraries."""

import numpy as np
import pytest
from scipy import stats

import pacsquared as p2
from pacsquared._core.distributions.calibration import held_and_claimed, pit_shares
from pacsquared._core.distributions.survival import Brier, KaplanMeier, concordance, outcome_ends
from pacsquared._core.families.normal import NormalFamily


def sample(rows, step=None):
    rng = np.random.default_rng(0)
    means = 10 + rng.normal(size=rows)
    times, followed = means + rng.normal(size=rows), rng.uniform(7, 14, rows)
    if step:
        times, followed = np.round(times / step) * step, np.round(followed / step) * step
    return means, np.minimum(times, followed), times <= followed


def normal(means, scale=1.0):
    return p2.Distribution(NormalFamily(means[None], np.full((1, len(means)), scale)))


def brier(predicted, times, seen):
    score = Brier.fit(times, seen)
    return score.scores(score.curves(predicted), times, seen).mean()


def test_kaplan_meier_is_scipy_s():
    _, times, seen = sample(130, step=0.5)
    theirs = stats.ecdf(stats.CensoredData.right_censored(times, ~seen)).sf
    ours = KaplanMeier.fit(times, seen)
    assert ours.sf(times + 0.1) == pytest.approx(theirs.evaluate(times + 0.1))
    early = KaplanMeier.fit(np.array([1.0, 2, 3, 4]), np.array([1, 1, 0, 0]))
    assert early.quantile(np.array([0.2, 0.4, 0.6])).tolist() == [1, 2, np.inf]
    assert early.standard_error()[1] == pytest.approx(np.sqrt(0.5 * 0.5 / 4))


@pytest.mark.parametrize("rows", [2, 64, 101])
def test_concordance_counts_the_pairs_whose_order_is_known(rows):
    rng = np.random.default_rng(rows + 1)
    predicted, low = rng.integers(0, 9, (2, rows)).astype(float)
    high = low + rng.choice([0, 0, 2, np.inf], rows)
    before = (high[:, None] < low) | ((high[:, None] == low) & (high == np.inf))
    right = (np.sign(predicted - predicted[:, None]) + 1) / 2
    expected = right[before].mean() if before.any() else np.nan
    assert concordance(predicted, low, high) == pytest.approx(expected, nan_ok=True)


def test_concordance_and_the_brier_score_are_scikit_survival_s():
    metrics = pytest.importorskip("sksurv.metrics")
    means, times, seen = sample(300, step=0.5)
    theirs = metrics.concordance_index_censored(seen, times, -means.round(1))[0]
    assert concordance(means.round(1), *outcome_ends(times, seen)) == pytest.approx(theirs)
    means, times, seen = sample(300)
    y, score = np.rec.fromarrays([seen, times]), Brier.fit(times, seen)
    theirs = metrics.integrated_brier_score(y, y, score.curves(normal(means)), score.times)
    assert brier(normal(means), times, seen) == pytest.approx(theirs)


def test_concordance_is_lifelines():
    utils = pytest.importorskip("lifelines.utils")
    means, times, seen = sample(300, step=0.5)
    theirs = utils.concordance_index(times, means.round(1), seen)
    assert concordance(means.round(1), *outcome_ends(times, seen)) == pytest.approx(theirs)


def test_with_tied_times_the_brier_score_of_kaplan_meier_is_its_own_variance():
    _, times, seen = sample(200, step=1)
    score = Brier.fit(times, seen)
    curve = KaplanMeier.fit(times, seen).sf(score.times)
    expected = np.trapezoid(curve * (1 - curve), score.times) / np.ptp(score.times)
    assert score.scores(curve, times, seen).mean() == pytest.approx(expected)


def test_the_truth_has_the_best_brier_score_under_censoring():
    means, times, seen = sample(4000)
    wrong = [normal(means - 0.3), normal(means + 0.3), normal(means, 0.7), normal(means, 1.4)]
    assert brier(normal(means), times, seen) < min(brier(each, times, seen) for each in wrong)


def test_a_right_model_has_a_flat_pit_and_its_coverage_under_censoring():
    means, times, seen = sample(4000)
    (low, high), points = outcome_ends(times, seen), np.linspace(0, 1, 6)
    assert pit_shares(normal(means), low, points, high) == pytest.approx(points, abs=0.02)
    assert pit_shares(normal(means), low, points)[1] > 0.3
    held, claimed = held_and_claimed(normal(means), low, 0.8, high)
    assert claimed == pytest.approx(0.8)
    assert held.mean() == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [1, 2]), "event must be 1"),
        (([1, 2], [1]), "y has 2 values but event has 1"),
        (([1, 2], [1, 0], [1, 3]), "not both"),
        ((np.rec.fromarrays([[True], [1.0]]), [1]), "already holds"),
    ],
)
def test_unclear_censoring_is_refused(arguments, message):
    with pytest.raises(p2.InputError, match=message):
        outcome_ends(*arguments)
