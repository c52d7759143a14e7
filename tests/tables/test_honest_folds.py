"""Held-out figures are honest without being told of identifiers, leaks or repeated subjects."""

import warnings

import numpy as np
import pandas as pd
import pytest

import pacsquared as p2
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

rng = np.random.default_rng(0)


def patients(count, visits):
    people = pd.DataFrame(
        rng.normal([50, 170, 75], [12, 9, 12], (count, 3)).round(),
        columns=["age", "height", "weight"],
    )
    x = people.loc[people.index.repeat(visits)].assign(dose=rng.normal(size=count * visits))
    return x.reset_index(drop=True), np.repeat(rng.normal(0, 3, count), visits) + x[
        "dose"
    ].to_numpy() + rng.normal(size=len(x)) / 2


def coverage(model, x, y):
    with warnings.catch_warnings(action="ignore"):
        low, high = model.predict_distribution(x).interval(0.9)
    return np.mean((low <= y) & (y <= high))


@pytest.mark.parametrize(("count", "visits"), [(50, 10), (600, 3)])
def test_a_subjects_rows_are_held_out_together(count, visits):
    with pytest.warns(p2.DataWarning, match="repeat together, as if of"):
        model = PAC2Regressor(learners=["trees", "gaussian-process"]).fit(*patients(count, visits))
    assert coverage(model, *patients(2000, 1)) == pytest.approx(0.9, abs=0.07)


def test_a_serial_number_in_a_sorted_file_is_no_feature():
    x = pd.DataFrame(
        {"policy_number": np.sort(rng.choice(10**6, 500, replace=False)), "a": rng.normal(size=500)}
    )
    with pytest.warns(p2.DataWarning, match="policy_number"):
        model = PAC2Regressor(learners="trees").fit(x, np.sort(rng.normal(size=500)))
    assert (
        coverage(model, x.assign(policy_number=x["policy_number"] + 10**6), rng.normal(size=500))
        > 0.85
    )


def test_a_column_that_gives_the_target_away_is_named():
    x = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    y = 3 * x["a"] + rng.normal(size=300)
    with pytest.warns(p2.DataWarning, match="'with_tax' alone gives .* likely a leak"):
        PAC2Regressor(learners="trees").fit(x.assign(with_tax=1.2 * y), y)
    with pytest.warns(p2.DataWarning, match="'letter' alone gives .* likely a leak"):
        PAC2Classifier(learners="trees").fit(
            x.assign(letter=np.where(y > 0, "sent", "none")), y > 0
        )


def test_ordinary_columns_raise_no_alarm():
    rounded = rng.multivariate_normal([0, 0, 0], 0.7 + 0.3 * np.eye(3), 3000).round(1)
    x = pd.DataFrame(rounded, columns=list("abc")).assign(
        squared=rounded[:, 0] ** 2, twice=2 * rounded[:, 1]
    )
    with warnings.catch_warnings(action="error"):
        PAC2Regressor(learners="trees").fit(x, 5 * x["a"] + rng.normal(size=3000))
