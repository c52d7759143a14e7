import numpy as np
from numpy.testing import assert_allclose
from statsmodels.miscmodels.ordinal_model import OrderedModel

from pacsquared._tables.learners.ordered_logit import OrderedLogit
from pacsquared.sklearn import PAC2Classifier


def test_it_agrees_with_statsmodels_and_is_saved(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 3))
    y = np.digitize(x @ [1.0, -0.5, 0] + rng.logistic(size=3000), [-1.5, 0, 2.5])
    expected = OrderedModel(y, x, distr="logit").fit(method="bfgs", disp=False).predict(x[:50])
    model = PAC2Classifier(learners=[OrderedLogit()], ordered=[0, 1, 2, 3]).fit(x, y)
    model.save(tmp_path / "m.p2")
    found = PAC2Classifier.load(tmp_path / "m.p2").predict_proba(x[:50])
    assert_allclose(found, expected, atol=0.015)
