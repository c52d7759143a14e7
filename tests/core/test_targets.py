"""What every kind of target must do."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pacsquared as p2
from pacsquared._core.registry import TARGETS, posed
from pacsquared._core.targets.classes import Classes
from pacsquared._core.targets.heads import Heads
from pacsquared._storage.codec import decode, encode

ROWS = 400
rng = np.random.default_rng(0)
AMOUNTS, COUNTS = rng.gamma(3, 40, ROWS), rng.poisson(3, ROWS).astype(float)
CASES = {name: COUNTS if name.endswith(("poisson", "binomial")) else AMOUNTS for name in TARGETS}
CASES |= {
    "hurdle-gamma": AMOUNTS * (COUNTS > 2),
    "rounded normal": COUNTS,
    "classes": COUNTS.astype(int) % 3,
}


@pytest.fixture(params=CASES, scope="module")
def case(request):
    outcomes, name = p2.Outcomes.of(CASES[request.param]), request.param
    sample = p2.Sample(outcomes, np.zeros(ROWS))
    kind, likelihood = (Classes, p2.Categorical(3)) if name == "classes" else posed(name)
    target = kind.fit(sample.examined("auto") if name.startswith("rounded") else sample, likelihood)
    raw = np.repeat(target.initial(2)[:, :, None], ROWS, axis=2)
    return target, outcomes, target.settled(Heads(raw, np.full((2, ROWS), 0.5)))


def test_its_baseline_is_near_the_outcomes(case):
    target, outcomes, _ = case
    d = target.constant(target.baseline, np.zeros(1))
    if target.classifies:
        assert_allclose(d.probabilities()[0], np.bincount(outcomes.y[:, 0]) / ROWS, atol=0.01)
    else:
        assert 0.45 < d.mean() / outcomes.y.mean() < 1.1


def test_members_are_scored_as_their_distributions_are(case):
    """The two differ by the change of units, which is the same for all members."""
    target, outcomes, heads = case
    exposure, (y, ends) = np.zeros(ROWS), target.encoded(outcomes)
    both = Heads.mixed(
        [heads, target.moved(heads, 0.3 * np.eye(len(target.centre(heads)))[0, :, None, None])]
    )
    gaps = target.log_likelihoods(both.raw, y, ends, exposure) - target.mixture(
        both, exposure
    ).member_log_probs(outcomes.y)
    assert_allclose(gaps - gaps[0], 0, atol=1e-3)


def test_its_link_rises_with_the_outcome(case):
    target, outcomes, _ = case
    linked = target.link(target.encoded(outcomes)[0], target.offsets(np.zeros(ROWS)))
    assert linked.shape == (ROWS, target.width)
    assert (np.diff(linked[np.argsort(outcomes.y[:, 0]), -1]) >= 0).all()


def test_members_that_drift_still_give_a_distribution(case):
    target, outcomes, heads = case
    wild = target.settled(Heads(heads.raw + 50 * rng.normal(size=heads.raw.shape), heads.shares))
    d = target.mixture(wild, np.zeros(ROWS))
    assert np.isfinite(d.probabilities() if target.classifies else d.mean()).all()
    assert not np.isnan(outcomes.log_prob(d)).any()


def test_it_is_stored(case):
    (target, outcomes, heads), arrays = case, {}
    again = decode(encode(replace(target), arrays), arrays)
    assert type(again) is type(target)
    assert_allclose(
        *(outcomes.log_prob(each.mixture(heads, np.zeros(ROWS))) for each in (again, target))
    )
