"""What every Predictor promises. A new kind goes in ``PREDICTORS``, fitted to rows like X."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pacsquared as p2
from pacsquared._analysis.predictors import as_predictor
from pacsquared.numpyro import Predictor
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

pytestmark = pytest.mark.usefixtures("quick_compilation")

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(150, 2)), RNG.normal(size=(200, 2))
Y = 2 * X[:, 0] + RNG.normal(size=150)
LABELS = np.array(["low", "mid", "high"])[np.digitize(Y, [-1, 1])]


def engine():
    weight, bias = jnp.tile(jnp.array([2.0, 0.0]), (2, 1, 1)), jnp.array([[-0.3], [0.3]])
    model = p2.NetworkModel(p2.Linear(2), p2.Normal(1.0))
    return p2.Fitted(model, p2.Ensemble(2), {"network": [{"weight": weight, "bias": bias}]})


def bayesian():
    def model(x, y=None):
        mean = x @ numpyro.sample("b", dist.Normal().expand([2]))
        numpyro.sample("y", dist.Normal(mean), obs=y)

    return Predictor.from_samples(model, {"b": [[1.9, 0.1], [2.1, -0.1]]})


PREDICTORS = {
    "table regressor": lambda: PAC2Regressor(learners="gaussian-process").fit(X, Y),
    "table classifier": lambda: PAC2Classifier(learners="trees").fit(X, LABELS),
    "engine": engine,
    "NumPyro": bayesian,
    "scikit-learn": lambda: as_predictor(
        make_pipeline(StandardScaler(), LogisticRegression()).fit(X, LABELS)
    ),
}


@pytest.fixture(scope="module", params=PREDICTORS)
def case(request):
    """A predictor, its distributions of new rows, and outcomes drawn from those."""
    predictor = PREDICTORS[request.param]()
    predicted = predictor.predict_distribution(NEW)
    return predictor, predicted, predicted.sample(1, joint=False)[0]


def test_it_gives_one_distribution_for_each_row(case):
    predictor, predicted, y = case
    assert isinstance(predictor, p2.Predictor)
    assert isinstance(predicted, p2.Distribution | p2.ClassDistribution)
    assert predicted.log_prob(y).shape == (len(NEW),)
    assert np.isfinite(predicted.log_prob(y)).all()


@pytest.mark.parametrize("rows", [slice(None, None, -1), slice(7, 8)])
def test_a_row_s_distribution_owes_nothing_to_the_others(case, rows):
    predictor, predicted, y = case
    alone = predictor.predict_distribution(NEW[rows]).log_prob(y[rows])
    assert alone == pytest.approx(predicted.log_prob(y)[rows], abs=1e-5)


def test_it_is_evaluated_as_its_distribution_is(case):
    predictor, predicted, y = case
    found = p2.evaluate(predictor, y, features=NEW)
    assert found.scores["nll"] == pytest.approx(-predicted.log_prob(y).mean())
    assert found.scores["skill"] > 0.2


def test_it_is_certified(case):
    predictor, predicted, y = case
    if isinstance(predicted, p2.Distribution):
        found = p2.certify(predictor, NEW, y, bins=[0])
        chances = np.column_stack([predicted.cdf(0), predicted.sf(0)])
    else:
        found, chances = p2.certify(predictor, NEW, y), predicted.probabilities()
    assert found.predictor(NEW) == pytest.approx(0.99 * chances + 0.01 / chances.shape[1])
    assert found.empirical_loss < found.bound


def test_it_is_combined_with_another(case):
    predictor, predicted, y = case
    blurred = predicted.widened(np.log(4))
    found = p2.combine([predictor, lambda x: blurred], NEW, y)
    assert found.model_scores == pytest.approx(
        [-each.log_prob(y).mean() for each in (predicted, blurred)], abs=1e-4
    )
    assert found.weights["stacking"][0] > 0.8
