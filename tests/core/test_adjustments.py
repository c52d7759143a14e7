"""What every adjustment must do, and that each finds the fault that it is for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import pacsquared as p2
from pacsquared._core.adjustments.base import least
from pacsquared._storage.codec import decode, encode

ROWS = 3000
rng = np.random.default_rng(0)
LEVEL = rng.normal(size=(1, ROWS))
TRUTHS = {
    "normal": p2.Normal().predictive(np.array([100 * LEVEL, 0 * LEVEL + 3])),
    "gamma": p2.Gamma().predictive(np.array([LEVEL, 0 * LEVEL - 1])),
    "counts": p2.NegativeBinomial().predictive(np.array([LEVEL / 2 + 2, 0 * LEVEL - 0.5])),
    "classes": p2.ClassDistribution(LEVEL[..., None] * [0, 1, 2], classes=list("abc")),
}
KINDS = [p2.Shift(), p2.Scale(), p2.Conformal()]


def fitted(adjustment, predicted, truth):
    outcomes = p2.Outcomes.of(truth.sample(1, joint=False)[0])
    return adjustment.fit(predicted, outcomes, outcomes.log_loss)


def regions(d):
    return d.sets(0.8) if hasattr(d, "sets") else np.column_stack(d.interval(0.8))


@pytest.mark.parametrize("truth", TRUTHS.values(), ids=TRUTHS)
@pytest.mark.parametrize("adjustment", KINDS, ids=repr)
def test_the_contract(adjustment, truth):
    y, wrong, arrays = truth.sample(1, seed=1, joint=False)[0], truth.widened(-0.3), {}
    assert_allclose(regions(adjustment(wrong[:20])), regions(wrong[:20]))
    found = fitted(adjustment, wrong, truth)
    assert type(found(wrong)) is type(wrong)
    assert found(wrong).log_prob(y).mean() > wrong.log_prob(y).mean() - 0.005
    assert_allclose(regions(found(wrong)[5:9]), regions(found(wrong[5:9])))
    stored = decode(encode(found, arrays), arrays)
    assert_allclose(regions(stored(wrong[:20])), regions(found(wrong[:20])))


@pytest.mark.parametrize("truth", TRUTHS.values(), ids=TRUTHS)
@pytest.mark.parametrize("error", [-1.0, 0.0, 0.3])
def test_a_scale_undoes_a_wrong_spread(truth, error):
    assert fitted(p2.Scale(), truth.widened(error), truth).log_factor == pytest.approx(
        -error, abs=0.1
    )


@pytest.mark.parametrize(
    ("name", "error", "within"), [("normal", 900, 2), ("gamma", -2, 0.05), ("counts", 0.3, 0.06)]
)
def test_a_shift_undoes_a_wrong_level(name, error, within):
    found = fitted(p2.Shift(), TRUTHS[name].shifted(error), TRUTHS[name])
    assert found.by == pytest.approx(-error, abs=within)


def test_a_shift_gives_classes_their_rates_and_leaves_an_unseen_one_possible():
    truth = TRUTHS["classes"]
    found = fitted(p2.Shift(), truth.shifted([1, 0, -1]), truth)
    assert_allclose(found.by, [-1, 0, 1], atol=0.15)
    outcomes = p2.Outcomes.of(["a", "b"] * 10)
    shifted = p2.Shift().fit(truth[:20], outcomes, outcomes.log_loss)(truth[:20])
    assert 0.002 < shifted.probabilities()[:, 2].mean() < 0.05


def test_the_search_finds_far_near_and_no_minima():
    assert least(lambda x: np.hypot(1, x - 300), 0.2, 1e3) == pytest.approx(300, abs=0.02)
    assert least(lambda x: special.logsumexp([x, 0.1 - x]), 0.2, 4) == pytest.approx(0.05, abs=2e-3)
    assert least(lambda x: 1.0, 0.2, 4) == 0
    assert least(lambda x: x, 0.2, 4) == -4
