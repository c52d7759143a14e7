"""The likelihoods' means, in JAX."""

from typing import Any

import jax
import jax.numpy as jnp

from pacsquared._core.likelihoods.base import Likelihood, bounded_exp
from pacsquared._core.likelihoods.bernoulli import Bernoulli
from pacsquared._core.likelihoods.categorical import Categorical
from pacsquared._core.likelihoods.lognormal import LogNormal
from pacsquared._core.likelihoods.normal import Normal
from pacsquared._core.likelihoods.student_t import StudentT
from pacsquared._core.likelihoods.zero_inflated import ZeroInflated
from pacsquared._engine.usercode import is_built_in
from pacsquared.errors import InputError


def expected(likelihood: Likelihood, raw: Any) -> jax.Array:
    """The mean for parameters ``[size, ...]``; NaN where it is the whole prediction."""
    if hasattr(likelihood, "mean"):
        return jnp.asarray(likelihood.mean(raw))
    if isinstance(likelihood, Bernoulli | Categorical):
        return jnp.full_like(raw[0], jnp.nan)
    if not is_built_in(likelihood):
        raise InputError(
            f'the objective "auto" keeps the mean, which {type(likelihood).__name__} does not '
            "give; add a method mean(raw), in JAX"
        )
    if isinstance(likelihood, ZeroInflated):
        return jax.nn.sigmoid(-raw[-1]) * expected(likelihood.counts, raw[:-1])
    if isinstance(likelihood, Normal | StudentT):
        return jnp.asarray(raw[0])
    excess = Normal()._scale(raw, jnp) ** 2 / 2 if isinstance(likelihood, LogNormal) else 0
    return jnp.asarray(bounded_exp(raw[0] + excess, jnp))
