import subprocess
import sys

import jax
import numpy as np
import pytest
import torch

import pacsquared as p2

OBJECTIVES = [p2.FirstOrder(), p2.SecondOrder(), p2.SecondOrder(tight=False), p2.Mixture(0.5)]
# Rows whose members agree closely, differ somewhat and differ wildly.
LOG_LIK = (np.random.default_rng(0).normal(size=(3, 5)) * [1e-4, 0.1, 1, 10, 300]).astype("f4")
WEIGHTS = np.array([1.0, 2.0, 5.0], "f4")


def losses(log_lik, weights):
    return [objective(log_lik, weights) for objective in OBJECTIVES]


def gradients(function, log_lik, weights):
    log_lik = log_lik.clone().requires_grad_()
    values = torch.stack(function(log_lik, weights))
    return values, [torch.autograd.grad(v.sum(), log_lik, retain_graph=True)[0] for v in values]


def test_values_and_gradients_are_those_of_jax():
    def summed(log_lik):
        values = losses(log_lik, WEIGHTS)
        return [value.sum() for value in values], values

    expected, values = jax.jit(jax.jacrev(summed, has_aux=True))(LOG_LIK)
    ours = gradients(losses, torch.tensor(LOG_LIK), torch.tensor(WEIGHTS))
    np.testing.assert_allclose(ours[0].detach(), values, rtol=1e-5, atol=1e-9)
    np.testing.assert_allclose(torch.stack(ours[1]), expected, rtol=1e-5, atol=1e-7)


@pytest.mark.filterwarnings("error::UserWarning")
def test_weighted_objectives_compile_as_one_graph():
    def total(log_lik, weights):
        return [OBJECTIVES[2](log_lik, weights) + OBJECTIVES[3](log_lik, [3.0, 0.0, 1.0])]

    compiled = torch.compile(total, fullgraph=True, backend="aot_eager")
    arguments = torch.tensor(LOG_LIK), torch.tensor(WEIGHTS)
    torch.testing.assert_close(gradients(compiled, *arguments), gradients(total, *arguments))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_costs_the_objectives_no_precision(dtype):
    log_lik = torch.tensor(LOG_LIK).to(dtype)
    with torch.autocast("cpu", dtype):
        values = losses(log_lik, None)
    torch.testing.assert_close(values, losses(log_lik.float(), None), rtol=0, atol=0)


def test_training_never_imports_jax():
    script = """
import sys, torch, pacsquared as p2, pacsquared.torch
ensemble = pacsquared.torch.Ensemble(lambda: torch.nn.Linear(2, 1))
p2.SecondOrder()(ensemble(torch.ones(3, 2))[..., 0]).sum().backward()
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("extra", ["torch", "numpyro"])
def test_an_integration_without_its_extra_says_what_to_install(extra):
    script = f"import sys; sys.modules['{extra}'] = None; import pacsquared.{extra}"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert f"pip install 'pacsquared[{extra}]'" in result.stderr.splitlines()[-1]
