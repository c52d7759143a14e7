"""Repairs of made-up held-out predictions, whose fault is known. Nothing here is trained."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import pacsquared as p2
from pacsquared._analysis.diagnosis.leads import array_features
from pacsquared._analysis.diagnosis.repairs import find_repairs
from pacsquared._analysis.diagnosis.result import Diagnosis
from pacsquared._core.families.counts import BernoulliFamily, PoissonFamily
from pacsquared._core.families.normal import NormalFamily
from pacsquared._core.outcomes import Outcomes

ROWS, RNG = 1000, np.random.default_rng(0)
A, B, NOISE = RNG.normal(size=(3, ROWS))
SITE, KIND, LINE = RNG.integers(25, size=ROWS), RNG.choice([*"uvw"], ROWS), 0.8 * A - 0.6 * B
FEATURES = array_features({"a": A, "b": B, "site": SITE, "kind": KIND}, ROWS)
RATE, BY_SITE = np.exp(1.2 + 0.5 * LINE), RNG.normal(size=25)[SITE]


def normal(y):
    """What a linear regression predicts."""
    design = np.column_stack([np.ones(ROWS), A, B])
    mean = design @ np.linalg.lstsq(design, y)[0]
    return NormalFamily(mean[None], np.full((1, ROWS), np.std(y - mean))), y


def poisson(factor=1):
    return PoissonFamily(RATE[None] * np.mean(factor)), RNG.poisson(RATE * factor)


def binomial(chance):
    return stats.binom(12, expit(LINE)[None]), RNG.binomial(12, chance)


def repairs(members, y, upper=None):
    return find_repairs(p2.Distribution(members), Outcomes.of(y, upper), FEATURES, np.arange(ROWS))


FAULTS = {
    ("over-dispersion",): poisson(RNG.gamma(3, 1 / 3, ROWS)),
    ("extra zeros",): poisson(RNG.random(ROWS) > 0.2),
    ("heavy tails",): normal(LINE + RNG.standard_t(3, ROWS)),
    ("spread",): normal(LINE + np.exp(0.4 * LINE) * NOISE),
    ("spread", "b"): normal(LINE + (0.3 + B**2) * NOISE),
    ("log scale",): normal(np.exp(0.5 * LINE + 0.4 * NOISE)),
    ("curve", "b"): normal(LINE + np.sin(2 * B) + NOISE),
    ("interaction", "a", "b"): (BernoulliFamily(LINE[None]), RNG.binomial(1, expit(LINE + A * B))),
    ("interaction", "a", "kind"): normal(LINE + A * (KIND == "v") + NOISE),
    ("predictor", "kind"): normal(LINE + (KIND == "v") + NOISE),
    ("varying intercept", "site"): normal(LINE + BY_SITE + NOISE),
    ("varying slope", "a", "site"): normal(LINE + 0.6 * A * BY_SITE + NOISE),
}


@pytest.mark.parametrize("fault", FAULTS, ids=" ".join)
def test_the_first_repair_is_the_planted_one(fault):
    first = repairs(*FAULTS[fault])[0]
    assert (first.kind, *first.columns) == fault


def test_the_gain_is_what_the_true_model_gains():
    (members, y), truth = FAULTS["over-dispersion",], stats.nbinom(3, 3 / (3 + RATE))
    gains, first = truth.logpmf(y) - members.log_prob(y)[0], repairs(members, y)[0]
    assert first.gain == pytest.approx(gains.mean(), abs=0.01)
    assert first.standard_error == pytest.approx(stats.sem(gains), rel=0.1)
    shapes = 4 * expit(LINE), 4 * expit(-LINE)
    assert "beta-binomial" in repairs(*binomial(RNG.beta(*shapes)))[0].description


def test_right_models_get_none_even_if_censored():
    members, y = normal(LINE + NOISE)
    censored = members, np.minimum(y, 0.5), np.where(y > 0.5, np.inf, y)
    for right in ((members, y), censored, poisson(), binomial(expit(LINE))):
        assert repairs(*right) == []


@pytest.mark.parametrize(
    ("finding", "gain", "words"),
    [
        ("inconclusive", 0.0252, "A sign of slight"),
        ("no gain", 0.0175, "A sign of slight"),
        ("no gain", 0.01, "No sign"),
    ],
)
def test_the_verdicts_words_agree_with_its_figures(finding, gain, words):
    found = Diagnosis(finding, gain, 0.006, 0.03, *[None] * 5, {}, None, [], [])
    assert found.verdict.startswith(words)
    mended = replace(found, repairs=repairs(*FAULTS["heavy tails",]))
    assert mended.verdict.startswith("The model can be mended")
    assert mended.leads[0].startswith("Heavy tails")
