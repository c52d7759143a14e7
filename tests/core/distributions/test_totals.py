"""Joint draws and totals, against what sums of normal and binomial parts are known to be."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import pacsquared as p2
from pacsquared._core.adjustments.correlation import Correlation
from pacsquared._core.distributions.copula import Copula, Part
from pacsquared._core.distributions.dependence import Following
from pacsquared._core.distributions.mixing import Mixing
from pacsquared._core.distributions.totals import Totals
from pacsquared._core.families.normal import NormalFamily


def normal(rows, dependence):
    return p2.Distribution(
        NormalFamily(np.ones((1, rows)), np.ones((1, rows))), dependence=dependence
    )


def stores(rows, count):
    """Rows of a store correlate at 0.36."""
    return normal(
        rows, Copula(np.inf, parts=(Part(np.arange(rows) % count, np.full((1, rows), 0.6)),))
    )


def test_a_total_has_the_variance_of_what_rows_share_and_of_what_they_do_not():
    d = stores(600, 3)
    each = 200**2 * 0.36 + 200 * 0.64
    assert_allclose(d.total().variance(), [3 * each], rtol=0.1)
    by_store = d.total(by=pd.Series(list("cab") * 200, name="store"))
    assert by_store.to_frame().index.equals(pd.Index(list("abc"), name="store"))
    assert_allclose(by_store.variance(), each, rtol=0.1)
    assert_allclose(by_store.mean(), 200, atol=5 * (each / 4096) ** 0.5)
    assert d.sample(400, joint=False).sum(axis=1).var() == pytest.approx(600, rel=0.3)


@pytest.mark.parametrize("kind", ["copula", "member", "following"])
def test_rows_that_come_in_parts_still_move_together(kind):
    shared = p2.Distribution(
        stats.norm(stats.norm.ppf(np.linspace(0.005, 0.995, 100))[:, None] * np.full(40, 0.6), 0.8)
    )
    d = {"copula": stores(40, 1), "member": shared, "following": normal(40, Following(shared))}[
        kind
    ]
    totals = Totals()
    for start in range(0, 40, 10):
        totals.add(d[start : start + 10], np.full(10, start // 20))
    halves = totals.distribution()
    assert_allclose(halves.total().variance(), 40**2 * 0.36 + 40 * 0.64, rtol=0.12)


def test_many_rows_take_little_memory_and_keep_what_they_share_as_the_draws_thin():
    d, totals = normal(20_000, Copula(1000.0)), Totals()
    tracemalloc.start()
    totals.add(d[:500], np.zeros(500, int))
    totals.add(d[500:], np.zeros(19_500, int))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6
    assert_allclose(totals.distribution().std(), (20_000**2 / 1000 + 20_000) ** 0.5, rtol=0.12)


def test_counts_of_classes_have_the_error_of_the_training_rows_rates():
    chances = np.array([0.7, 0.25, 0.05])
    logits = np.broadcast_to(np.log(chances), (1, 900, 3))
    d = p2.ClassDistribution(logits, classes=["paid", "late", "lost"], dependence=Copula(300.0))
    counts = d.total()
    assert counts.discrete
    assert "lost_upper_90" in counts.to_frame()
    assert_allclose(counts.mean()[0], 900 * chances, atol=2)
    assert_allclose(counts.variance()[0], chances * (1 - chances) * (900 + 900**2 / 300), rtol=0.1)
    assert_array_equal(counts.sample(5).sum(axis=2), 900)
    assert (d.sample(200) == "late").mean() == pytest.approx(0.25, abs=0.01)


def test_a_move_of_one_logit_moves_the_counts_as_softmax_says():
    logits, move = np.array([0.0, 1.0, -1.0]), np.array([0.0, 0.2, 0.0])
    copula = Copula(np.inf, np.broadcast_to(move, (1, 800, 3)))
    d = p2.ClassDistribution(np.broadcast_to(logits, (1, 800, 3)), dependence=copula)
    chances = special.softmax(logits)
    swing = 400 * (special.softmax(logits + move) - special.softmax(logits - move))
    assert_allclose(d.total().variance()[0], swing**2 + 800 * chances * (1 - chances), rtol=0.12)


def test_targets_are_drawn_at_the_correlation_that_held_out_rows_showed():
    rng = np.random.default_rng(0)
    centres = np.broadcast_to(np.array([-0.7, 0.7])[:, None, None], (2, 1500, 2))
    d = p2.Distribution(
        NormalFamily(centres, np.full(centres.shape, 0.7)), dependence=Copula(np.inf)
    )
    assert np.corrcoef(d[0].sample(3000)[:, 0].T)[0, 1] == pytest.approx(0.5, abs=0.06)
    y = rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 1500)
    d = Correlation().fit(d, p2.Outcomes.of(y), None)(d)
    for joint in (True, False):
        assert np.corrcoef(d[0].sample(3000, joint=joint)[:, 0].T)[0, 1] == pytest.approx(
            0.9, abs=0.03
        )


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("store", "one label for each of 3"),
        ([1, 2], "one label"),
        (["a", None, "b"], "row 1 has no"),
        (pd.Series(list("aab"), [7, 6, 5]), "another order"),
    ],
)
def test_labels_that_do_not_part_the_rows_are_refused(by, message):
    with pytest.raises(p2.InputError, match=message):
        stores(3, 1).replace(index=pd.Index([5, 6, 7])).total(by=by)


def test_the_total_of_no_rows_is_zero():
    assert stores(3, 1)[:0].total().mean() == 0


def test_joined_blocks_of_one_headed_members_keep_every_rows_share():
    """A table model predicts many rows in blocks, whose shares have a column for each row."""
    mixing = Mixing(np.ones(1), np.ones((1, 3)), np.zeros(1, int))
    block = normal(3, Copula(np.inf)).replace(mixing=mixing)
    assert p2.Distribution.concatenate([block, block]).total().mean() == pytest.approx(6, abs=0.2)
