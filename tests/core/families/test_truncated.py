"""Cut counts, against sums over SciPy's masses."""

import numpy as np
import pytest
from scipy import stats

from pacsquared._core.families.counts import NegativeBinomialFamily, PoissonFamily
from pacsquared._core.families.truncated import TruncatedCountFamily

RATE = np.array([1e-9, 0.4, 7, 7, 90])
LOW, HIGH = np.array([[1, 1, 3, -np.inf, 2], [np.inf, np.inf, 9, 4, 20]])
COUNTS = np.arange(400.0)[:, None]


@pytest.mark.parametrize(
    ("whole", "truth"),
    [
        (PoissonFamily(RATE), stats.poisson(RATE)),
        (NegativeBinomialFamily(RATE, np.full(5, 2.0)), stats.nbinom(2, 2 / (2 + RATE))),
    ],
)
def test_a_cut_count_has_the_masses_moments_and_draws_of_its_part(whole, truth):
    family = TruncatedCountFamily(whole, LOW, HIGH)
    masses = truth.pmf(COUNTS) * (COUNTS >= LOW) * (COUNTS <= HIGH)
    masses /= masses.sum(axis=0)
    mean = (masses * COUNTS).sum(axis=0)
    variance = (masses * (COUNTS - mean) ** 2).sum(axis=0)
    np.testing.assert_allclose(family.mass(COUNTS), masses, atol=1e-6)
    np.testing.assert_allclose(family.cdf(COUNTS), masses.cumsum(axis=0), atol=1e-6)
    np.testing.assert_allclose([family.mean(), family.variance()], [mean, variance], atol=1e-6)
    drawn = family.map(lambda p: np.tile(p, (4000, 1))).sample(np.random.default_rng(0))
    assert (np.abs(drawn.mean(axis=0) - mean) < 5 * np.sqrt(variance / 4000) + 1e-6).all()
