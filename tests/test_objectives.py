import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

import pacsquared as p2

OBJECTIVES = {
    "first-order": p2.FirstOrder(),
    "pac2": p2.SecondOrder(tight=False),
    "pac2t": p2.SecondOrder(),
    "pacm": p2.Mixture(),
}
WEIGHTS = np.array([0.5, 0.2, 0.05, 0.25])
# One row for each spread between members, from 1e-7 to 1e6 nats.
LOG_LIK = (np.random.default_rng(0).normal(size=(4, 27)) * np.logspace(-7, 6, 27)).astype(
    np.float32
)

each = pytest.mark.parametrize("name", OBJECTIVES)


def exact(name, column):
    """The paper's formulas in 60 digits: the diversity and its stopped gradient."""
    with mp.workdps(60):
        w = [mp.mpf(x) / mp.fsum(WEIGHTS) for x in WEIGHTS]
        start = [mp.mpf(float(x)) for x in column]
        top, mean = mp.exp(max(start)), mp.fdot(w, map(mp.exp, start))
        h = (mp.log(mean) - mp.log(top)) / (top - mean) ** 2 + 1 / (mean * (top - mean))

        def diversity(*log_lik):
            p = [mp.exp(x) for x in log_lik]
            variance = mp.fdot(w, [(x - mp.fdot(w, p)) ** 2 for x in p])
            gap = mp.log(mp.fdot(w, p)) - mp.fdot(w, log_lik)
            table = {"pac2": variance / (2 * top**2), "pac2t": h * variance, "pacm": gap}
            return table.get(name, mp.mpf(0))

        slopes = [
            mp.diff(diversity, start, tuple(order)) for order in np.eye(4, dtype=int).tolist()
        ]
        return float(diversity(*start)), [float(x) for x in slopes]


@pytest.fixture(scope="module")
def oracle():
    results = {name: [exact(name, column) for column in LOG_LIK.T] for name in OBJECTIVES}
    return {name: [np.array(x).T for x in zip(*r, strict=True)] for name, r in results.items()}


@each
@pytest.mark.parametrize("convert", [np.asarray, jnp.asarray, torch.tensor])
def test_float32_values_match_exact_arithmetic(name, convert, oracle):
    objective, (diversity, _) = OBJECTIVES[name], oracle[name]
    log_lik = convert(LOG_LIK)
    both = lambda x: (objective.diversity(x, WEIGHTS), objective(x, WEIGHTS))  # noqa: E731
    found, loss = (jax.jit(both) if convert is jnp.asarray else both)(log_lik)
    assert type(loss) is type(log_lik)
    assert loss.dtype == log_lik.dtype
    # The Jensen gap is a difference, so it is exact only relative to the spread.
    slack = 1e-6 * np.ptp(LOG_LIK, axis=0) if name == "pacm" else 0
    assert np.all(np.abs(np.asarray(found) - diversity) <= 2e-5 * diversity + slack)
    error = np.abs(np.asarray(loss) - (-WEIGHTS @ LOG_LIK - diversity))
    assert np.all(error <= 1e-6 * np.abs(LOG_LIK).max(axis=0))


@pytest.mark.parametrize("name", ["pac2", "pac2t"])
def test_float64_values_match_exact_arithmetic(name, oracle):
    found = OBJECTIVES[name].diversity(LOG_LIK.astype(float), WEIGHTS)
    assert_allclose(found, oracle[name][0], rtol=1e-12)


@each
def test_gradients_are_the_stopped_ones(name, oracle):
    expected = -WEIGHTS[:, None] - oracle[name][1]
    objective = OBJECTIVES[name]
    assert_allclose(
        jax.jit(jax.grad(lambda x: objective(x, WEIGHTS).sum()))(LOG_LIK), expected, atol=3e-6
    )
    tensor = torch.tensor(LOG_LIK, requires_grad=True)
    objective(tensor, WEIGHTS).sum().backward()
    assert_allclose(tensor.grad, expected, atol=3e-6)


@given(
    arrays(float, (5, 3), elements=st.floats(-1e4, 1e4)),
    arrays(float, 5, elements=st.just(0) | st.floats(1e-6, 1)).filter(np.any),
)
def test_each_objective_bounds_the_next(log_lik, weights):
    losses = np.array([objective(log_lik, weights) for objective in OBJECTIVES.values()])
    assert np.all(np.diff(losses, axis=0) <= 1e-12 * (1 + np.abs(log_lik).max()))
    assert np.all(OBJECTIVES["pac2"].diversity(log_lik, weights) <= 1 / 8 + 1e-15)
    assert np.all(OBJECTIVES["pac2t"].diversity(log_lik, weights) < 1)


@pytest.mark.parametrize("strength", [0, 0.4, 3])
@pytest.mark.parametrize("kind", [p2.SecondOrder, p2.Mixture])
def test_strength_multiplies_the_diversity(kind, strength):
    log_lik = LOG_LIK[:, 10:18].astype(float)
    expected = -log_lik.mean(axis=0) - strength * kind().diversity(log_lik)
    assert_allclose(kind(strength=strength)(log_lik), expected, rtol=1e-12)


@each
def test_a_member_of_weight_zero_is_ignored_whatever_it_holds(name):
    log_lik = torch.tensor([[-1.0] * 4, [-2.0] * 4, [np.nan, np.inf, -np.inf, 1e30]])
    log_lik.requires_grad_()
    loss = OBJECTIVES[name](log_lik, [3, 3, 0])
    loss.sum().backward()
    assert_allclose(loss.detach(), OBJECTIVES[name](log_lik.detach()[:2]), rtol=1e-6)
    assert torch.isfinite(log_lik.grad).all()
    assert not log_lik.grad[2].any()


def test_an_objective_of_ones_own_needs_only_its_diversity():
    class HalfGap(p2.Objective):
        def diversity(self, log_lik, weights=None):
            return p2.Mixture().diversity(log_lik, weights) / 2

    log_lik, weights = np.array([[-1.0, -4.0], [-2.0, -0.5], [-np.inf, 3.0]]), [3, 1, 0]
    np.testing.assert_allclose(HalfGap()(log_lik, weights), p2.Mixture(0.5)(log_lik, weights))
    with pytest.raises(p2.InputError, match="defines no diversity"):
        p2.Objective()(log_lik)


def test_an_impossible_member_leaves_the_mixture_finite():
    loss, gradient = jax.jit(jax.value_and_grad(lambda x: p2.Mixture()(x)[0]))(
        np.array([[-1], [-2], [-np.inf]], np.float32)
    )
    assert_allclose(loss, 1.78535, atol=1e-5)
    assert_allclose(gradient[:, 0], [-0.731, -0.269, 0], atol=1e-3)


@each
def test_an_impossible_row_is_infinite_and_nan_stays_nan(name):
    loss = OBJECTIVES[name](np.array([[-np.inf, np.nan], [-np.inf, 0.0]]))
    assert loss[0] == np.inf
    assert np.isnan(loss[1])


@each
def test_identical_members_have_no_diversity(name):
    log_lik = torch.full((3, 2), -5.0, requires_grad=True)
    loss = OBJECTIVES[name](log_lik)
    loss.sum().backward()
    assert_allclose(loss.detach(), 5)
    assert_allclose(log_lik.grad, -1 / 3, rtol=1e-6)


def test_half_precision_is_computed_in_float32():
    log_lik = torch.tensor(LOG_LIK[:, 8:18]).bfloat16()
    assert torch.equal(p2.SecondOrder()(log_lik), p2.SecondOrder()(log_lik.float()))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: p2.Mixture()(np.zeros(3)), r"\[members, rows\]"),
        (lambda: p2.Mixture()(np.zeros((2, 3, 4))), "sum a row's outputs"),
        (lambda: p2.Mixture()(np.zeros((2, 3)), [1, 1, 1]), "each of 2 members"),
        (lambda: p2.Mixture()(np.zeros((2, 3)), [2, -1]), "not negative"),
        (lambda: p2.Mixture()(np.zeros((2, 3)), [0, 0]), "not all 0"),
        (lambda: p2.Mixture(strength=-1), "strength"),
        (lambda: p2.SecondOrder(0.5), "name strength="),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(p2.InputError, match=message):
        call()


def test_unknown_array_types_are_refused():
    with pytest.raises(TypeError, match="NumPy, JAX or torch"):
        p2.SecondOrder()({"a": 1})
