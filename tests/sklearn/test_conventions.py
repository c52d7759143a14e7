"""scikit-learn's own checks."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

pytestmark = pytest.mark.usefixtures("quick_compilation")

SMALL = {
    "learners": "network",
    "hidden": (),
    "members": 1,
    "steps": 60,
    "learning_rate": 0.2,
    "batch_size": 32,
}
EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data": (
        "batches and folds are drawn by row, so a weight equals a repeat only in expectation"
    )
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    [
        PAC2Regressor(learners=["trees", "gaussian-process"]),
        PAC2Regressor(**SMALL),
        PAC2Classifier(**SMALL),
    ],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES,
)
def test_check_estimator(estimator, check):
    check(estimator)
