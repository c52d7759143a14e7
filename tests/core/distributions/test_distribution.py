import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pacsquared as p2
from pacsquared._core.adjustments.conformal import Conformal, conformity
from pacsquared._core.families.counts import PoissonFamily as Poisson
from pacsquared._core.families.normal import NormalFamily as Normal
from pacsquared._core.families.student_t import StudentTFamily as StudentT


def normals(loc, scale, weights=None):
    loc = np.array(loc, float).reshape(len(loc), *np.shape(loc)[1:] or (1,))
    return p2.Distribution(Normal(loc, np.broadcast_to(scale, loc.shape)), weights)


def test_weights_are_normalised():
    assert_allclose(normals([0, 0], 1.0, [1, 1]).log_prob(0), -0.918939, atol=1e-6)


def test_a_member_of_weight_zero_is_ignored():
    assert normals([3, np.nan], 1.0, [2, 0]).quantile(0.5) == 3


def test_variance_splits_into_within_and_between():
    d = normals([0, 4], 2.0)
    assert (d.variance(), d.variance_within(), d.variance_between()) == (8, 4, 4)


def test_quantiles_of_nearly_equal_members_far_from_zero():
    assert_allclose(normals([4e6, 4e6 + 0.003], 2e5).quantile(0.01), 3_534_730, atol=1)


def test_count_quantiles_are_the_least_that_reach_the_level():
    d = p2.Distribution(Poisson(np.full((3, 1), 3.0)))
    assert d.quantile([d.cdf(2)[0], 0.05, 0.95])[:, 0].tolist() == [2, 1, 6]


def test_two_levels_for_two_rows():
    found = normals([[0, 10]], 1.0).quantile([0.05, 0.95])
    assert_allclose(found, [[-1.64485, 8.35515], [1.64485, 11.64485]], atol=1e-5)


def test_a_column_of_outcomes_never_broadcasts():
    d, y = normals(np.arange(9).reshape(3, 3), 1.0), np.array([1.0, 2, 3])
    for method in (d.log_prob, d.cdf, d.crps):
        assert_array_equal(method(y[:, None]), method(y))
        with pytest.raises(p2.InputError, match="shape"):
            method(np.ones((3, 3)))


@pytest.mark.parametrize(
    "family",
    [Normal, lambda loc, s: StudentT(loc, s, 3 + s), lambda loc, s: Poisson(np.exp(loc) * s)],
)
def test_a_row_does_not_depend_on_the_others(family):
    rng = np.random.default_rng(0)
    members = family(rng.normal(size=(11, 7)) * 2, rng.uniform(0.1, 9, (11, 7)))
    whole, alone = p2.Distribution(members), p2.Distribution(members.map(lambda p: p[:, 4:5]))
    for answer in (lambda d: d.quantile(0.2), lambda d: d.crps(2), lambda d: d.variance()):
        assert answer(whole)[4] == answer(alone)[0]
    assert_allclose(whole.log_prob(2)[4], alone.log_prob(2)[0], rtol=1e-14)


def test_samples_are_seeded_and_pick_a_member_for_each_row():
    d = normals(np.outer([-1, 1], np.ones(400)), 0.01)
    assert_array_equal(d.sample(3, seed=5), d.sample(3, seed=5))
    spreads = [d.sample(500, joint=joint).sum(axis=1).std() for joint in (False, True)]
    assert spreads == pytest.approx([20, 400], rel=0.15)


def test_several_outputs_are_scored_and_drawn_jointly():
    d = normals(np.ones((2, 5, 3)) * np.array([-4, 4])[:, None, None], 1.0)
    assert_allclose(d.log_prob(np.full((5, 3), 4)), np.log(0.5) - 3 * 0.918939, atol=1e-5)
    assert d.quantile([0.1, 0.9]).shape == (2, 5, 3)
    assert d.crps(0).shape == (5, 3)
    assert np.corrcoef(d.sample(400)[:, 0].T)[0, 2] > 0.9


def test_crps_of_large_counts_is_near_the_normal_one():
    found = p2.Distribution(Poisson(np.full((1, 1), 1e7))).crps(1e7 + 2000)
    assert_allclose(found, normals([1e7], 1e7**0.5).crps(1e7 + 2000), rtol=1e-3)


@pytest.mark.parametrize("level", [0, 1, 90, np.nan])
def test_levels_outside_the_unit_interval_are_refused(level):
    with pytest.raises(p2.InputError, match="between 0 and 1"):
        normals([0], 1.0).interval(level)


def test_class_distribution():
    probabilities = np.array([[[0.6, 0.3, 0.1]], [[0.2, 0.1, 0.7]]])
    d = p2.ClassDistribution(np.log(probabilities), [3, 1], ["a", "b", "c"])
    assert_allclose(d.probabilities(), [[0.5, 0.25, 0.25]])
    assert_allclose(d.log_prob(["c"]), np.log(0.25))
    assert d.mode() == ["a"]
    assert [d.sets(level).sum() for level in (0.4, 0.7, 0.8)] == [1, 2, 3]
    assert (d.sample(10_000) == "a").mean() == pytest.approx(0.5, abs=0.025)
    with pytest.raises(p2.InputError, match="'d' is not a class"):
        d.log_prob(["d"])


@pytest.mark.parametrize("kind", ["real", "count", "class"])
def test_conformal_regions_cover_although_the_model_is_wrong(kind):
    rng = np.random.default_rng(0)

    def draw(rows):
        x = rng.uniform(2, 6, (1, rows))
        if kind == "real":
            return normals(x, 1.0), rng.normal(x[0], 2)
        if kind == "count":
            return p2.Distribution(Poisson(x)), rng.poisson(x[0] * rng.gamma(3, 1 / 3, rows))
        return p2.ClassDistribution(x[..., None] * np.arange(8)), rng.integers(0, 8, rows)

    def coverage(d, y):
        if kind == "class":
            return d.sets(0.8)[np.arange(len(y)), y].mean()
        low, high = d.interval(0.8)
        return ((low <= y) & (y <= high)).mean()

    assert coverage(*draw(2000)) < 0.73
    trials = [(conformity(*draw(19)), *draw(50)) for _ in range(400)]
    mean = np.mean([coverage(Conformal(scores)(d), y) for scores, d, y in trials])
    assert 0.78 < mean < 0.83  # 0.8 with a standard error of 0.005.


def test_too_few_calibration_rows_give_an_infinite_interval():
    assert Conformal(np.full(5, 0.3))(normals([0], 1.0)).interval(0.9) == (-np.inf, np.inf)


@pytest.mark.parametrize(("least", "error"), [(1e-4, 1e-9), (1e-15, 1e-8), (1e-300, 1e-6)])
def test_normal_quantiles_keep_their_digits_in_both_tails(least, error):
    d = p2.Normal(scale=2.0).predictive(np.array([[[3.0], [-200.0]]]))
    levels = np.geomspace(least, 0.4, 30)
    assert_allclose(d.quantile(levels)[:, 0], -200 + 2 * stats.norm.ppf(2 * levels), 0, error)
    high = 1 - levels[levels > 1e-15]
    assert_allclose(d.quantile(high)[:, 0], 3 + 2 * stats.norm.isf(2 * (1 - high)), 0, error)
