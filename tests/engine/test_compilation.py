"""What compiled code must not keep, share, round or wrap."""

import gc
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.extend.backend import get_backend
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pacsquared as p2
from pacsquared._engine import fitted, noise
from pacsquared._engine.programs import bounded_jit

pytestmark = pytest.mark.usefixtures("quick_compilation")

KEY = jax.random.key(0)
SHIFT = [0.0]
TRAINING = p2.Training(steps=200, learning_rate=0.2, checks=1)


def init(key):
    return jnp.zeros(())


def shifted(mean, y):
    return -50 * (y - mean - SHIFT[0]) ** 2


@dataclass(frozen=True)
class Shifted:
    def init(self, key, width):
        return jnp.zeros(width)

    def apply(self, members, x):
        return members[..., None] + SHIFT[0] + 0 * x[None, None]


def test_a_new_model_reads_what_its_functions_read_now():
    y, found = np.zeros(8), []
    for SHIFT[0] in (0.0, 3.0):
        mean = p2.fit(p2.Model(init, shifted), y, posterior=p2.Point(), training=TRAINING).members
        network = p2.NetworkModel(Shifted(), p2.Normal(1.0))
        predicted = p2.Fitted(network, p2.Point(), {"network": np.zeros((1, 1))}).predict(y)
        found.append([mean[0], predicted.mean()[0]])
    assert_allclose(found, [[0, 0], [-3, 3]], atol=0.02)


@pytest.mark.parametrize(
    "init",
    [
        lambda key: (jax.random.split(key), jnp.zeros(2))[1],
        jax.jit(lambda key: jnp.ones(2)),
        lambda key: 0 * jax.random.normal(key, (2,)),
        lambda key: jnp.ones(2) * jax.random.bernoulli(key),
    ],
    ids=["split", "jitted", "signed zeros", "two values"],
)
def test_members_start_apart_however_init_treats_its_key(init):
    members = jax.jit(lambda key: p2.Ensemble(5).init(p2.Model(init, None), key))(KEY)
    assert len(np.unique(np.asarray(members) + 0.0, axis=0)) == 5


def test_members_that_differ_are_left_as_init_gave_them():
    model = p2.Model(lambda key: (jax.random.normal(key), jnp.zeros(2)), None)
    assert not np.any(jax.jit(lambda key: p2.Ensemble(5).init(model, key))(KEY)[1])


def test_members_part_from_a_start_where_they_had_met():
    model = p2.Model(init, lambda mean, y: -0.5 * (y - mean) ** 2)
    met = p2.Fitted(model, p2.Ensemble(2), np.zeros(2, np.float32))
    options = {"posterior": met.posterior, "objective": p2.Mixture(), "training": TRAINING}
    found = p2.fit(model, np.repeat([-3.0, 3.0], 64), start=met, **options)
    assert_allclose(np.sort(found.members), [-3, 3], atol=0.1)


ECHO = p2.Model(init, lambda mean, x: mean + x % 10)


@pytest.mark.parametrize("large", [np.int64([2**31]), np.int64([-(2**31) - 1]), np.uint64([2**32])])
def test_integers_that_would_wrap_are_refused(large):
    for call in (
        lambda: p2.fit(ECHO, large),
        lambda: p2.fit(ECHO, [1], validation=large),
        lambda: p2.fit(ECHO, p2.Stream(lambda: [large], rows=1)),
        lambda: p2.Fitted(ECHO, p2.Point(), np.zeros(1)).log_prob(large),
        lambda: p2.Learner(ECHO, p2.Point(), p2.Mixture(), optax.sgd(1), 1).terms(0.0, large, KEY),
    ):
        with pytest.raises(p2.InputError, match="cannot; subtract an origin"):
            call()


def test_integers_that_fit_are_kept():
    point = p2.Fitted(ECHO, p2.Point(), np.zeros(1, np.float32))
    assert_array_equal(point.log_prob(np.array([2**31 - 1], ">i8")), [7])
    with jax.enable_x64():
        assert_array_equal(replace(point).log_prob(np.int64([2**40])), [6])


def live_programs():
    gc.collect()
    return len(get_backend().live_executables())


def test_only_the_latest_programs_are_kept_and_threads_share_them():
    traces = []

    @bounded_jit(keep=2)
    def double(x):
        traces.append(len(x))
        return 2 * x

    before = live_programs()
    for width in (1, 2, 1, 3, 1, 4, 5, 5):
        assert_array_equal(double(np.ones(width)), np.full(width, 2))
    assert traces == [1, 2, 3, 4, 5]
    assert live_programs() - before <= 2
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(double, np.ones((4, 6))))
    assert traces.count(6) == 1


def test_fits_of_many_widths_keep_a_bounded_number_of_programs():
    model, live = p2.Model(init, lambda mean, x: mean * x[:, 0]), []
    for width in range(1, 9):
        p2.fit(model, np.ones((2, width)), posterior=p2.Point(), training=p2.Training(steps=1))
        live += [live_programs()] if width >= 6 else []
    assert live[-1] <= live[0]


def product_precisions(function, *arguments):
    text = jax.jit(function).lower(*arguments).as_text()
    return {"HIGHEST" in line for line in re.findall(r".*stablehlo\.dot_general.*", text)}


@pytest.mark.parametrize("posterior", [p2.LowRank(2), p2.FullRank()], ids=repr)
def test_covariance_factors_are_multiplied_at_full_precision(posterior):
    model = p2.Model(lambda key: jnp.zeros(3), None)
    state = jax.eval_shape(lambda key: posterior.init(model, key), KEY)

    def uses(state):
        drawn = posterior.sample(state, KEY).sum()
        return drawn + posterior.penalty(state, model.prior) + posterior.covariance(state).sum()

    assert product_precisions(jax.value_and_grad(uses), state) == {True}


def test_predictions_are_multiplied_at_full_precision():
    model, x = p2.NetworkModel(p2.MLP(2, 3), p2.Normal()), np.ones((5, 2))
    members = jax.eval_shape(lambda key: p2.Ensemble(4).init(model, key), KEY)
    assert product_precisions(fitted._raw_outputs, model, members, x) == {True}
    assert product_precisions(fitted._score, model, members, (x, x[:, 0])) == {True}


def test_a_certificates_noise_is_normal_and_not_cut_off(monkeypatch):
    draw = jax.jit(lambda key: noise.exact_normal(key, (100_000,), jnp.float32))
    assert stats.kstest(draw(KEY), "norm").pvalue > 1e-4
    monkeypatch.setattr(jax.random, "bits", lambda key, shape, dtype: jnp.zeros(shape, dtype))
    assert 9 < jax.jit(lambda key: noise.exact_normal(key, (), jnp.float32))(KEY) < 10
