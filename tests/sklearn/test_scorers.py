"""The scorers take weights as scikit-learn's own do."""

import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline

import pacsquared as p2
from pacsquared.sklearn import PAC2Regressor, crps_scorer, log_scorer

X, Y, WEIGHTS = np.zeros((8, 1)), np.arange(8.0), np.arange(8.0) ** 2
SPLIT = [(np.arange(4), np.arange(4, 8))]


class Standard(DummyRegressor):
    def predict_distribution(self, X):
        return p2.Normal(1.0).predictive(np.zeros((1, 1, len(X))))


def weighted_search(estimator, scoring):
    search = GridSearchCV(estimator, {}, scoring=scoring, cv=SPLIT, refit=False)
    return search.fit(X, Y, sample_weight=WEIGHTS).cv_results_


def expected(score):
    return np.average(
        getattr(Standard().predict_distribution(X), score)(Y)[4:], weights=WEIGHTS[4:]
    )


def test_a_dictionary_of_scorers_is_given_the_weights():
    found = weighted_search(Standard(), {"log": log_scorer, "crps": crps_scorer})
    assert found["mean_test_log"] == pytest.approx(expected("log_prob"))
    assert found["mean_test_crps"] == pytest.approx(-expected("crps"))


def test_under_routing_weights_must_be_asked_for_or_declined():
    with config_context(enable_metadata_routing=True):
        estimator = Standard().set_fit_request(sample_weight=True)
        asked = log_scorer.set_score_request(sample_weight=True)
        declined = log_scorer.set_score_request(sample_weight=False)
        with pytest.raises(UnsetMetadataPassedError, match="set_score_request"):
            weighted_search(estimator, log_scorer)
        scoring = {"asked": pickle.loads(pickle.dumps(asked)), "declined": declined}
        found = weighted_search(estimator, scoring)
    assert found["mean_test_asked"] == pytest.approx(expected("log_prob"))
    assert found["mean_test_declined"] == pytest.approx(log_scorer(Standard(), X[4:], Y[4:]))


@pytest.mark.parametrize("role", ["event", "y_upper"])
def test_censoring_is_routed_to_the_scorer_or_its_lack_is_refused(role):
    rng = np.random.default_rng(0)
    x, lifetimes = rng.normal(size=(120, 1)), rng.lognormal(size=120)
    y, upper = np.minimum(lifetimes, 2), np.where(lifetimes < 2, lifetimes, np.inf)
    given = {role: upper if role == "y_upper" else lifetimes < 2}
    with config_context(enable_metadata_routing=True):
        model = PAC2Regressor(learners="trees", likelihood="lognormal")
        found = cross_validate(
            *(model.set_fit_request(**{role: True}), x, y),
            params=given,
            scoring=log_scorer,
            cv=[(np.arange(80), np.arange(80, 120))],
            return_estimator=True,
        )
    (model,) = found["estimator"]
    censored = model.predict_distribution(x).log_prob(y, upper)[80:].mean()
    assert found["test_score"] == pytest.approx(censored)
    for scorer in (log_scorer, crps_scorer):
        with pytest.raises(p2.InputError, match="not told which outcomes were seen"):
            scorer(make_pipeline(model), x, y)


def test_unusable_weights_and_outcomes_are_refused():
    with pytest.raises(p2.InputError, match="8 finite numbers"):
        log_scorer(Standard(), X, Y, WEIGHTS[1:])
    with pytest.raises(p2.InputError, match="pass y"):
        crps_scorer(Standard(), X, None)
