"""An argument of the wrong type or shape gets an InputError that names the remedy."""

import jax
import numpy as np
import optax
import pandas as pd
import pytest

import pacsquared as p2
from pacsquared import bounds
from pacsquared.sklearn import PAC2Regressor

pytestmark = pytest.mark.usefixtures("quick_compilation")

Y = np.linspace(-1, 1, 40)
MODEL = p2.Model(jax.random.normal, lambda mean, y: -((y - mean) ** 2))
LINE = p2.NetworkModel(p2.Linear(1), p2.Normal())
FITTED = p2.Fitted(MODEL, p2.Ensemble(2), np.float32([-1, 1]))
LEARNER = p2.Learner(MODEL, p2.Ensemble(2), p2.Mixture(), optax.sgd(0.1), rows=40)
MATRIX, RAGGED = -np.ones((2, 40)), [[1.0, 2.0], [3.0]]
FRAME = pd.DataFrame({"x": Y, "y": Y})


def coin(x):
    return np.full((len(x), 2), 0.5)


CALLS = {
    "p2.fit(MODEL, RAGGED)": "equal lengths",
    "p2.fit(MODEL, np.ma.masked_less(Y, 0))": "fill them",
    "p2.fit(MODEL, Y.astype('m8[s]'))": "must be numeric",
    "p2.fit(MODEL, Y, weights='equal')": "real numbers",
    "p2.fit(MODEL, Y, key=pd.Series([1, 2]))": "key must be",
    "p2.fit(MODEL, Y, validation=p2.Stream(list, 3))": "as arrays",
    "p2.fit(MODEL, p2.Stream(lambda: None, 3))": "yield the batches",
    "p2.fit(p2.Model(0.0, MODEL.log_likelihood), Y)": r"function of \(key\)",
    "p2.fit(p2.Model(MODEL.init, lambda m, x, y: x), Y)": r"function of \(params, batch\)",
    "p2.fit(p2.Model(lambda key: 'a', MODEL.log_likelihood), Y)": "one array",
    "p2.fit(p2.Model(MODEL.init, lambda m, y: None), Y)": "one array",
    "p2.fit(LINE, (Y, {'y': Y}))": "y one array",
    "p2.fit(LINE, ({'x': Y}, Y))": "x must be one array",
    "p2.NetworkModel(p2.MLP, p2.Normal())": "a network such as",
    "p2.MLP(2, hidden=2.5)": "whole number",
    "p2.Training(devices=2)": r"jax\.devices\(\)",
    "p2.Training(checkpoint=True)": "path",
    "p2.Learner(MODEL, p2.Point(), p2.Mixture(), optax.adam, 3)": r"optax\.adam\(0\.01\)",
    "p2.Learner(MODEL, p2.Point(), p2.Mixture, optax.sgd(1), 3)": r"SecondOrder\(\)",
    "p2.Learner(MODEL, p2.Point(), p2.Mixture(), optax.sgd(1), Y)": "rows must be",
    "LEARNER.step(FITTED.state, Y, 0)": "what init returned",
    "LEARNER.terms(FITTED.state, Y, 'key')": "key must be",
    "LEARNER.terms(FITTED.state, Y, 0, weights='equal')": "real numbers",
    "p2.Fitted(MODEL, p2.Ensemble, None)": "a posterior such as",
    "FITTED.save(None)": "path of a file",
    "p2.Mixture()(RAGGED)": "one array",
    "p2.Mixture()(FRAME)": "NumPy, JAX or torch",
    "p2.Mixture()(np.array([['a']]))": "real numbers",
    "p2.Mixture()(MATRIX, weights='equal')": "real numbers",
    "bounds.jensen(MATRIX, weights={'a': 1})": "real numbers",
    "bounds.kl_inverse([0.1, 0.2], 1)": "one number",
    "bounds.held_out(Y, 40)": "one number",
    "bounds.held_out(0.1, 40, limits=1)": "least and the greatest",
    "bounds.pac_bayes_kl(0.1, 40, kl=Y)": "one number",
    "bounds.tandem(RAGGED)": "equal length",
    "bounds.pac_bayes(MATRIX, order=2, psi=1, log_peak='top')": "real numbers",
    "p2.certify(coin, None, Y)": "rows are missing",
    "p2.certify(coin, Y[:2], RAGGED)": "one list or array",
    "p2.certify(coin, Y, [{}] * 40)": "each label",
    "p2.certify(lambda x: RAGGED, Y, Y)": "equal length",
    "p2.certify([coin, coin], Y, Y > 0, weights='equal')": "real numbers",
    "p2.certify(PAC2Regressor(), FRAME, Y)": "not fitted",
    "p2.certify(PAC2Regressor, FRAME, Y)": "is a class",
    "p2.certify(LINE, Y, Y, method='first-order', bins=[0], training=9)": r"Training\(\)",
    "p2.combine(FITTED)": r"combine\(mixture, x, y\)",
    "p2.combine([PAC2Regressor()] * 2, FRAME, Y)": "not fitted",
    "p2.combine(MATRIX, smoothing=Y)": "between 0 and 1",
    "p2.combine([RAGGED, RAGGED], y=[0, 1], votes=True)": "one list or array",
    "p2.diagnose(MODEL)": r"call diagnose\(model, data\)",
    "p2.diagnose(FITTED, Y, Y)": r"call diagnose\(mixture, \(x, y\)\)",
    "p2.diagnose(FRAME, 'y', groups='x')": "any of .*group,",
    "p2.diagnose(FRAME, 'y', weight=Y)": "given by name",
    "p2.diagnose(FRAME, None)": "column's name",
    "p2.diagnose(FITTED, Y, groups=[None, 'a'] * 20)": "fill the missing",
    "p2.diagnose(p2.Fitted(MODEL, p2.Point(), np.zeros(1)), Y)": "has one member",
    "p2.diagnose(PAC2Regressor(), (FRAME, Y))": "not fitted",
}


@pytest.mark.parametrize(("call", "remedy"), CALLS.items(), ids=list(CALLS))
def test_the_error_names_the_remedy(call, remedy):
    with pytest.raises(p2.InputError, match=remedy):
        eval(call, globals() | {"bounds": bounds, "PAC2Regressor": PAC2Regressor})
