"""Conformal coverage by simulation, on valid data that is hostile to it."""

import numpy as np
import pytest

from benchmarks import conformal


@pytest.mark.parametrize("case", conformal.CASES)
def test_the_coverage_is_at_least_the_level(case):
    rates = [conformal.coverage(case, seed) for seed in range(12)]
    assert np.mean(rates) >= conformal.LEVEL - 2.5 * np.std(rates) / np.sqrt(len(rates))
