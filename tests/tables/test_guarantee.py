"""Coverage within groups and classes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pacsquared as p2
from benchmarks.conformal import GROUPED, LEVEL, Overconfident, coverage_within, people
from pacsquared._core.distributions.conformal import Conformity
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

POOR = {"learners": [Overconfident(-2.0)]}
OLD, NEW = people(np.random.default_rng(0), 1500), people(np.random.default_rng(1), 600)
OLD.loc[:19, "region"] = "reef"
FEATURES = ["age", "region"]


@pytest.fixture(scope="module")
def regional():
    model = PAC2Regressor(conformal_by="region", likelihood="normal", **POOR)
    with pytest.warns(p2.DataWarning, match=r"too few were of 'region' = 'reef' \(\d rows?\)"):
        return model.fit(OLD[FEATURES], OLD["amount"])


def test_each_row_has_the_order_statistic_of_its_own_group_and_output():
    tails = np.random.default_rng(0).uniform(0, 0.5, (19 + 39, 2))
    found = Conformity.of(tails, np.repeat([7, 2], [19, 39])).within(np.array([2, 7, 2]))
    d = p2.Distribution(stats.norm(np.zeros((1, 3, 2)))).replace(conformity=found)
    second, fourth = np.sort(tails[:19], axis=0)[1], np.sort(tails[19:], axis=0)[3]
    assert_allclose(d.interval(0.9)[0], stats.norm.ppf([fourth, second, fourth]), atol=1e-4)
    again = p2.Distribution.concatenate([d[1], d[[0, 2]]])
    assert_allclose(again.interval(0.9)[1], d.interval(0.9)[1][[1, 0, 2]])
    with pytest.raises(p2.InputError, match="differ in their conformal"):
        p2.Distribution.concatenate([d, d.replace(conformity=None)])


@pytest.mark.parametrize("case", GROUPED)
def test_every_cell_is_covered_where_the_plain_guarantee_fails_one(case):
    rates = pd.DataFrame([coverage_within(case, seed) for seed in range(4)]).mean()
    assert rates.min() > LEVEL - 0.07
    assert rates.mean() == pytest.approx(LEVEL, abs=0.03)
    assert coverage_within(case, 0, asked=False).min() < LEVEL - 0.07


def test_a_small_or_new_group_is_unbounded_and_leaves_the_others_alone(regional):
    rows = pd.DataFrame({"age": 40.0, "region": ["city", "reef", "moon", None, "island"]})
    with pytest.warns(p2.DataWarning) as notices:
        low, high = regional.predict_distribution(rows).interval(0.9)
    assert "for 3 of 5 rows, a group or class has under 9" in str(notices[-1].message)
    assert np.isinf(high - low).tolist() == [False, True, True, True, False]
    assert high[4] > 2 * high[0]
    assert np.bincount(regional.model_.adjustments[-1].cells).tolist().count(0) == 2
    assert np.unique(regional.model_.adjustments[-1].cells, return_counts=True)[1].min() >= 5


@pytest.mark.filterwarnings("error")
def test_groups_survive_saving_and_recalibrating(regional):
    before = regional.predict_distribution(NEW[FEATURES]).interval(0.8)
    again = pickle.loads(pickle.dumps(regional))
    assert_array_equal(again.predict_distribution(NEW[FEATURES]).interval(0.8), before)
    assert "each group of 'region'" in again.selection_.describe()
    wider = NEW["amount"] * np.where(NEW["region"] == "town", 10, 1)
    after = again.recalibrate(NEW[FEATURES], wider).predict_distribution(NEW[FEATURES])
    growth = pd.Series(after.interval(0.8)[1] / before[1]).groupby(NEW["region"]).median()
    assert growth["town"] > 4 * growth["city"]


def test_classes_keep_their_thresholds_under_labels_that_sort_otherwise():
    old, new = (np.array(["10", "2", "9"])[each["label"]] for each in (OLD, NEW))
    model = PAC2Classifier(conformal="per-class", learners="trees").fit(OLD[["age"]], old)
    sets = model.predict_distribution(NEW[["age"]]).sets(0.9)
    for k, label in enumerate(model.classes_):
        assert 0.75 < sets[new == label, k].mean() < 0.99
    numbered = model.model_.predict_distribution(NEW[["age"]]).sets(0.9)
    assert model.model_.classes != tuple(model.classes_)
    assert_array_equal(sets, numbered[:, np.argsort(model.model_.classes)])
    assert sets.any(axis=1).all()
    assert model.selection_.coverage == pytest.approx(0.9, abs=0.02)
    assert "for each class; 90% sets held 9" in model.selection_.describe()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conformal": "per-class"}, "no classes"),
        ({"conformal_by": ["regoin"]}, "did you mean 'region'"),
        ({"conformal_by": ["band"], "exposure": "band"}, "'band' is not one"),
    ],
)
def test_what_cannot_be_covered_is_refused(options, message):
    with pytest.raises(p2.InputError, match=message):
        PAC2Regressor(**options).fit(OLD[[*FEATURES, "band"]], OLD["amount"].abs())
