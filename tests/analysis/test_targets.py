"""The analyses on targets that are bounded, ordered or censored, and on copied rows."""

import numpy as np
import pandas as pd
import pytest

import pacsquared as p2
from pacsquared._tables.diagnosing import trials as tables
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(2, 120, 1))
Y, NEW_Y = (x[:, 0] + RNG.normal(size=len(x)) for x in (X, NEW))
QUICK = {"learners": "gaussian-process", "n_jobs": 1}


def test_censored_times_are_never_taken_for_exact_ones():
    times, seen = np.minimum(np.exp(Y), 2), np.exp(Y) < 2
    model = PAC2Regressor(learners="trees", likelihood="lognormal", n_jobs=1)
    model.fit(X, times, event=seen)
    new = np.minimum(np.exp(NEW_Y), 2)
    for call in (
        lambda: p2.certify(model, NEW, new),
        lambda: p2.diagnose(model, (NEW, new)),
        lambda: p2.combine(model, NEW, new),
        lambda: p2.combine([model, model], NEW, new),
        lambda: p2.diagnose(X, np.rec.fromarrays([seen, times])),
    ):
        with pytest.raises(p2.InputError, match="censored"):
            call()
    uncensored = p2.certify(lambda x: model.predict_distribution(x), NEW, np.exp(NEW_Y), bins=[1])
    assert uncensored.bound < 1


def test_a_pile_at_the_upper_bound_leaves_no_impossible_bin():
    model = PAC2Regressor(bounds=(None, 0), likelihood="normal", **QUICK).fit(X, np.minimum(Y, 0))
    certificate = p2.certify(model, NEW, np.minimum(NEW_Y, 0))
    assert certificate.predictor.edges[-1] < 0
    assert certificate.predictor(NEW)[:, -1].mean() == pytest.approx(0.55, abs=0.15)


def test_ordered_classes_keep_their_columns():
    order = np.array(["low", "mid", "high"])
    y, new = (order[np.digitize(each, [-0.5, 0.5])] for each in (Y, NEW_Y))
    model = PAC2Classifier(learners="trees", n_jobs=1).fit(X, pd.Categorical(y, order, True))
    certificate = p2.certify(model, NEW, new)
    assert certificate.predictor.classes.tolist() == order.tolist()
    assert certificate.empirical_error == np.mean(model.predict(NEW) != new)


def test_a_diagnosis_tests_one_named_likelihood():
    with pytest.raises(p2.InputError, match="name the one"):
        p2.diagnose(X, Y, likelihood="auto")


def test_copies_of_a_row_are_held_out_together(monkeypatch):
    def fit_folds(trainer, models, training, folds, *_):
        raise StopIteration(folds)

    monkeypatch.setattr(tables, "fit_folds", fit_folds)
    with pytest.raises(StopIteration) as stopped:
        p2.diagnose(np.tile(X, (3, 1)), np.tile(Y, 3))
    for fold in stopped.value.value:
        assert set(np.bincount(fold.held % len(Y))) == {0, 3}
