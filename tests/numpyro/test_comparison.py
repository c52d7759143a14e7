"""The verdict and the warnings that follow from candidates' scores."""

import numpy as np
import pytest

from pacsquared.numpyro import Accuracy, Candidate, Comparison, Scores


def candidate(nll, problem=None, bias=0.0, crps_gain=0.0):
    """First order's NLL is 3, and every standard error is 0.1."""
    scores = Scores(np.array([-nll]), np.array([[-nll]]), np.ones(1))
    accuracy = Accuracy(1 - crps_gain, crps_gain, 0.1, bias, 0.1, 0.9, mean=2.0, sd=1.0)
    return Candidate(None, scores, 3 - nll, 0.1, {"y": accuracy}, problem)


@pytest.mark.parametrize(
    ("first", "other", "best", "last_line"),
    [
        (candidate(3), candidate(2), "other", "0.90  best"),
        (candidate(3), candidate(2.9), "first-order", "other over first order is within noise."),
        (
            candidate(3),
            candidate(2, bias=-1),
            "other",
            "is 1 (50%) too low; do not use it for means or totals.",
        ),
        (candidate(3), candidate(2, crps_gain=-0.3), "other", "is worse than first order's."),
        (candidate(3), candidate(2.9, "slow"), "first-order", "other has not converged: slow."),
        (candidate(3), candidate(2, "slow"), None, "as the fits have not converged."),
        (candidate(3, "slow"), candidate(2), None, "as the fits have not converged."),
    ],
)
def test_the_verdict(first, other, best, last_line):
    comparison = Comparison({"first-order": first, "other": other})
    assert comparison.best == best
    assert str(comparison).endswith(last_line)
