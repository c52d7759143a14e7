"""Fits in files."""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pacsquared as p2

pytestmark = pytest.mark.usefixtures("quick_compilation")

X = np.float32(np.random.default_rng(0).normal(size=(9, 2)))


def network(hidden=3, activation="tanh", likelihood=None):
    return p2.NetworkModel(p2.MLP(2, hidden, activation), likelihood or p2.Normal(0.5))


def written(posterior, **options):
    shapes = jax.eval_shape(lambda key: posterior.init(network(), key), jax.random.key(0))
    rng = np.random.default_rng(1)
    state = jax.tree.map(lambda x: np.float32(rng.normal(size=x.shape)), shapes)
    return p2.Fitted(network(), posterior, state, **options)


@pytest.mark.parametrize("posterior", [p2.Point(), p2.LowRank(2, draws=3)], ids=repr)
def test_a_loaded_fit_has_the_same_members(posterior, tmp_path):
    fitted = written(posterior, draws=5, key=jax.random.key(7))
    fitted.save(tmp_path / "fit.p2")
    loaded = p2.Fitted.load(tmp_path / "fit.p2", network())
    assert (loaded.posterior, loaded.history) == (posterior, None)
    jax.tree.map(assert_array_equal, loaded.members, fitted.members)


def test_a_certified_fit_keeps_its_certified_draws(tmp_path):
    fitted = written(p2.MeanField(), draws=5)
    certified = p2.certify(fitted, X, X[:, 0], method="first-order", bins=[0]).predictor.model
    certified.save(tmp_path / "fit.p2")
    loaded = p2.Fitted.load(tmp_path / "fit.p2", network())
    jax.tree.map(assert_array_equal, loaded.members, certified.members)
    fast = replace(fitted, key=certified.key).members
    assert not np.allclose(jax.tree.leaves(fast)[0], jax.tree.leaves(certified.members)[0])


def test_bfloat16_survives_a_checkpoint_and_a_file(tmp_path, monkeypatch):
    model = p2.Model(
        lambda key: {"half": jnp.zeros(2, jnp.bfloat16), "full": jnp.zeros(())},
        lambda p, x: -jnp.sum((x - 1 - p["half"] - p["full"]) ** 2, axis=1),
    )
    training = p2.Training(steps=20, checks=2, checkpoint=tmp_path / "checkpoint")
    fitted = p2.fit(model, X, posterior=p2.Point(), training=training)
    assert np.all(fitted.members["half"] != 0)
    monkeypatch.delattr("pacsquared._engine.loop.run_chunk")
    fitted.save(tmp_path / "fit.p2")
    resumed = p2.fit(model, X, posterior=p2.Point(), training=training)
    for again in (resumed, p2.Fitted.load(tmp_path / "fit.p2", model)):
        assert again.members["half"].dtype == jnp.bfloat16
        jax.tree.map(assert_array_equal, again.members, fitted.members)
        assert_array_equal(again.history.loss, fitted.history.loss)
    with pytest.raises(p2.InputError, match=r"not written by Fitted\.save"):
        p2.Fitted.load(training.checkpoint, model)


@dataclass(frozen=True)
class Own(p2.Ensemble):
    pass


def test_a_posterior_of_ones_own_is_given_again(tmp_path):
    written(Own(2)).save(tmp_path / "fit.p2")
    with pytest.raises(p2.InputError, match="pass one as posterior="):
        p2.Fitted.load(tmp_path / "fit.p2", network())
    assert p2.Fitted.load(tmp_path / "fit.p2", network(), posterior=Own(2)).posterior == Own(2)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (network(hidden=4), "hidden was"),
        (network(activation="relu"), "activation was tanh and is now relu"),
        (network(likelihood=p2.Normal(2)), "scale was 0.5"),
        (network(likelihood=p2.Poisson()), "likelihood was Normal"),
        (p2.Model(lambda key: jnp.zeros(3), lambda p, x: x), "is now absent"),
        (None, "something like"),
    ],
)
def test_another_model_is_refused(model, message, tmp_path):
    written(p2.Point()).save(tmp_path / "fit.p2")
    with pytest.raises(p2.InputError, match=message):
        p2.Fitted.load(tmp_path / "fit.p2", model)
