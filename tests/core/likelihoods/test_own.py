"""A likelihood written outside the package serves the engine and tables, and is saved."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pacsquared as p2
from pacsquared._storage import codec
from pacsquared.sklearn import PAC2Regressor

pytestmark = pytest.mark.usefixtures("quick_compilation")


@dataclass(frozen=True)
class Laplaces(p2.Continuous):
    loc: np.ndarray
    scale: np.ndarray

    def log_prob(self, y):
        return stats.laplace.logpdf(y, self.loc, self.scale)

    def cdf(self, y):
        return stats.laplace.cdf(y, self.loc, self.scale)

    def quantile(self, level):
        return stats.laplace.ppf(level, self.loc, self.scale)

    def mean(self):
        return self.loc

    def variance(self):
        return 2 * self.scale**2

    def sample(self, rng):
        return rng.laplace(self.loc, self.scale)


@dataclass(frozen=True)
class Laplace(p2.Numeric):
    size = 2

    def log_prob(self, raw, y):
        return -jnp.abs(y - raw[0]) * jnp.exp(-raw[1]) - raw[1] - jnp.log(2)

    def family(self, raw):
        return Laplaces(raw[0], np.exp(raw[1]))


X = np.random.default_rng(0).normal(size=(1500, 1))
NOISE = np.random.default_rng(1).laplace(size=1500)


def test_the_engine_fits_it():
    fitted = p2.fit(p2.NetworkModel(p2.Linear(1), Laplace()), (X, 2 * X[:, 0] + NOISE))
    assert_allclose(
        fitted.predict([[1.0]]).quantile([0.5, 0.95])[:, 0], [2, 2 + np.log(10)], atol=0.2
    )


def test_a_table_fits_it_in_the_targets_units_and_saves_it(tmp_path, monkeypatch):
    small = {"hidden": (), "objective": "first-order", "steps": 300, "learning_rate": 0.05}
    model = PAC2Regressor(likelihood=Laplace(), **small).fit(X, 5000 + 200 * X[:, 0] + 100 * NOISE)
    d = model.predict_distribution([[1.0]])
    assert_allclose(d.quantile([0.5, 0.99])[:, 0], [5200, 5200 + 100 * np.log(50)], atol=35)
    model.save(tmp_path / "m.p2")
    loaded = PAC2Regressor.load(tmp_path / "m.p2")
    assert loaded.likelihood == Laplace()
    assert_array_equal(loaded.predict(X), model.predict(X))
    for name in [name for name in codec._CLASSES if name.endswith(".Laplace")]:
        monkeypatch.delitem(codec._CLASSES, name)
    with pytest.raises(p2.InputError, match=r"your own class \S+\.Laplace; define or import"):
        PAC2Regressor.load(tmp_path / "m.p2")


def test_a_class_of_the_same_name_elsewhere_does_not_stand_in(monkeypatch):
    monkeypatch.setattr(codec, "_CLASSES", {})

    def defined_in(module):
        return type("Twin", (codec.Stored,), {"__module__": module})

    first = defined_in("pricing")
    saved = codec.encode(first(), {})
    defined_in("reserving")
    assert type(codec.decode(saved, {})) is first
    del codec._CLASSES[saved["kind"]]
    assert type(codec.decode(saved, {})).__module__ == "reserving"  # A class may move.
    defined_in("__main__")
    with pytest.raises(codec.UnknownClassError, match=r"pricing\.Twin"):
        codec.decode(saved, {})
