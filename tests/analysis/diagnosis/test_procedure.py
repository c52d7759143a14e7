"""The statistics, on made-up fits whose scores are known. Nothing here is trained."""

import numpy as np
import pytest
from scipy import stats

import pacsquared as p2
from pacsquared._analysis.diagnosis import leads
from pacsquared._analysis.diagnosis.crossfit import Arm, Trial
from pacsquared._analysis.diagnosis.evidence import Sample, judge, usual_least_gain
from pacsquared._analysis.diagnosis.folds import split_rows
from pacsquared._analysis.diagnosis.procedure import Subject, examine
from pacsquared._core.families.normal import NormalFamily

ROWS = 1000
SAMPLE = Sample(np.ones(ROWS), np.arange(ROWS))


def noise(seed, scale=1.0):
    """Normal noise whose mean is exactly 0."""
    values = np.random.default_rng(seed).normal(0, scale, ROWS)
    return values - values.mean()


def trial(scores, fold):
    """A fit whose candidates give the rows these scores."""
    return Trial(np.arange(1, len(scores) + 1), lambda c: {}, lambda c, _: scores[c, fold.held])


def test_each_row_is_scored_once_by_a_fit_that_saw_none_of_its_group():
    groups, weights = np.arange(ROWS) % 47, (np.arange(ROWS) % 10).astype(float)
    split = split_rows(weights, groups, seed=3)
    assert split.scored.tolist() == np.flatnonzero(weights).tolist()
    for fold in split.folds:
        trains = fold.weights > 0
        assert set(groups[trains]).isdisjoint(groups[fold.held])
        assert np.array_equal(fold.weights[trains], weights[trains])
        assert trains.sum() + len(fold.held) == 900
        assert len(set(zip(groups[fold.held], fold.parts, strict=True))) == len(
            set(groups[fold.held])
        )


def test_a_large_table_trains_whole_and_scores_a_sample():
    split = split_rows(np.ones(90_000), None, seed=0)
    assert [(len(f.held), f.weights.sum()) for f in split.folds] == [(10_000, 60_000)] * 3


def test_the_stopping_point_is_chosen_without_the_scored_row():
    # Among 200 candidates of pure noise, choosing on the scored rows would gain 0.15.
    split, scores = split_rows(np.ones(ROWS), None, 0), np.array([noise(i) for i in range(200)])
    arm = Arm(split, [trial(scores, fold) for fold in split.folds])
    assert abs(arm.log_prob().mean()) < 0.08
    scores[17] += 1
    arm = Arm(split, [trial(scores, fold) for fold in split.folds])
    assert np.array_equal(arm.log_prob(), scores[17])
    assert arm.log_prob(share=0.05).mean() < 0.1


def test_the_standard_error_counts_groups_and_weights():
    values = noise(0) + 2
    assert SAMPLE.mean(values) == pytest.approx((2, stats.sem(values)))
    copies = Sample(np.ones(3 * ROWS), np.tile(np.arange(ROWS), 3))
    assert copies.mean(np.tile(values, 3)) == pytest.approx(SAMPLE.mean(values))
    assert Sample(np.array([3.0, 1.0]), np.arange(2)).mean(np.array([1.0, 5.0]))[0] == 2


def with_outlier(gains, size):
    return np.append(gains[1:], size)


@pytest.mark.parametrize(
    ("gains", "late", "finding"),
    [
        pytest.param(0.1 + noise(0, 0.5), 0, "misspecified", id="large and significant"),
        pytest.param(0.02 + noise(0, 0.01), 0, "no gain", id="significant but small"),
        pytest.param(0.1 + noise(0, 2), 0, "inconclusive", id="large but noisy"),
        pytest.param(with_outlier(noise(0, 0.1), 500), 0, "inconclusive", id="one wild row"),
        pytest.param(with_outlier(0.1 + noise(0, 0.5), 500), 0, "misspecified", id="and the rest"),
        pytest.param(with_outlier(0.1 + noise(0, 0.5), -500), 0, "inconclusive", id="a wild loss"),
        pytest.param(0.1 + noise(0, 0.5), 0.3, "unconverged", id="still learning"),
        pytest.param(noise(0, 0.1), 1, "unconverged", id="hardly started"),
    ],
)
def test_a_verdict_needs_significance_and_size(gains, late, finding):
    assert judge(SAMPLE, gains, late + noise(1, 0.1), 0.03) == finding


def test_noise_alone_seldom_passes_even_without_a_least_gain():
    rng = np.random.default_rng(0)
    alarms = [SAMPLE.clear_gain(rng.standard_t(3, ROWS), 0) > 0 for _ in range(500)]
    assert np.mean(alarms) < 0.02


def test_few_rows_need_a_larger_gain():
    assert [usual_least_gain(n) for n in (100, 1000, 10**6)] == pytest.approx([0.3, 0.03, 0.03])


def test_the_result_points_at_the_rows_and_ranges_that_gain():
    rng = np.random.default_rng(0)
    age, shop = rng.permutation(ROWS).astype(float), rng.choice(["a", "b", "c"], ROWS)
    gains = noise(1, 0.3) + (age > 749) + 0.5 * (shop == "b")
    gains[12] = 40

    def train(fold, objective):
        return trial((gains * (objective != p2.FirstOrder()))[None].repeat(2, 0) - 1, fold)

    features = leads.array_features({"age": age, "shop": shop, "noise": noise(2)}, ROWS)
    found = examine(Subject(train, features=features), split_rows(np.ones(ROWS), None, 0), None)
    assert found.misspecified
    assert (found.gain, found.standard_error) == pytest.approx((gains.mean(), stats.sem(gains)))
    assert found.first_order.nll == pytest.approx(1)
    assert found.top_rows == {"row 12": 40}
    assert [(r.feature, r.condition) for r in found.regions] == [
        ("age", "> 749"),
        ("shop", "is 'b'"),
    ]
    assert found.regions[0].gain == pytest.approx(gains[age > 749].mean())
    assert "Where age > 749 (250 rows)" in str(found)


@pytest.mark.parametrize(
    ("errors", "symptom"),
    [
        (stats.norm(), None),
        (stats.t(3, scale=0.6), "heavy tails"),
        (stats.dgamma(8, scale=0.12), "two modes or a flat top"),
        (stats.expon(-1), "skew"),
        (stats.norm(scale=1.5), "over-dispersion"),
    ],
)
def test_symptoms_are_named(errors, symptom):
    predicted = p2.Distribution(NormalFamily(np.zeros((1, ROWS)), np.ones((1, ROWS))))
    assert leads.symptom(predicted, errors.rvs(ROWS, random_state=0)) == symptom
