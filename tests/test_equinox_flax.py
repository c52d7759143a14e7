"""The recipes of docs/equinox-flax.md, run as they are printed."""

import re
from pathlib import Path

import jax
import numpy as np
import pytest

import pacsquared as p2

PAGE = (Path(__file__).parents[1] / "docs" / "equinox-flax.md").read_text(encoding="utf-8")


def recipe(heading):
    namespace = {}
    for section in (PAGE, PAGE.split(f"\n## {heading}\n")[1]):
        exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], namespace)
    return namespace["model"]


@pytest.mark.parametrize("heading", ["Equinox", "Flax NNX", "Flax Linen"])
def test_a_recipe_learns_two_modes(heading, quick_compilation):
    model, rng = recipe(heading), np.random.default_rng(0)
    x = rng.normal(size=(600, 2))
    y = x[:, 0] + rng.choice([-3, 3], 600) + rng.normal(size=600)
    fitted = p2.fit(
        model,
        {"x": x[:400], "y": y[:400]},
        posterior=p2.Ensemble(3),
        objective=p2.Mixture(),
        training=p2.Training(steps=300, learning_rate=0.05, checks=1),
    )
    # The true distribution scores 2.11, and the best single network 5.9.
    assert -fitted.log_prob({"x": x[400:], "y": y[400:]}).mean() < 2.4

    def gaussian_step(key):
        state = p2.MeanField().init(model, key)
        return p2.MeanField(draws=5).log_likelihoods(state, model, {"x": x, "y": y}, key)

    assert jax.eval_shape(gaussian_step, jax.random.key(0)).shape == (5, 600)
