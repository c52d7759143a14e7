"""Families of distributions over parameters. A posterior supplies the members."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from pacsquared._arrays import Tree
from pacsquared._checks import check_count, check_positive
from pacsquared._engine import noise
from pacsquared._engine.model import Model, Prior
from pacsquared._engine.trees import size, total
from pacsquared.errors import InputError

MAX_FULL_RANK = 5000
"""The most parameters under a full-rank posterior, whose optimiser then holds about 400 MB."""


class Posterior(ABC):
    """A family of distributions. Its learned state is a separate tree of arrays."""

    @abstractmethod
    def init(self, model: Model, key: jax.Array) -> Tree:
        """Return the state that training starts from."""

    @abstractmethod
    def sample(self, state: Tree, key: jax.Array, draws: int | None = None) -> Tree:
        """Return members, as parameters stacked on a first axis.

        A Gaussian gives ``draws`` of them, by default as many as in a training step. Particles
        are always returned whole.
        """

    @abstractmethod
    def penalty(self, state: Tree, prior: Prior) -> jax.Array:
        """Return KL(posterior, prior), or for particles their mean negative log prior."""

    def log_likelihoods(self, state: Tree, model: Model, batch: Tree, key: jax.Array) -> jax.Array:
        """Return the ``[members, rows]`` matrix of one training step."""
        return model.member_log_likelihoods(self.sample(state, key), batch)

    def locations(self, state: Tree) -> Tree:
        """Mark, as a prefix of the state, the parameter values: what weight decay shrinks."""
        return True


@dataclass(frozen=True)
class Ensemble(Posterior):
    """Equally weighted particles, initialised independently. The state stacks their parameters."""

    members: int = 4

    def __post_init__(self) -> None:
        check_count("members", self.members)

    def init(self, model: Model, key: jax.Array) -> Tree:
        keys = jax.vmap(lambda i: noise.as_key(noise.fold(key, i)))(jnp.arange(self.members))
        members = jax.vmap(lambda key: _initial(model, key))(keys)
        if self.members == 1 or _uses_key(model, keys[0]):
            return members
        # Equal members get equal gradients and would never part.
        white = noise.normal_like(key, jax.tree.map(lambda x: x[0], members), self.members)
        return jax.tree.map(lambda x, z: x + 0.05 * z, members, white)

    def sample(self, state: Tree, key: jax.Array, draws: int | None = None) -> Tree:
        return state

    def penalty(self, state: Tree, prior: Prior) -> jax.Array:
        return -jnp.mean(jax.vmap(prior.log_prob)(state))


class Point(Ensemble):
    """One particle, so that every objective gives the MAP estimate."""

    def __init__(self) -> None:
        super().__init__(members=1)

    def __repr__(self) -> str:
        return "Point()"


@dataclass(frozen=True, kw_only=True)
class Gaussian(Posterior):
    """What the Gaussian families share. The state holds ``mean`` and ``log_scale`` trees.

    Attributes:
        draws: Members drawn in each step. It is part of a second-order objective, not only of
            its noise: more draws reward diversity more.
        initial_scale: The standard deviation that every parameter starts with.
    """

    draws: int = 8
    initial_scale: float = 0.05

    def __post_init__(self) -> None:
        check_count("draws", self.draws)
        check_positive("initial_scale", self.initial_scale)

    def init(self, model: Model, key: jax.Array) -> Tree:
        mean = _initial(model, key)
        log_scale = jax.tree.map(lambda x: jnp.full_like(x, math.log(self.initial_scale)), mean)
        return {"mean": mean, "log_scale": log_scale}

    def sample(self, state: Tree, key: jax.Array, draws: int | None = None) -> Tree:
        draws = draws or self.draws
        white = noise.normal_like(noise.fold(key, 0), state["mean"], draws)
        return jax.tree.map(
            lambda mean, log_scale, shaped: mean[None] + jnp.exp(log_scale)[None] * shaped,
            state["mean"],
            state["log_scale"],
            self._correlate(state, white, noise.fold(key, 1), draws),
        )

    def penalty(self, state: Tree, prior: Prior) -> jax.Array:
        def leaf(mean: Any, log_scale: Any, inflation: Any, centre: Any, width: Any) -> Any:
            second_moment = (mean - centre) ** 2 + jnp.exp(log_scale) ** 2 * inflation
            return 0.5 * (second_moment * (1 / width) ** 2 - 1) - log_scale + jnp.log(width)

        mean = state["mean"]
        inflation, log_det = self._shape_terms(state)
        terms = jax.tree.map(leaf, mean, state["log_scale"], inflation, *prior.spread(mean))
        return total(terms) - 0.5 * log_det

    def locations(self, state: Tree) -> Tree:
        return {name: name == "mean" for name in state}

    def covariance(self, state: Tree) -> jax.Array:
        """Return the covariance matrix of the parameters, in ``ravel_pytree``'s order."""
        scale = jnp.exp(ravel_pytree(state["log_scale"])[0])
        return jnp.outer(scale, scale) * self._shape(state)

    # Every family's covariance is diag(scale) @ S @ diag(scale). The rest describes S.

    @abstractmethod
    def _shape(self, state: Tree) -> jax.Array:
        """S itself."""

    @abstractmethod
    def _shape_terms(self, state: Tree) -> tuple[Tree, jax.Array | float]:
        """The diagonal of S, as a tree like the parameters, and its log determinant."""

    @abstractmethod
    def _correlate(self, state: Tree, white: Tree, key: jax.Array, draws: int) -> Tree:
        """Turn standard normal draws into draws of covariance S."""


@dataclass(frozen=True, kw_only=True)
class MeanField(Gaussian):
    """A Gaussian with independent parameters."""

    def log_likelihoods(self, state: Tree, model: Model, batch: Tree, key: jax.Array) -> jax.Array:
        # Every objective is a sum over rows, so each row may have draws of its own. A model
        # that can draw its activations instead of its weights does so with far less work.
        local = getattr(model, "local_log_likelihoods", None)
        if local is None:
            return super().log_likelihoods(state, model, batch, key)
        scale = jax.tree.map(jnp.exp, state["log_scale"])
        log_lik: jax.Array = local(state["mean"], scale, batch, key, self.draws)
        return log_lik

    def _shape(self, state: Tree) -> jax.Array:
        return jnp.eye(size(state["mean"]))

    def _shape_terms(self, state: Tree) -> tuple[Tree, float]:
        return jax.tree.map(lambda _: 1.0, state["mean"]), 0.0

    def _correlate(self, state: Tree, white: Tree, key: jax.Array, draws: int) -> Tree:
        return white


@dataclass(frozen=True)
class LowRank(Gaussian):
    """A Gaussian whose covariance is a diagonal plus ``rank`` shared directions."""

    rank: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("rank", self.rank)

    def init(self, model: Model, key: jax.Array) -> Tree:
        state = super().init(model, key)
        flat = ravel_pytree(state["mean"])[0]
        # Exactly zero is a stationary point of the expected loss.
        factor = 0.01 * noise.normal(noise.fold(key, 0), (flat.size, self.rank), flat.dtype)
        return {**state, "factor": factor}

    def _shape(self, state: Tree) -> jax.Array:
        factor: jax.Array = state["factor"]
        return jnp.eye(len(factor)) + factor @ factor.T

    def _shape_terms(self, state: Tree) -> tuple[Tree, jax.Array]:
        factor = state["factor"]
        root = jnp.linalg.cholesky(jnp.eye(self.rank) + factor.T @ factor)
        return _inflation(state, factor), 2 * jnp.sum(jnp.log(jnp.diagonal(root)))

    def _correlate(self, state: Tree, white: Tree, key: jax.Array, draws: int) -> Tree:
        factor = state["factor"]
        shared = noise.normal(key, (draws, self.rank), factor.dtype)
        return _shifted(state, white, shared @ factor.T)


@dataclass(frozen=True, kw_only=True)
class FullRank(Gaussian):
    """A Gaussian with any covariance, held as a triangular factor with a unit diagonal."""

    def init(self, model: Model, key: jax.Array) -> Tree:
        count = size(jax.eval_shape(model.init, key))
        if count > MAX_FULL_RANK:
            raise InputError(
                f"a full-rank posterior takes at most {MAX_FULL_RANK:,} parameters and this "
                f"model has {count:,}; use a low-rank or mean-field one, or a smaller model"
            )
        state = super().init(model, key)
        return {**state, "factor": jnp.zeros((count, count), ravel_pytree(state["mean"])[0].dtype)}

    def _shape(self, state: Tree) -> jax.Array:
        root = jnp.eye(len(state["factor"])) + self._below(state)
        return root @ root.T

    def _shape_terms(self, state: Tree) -> tuple[Tree, float]:
        return _inflation(state, self._below(state)), 0.0

    def _correlate(self, state: Tree, white: Tree, key: jax.Array, draws: int) -> Tree:
        flat = jax.vmap(lambda draw: ravel_pytree(draw)[0])(white)
        return _shifted(state, white, flat @ self._below(state).T)

    @staticmethod
    def _below(state: Tree) -> jax.Array:
        # Adam moves every entry by about the learning rate, so without this scaling the noise
        # in a row's norm would grow with the number of parameters.
        factor = state["factor"]
        return jnp.tril(factor, -1) * min(1.0, 4 / math.sqrt(len(factor)))


def _initial(model: Model, key: jax.Array) -> Tree:
    params = jax.tree.map(jnp.asarray, model.init(key))
    leaves = jax.tree.leaves(params)
    if not leaves or not all(jnp.issubdtype(leaf.dtype, jnp.floating) for leaf in leaves):
        raise InputError("init must return a tree of floating-point arrays; write 0.0, not 0")
    # A weakly typed leaf would change type in the first step, and compile the loop again.
    return jax.tree.map(lambda leaf: leaf.astype(leaf.dtype), params)


def _uses_key(model: Model, key: jax.Array) -> bool:
    program = jax.make_jaxpr(model.init)(key).jaxpr
    return any(var is program.invars[0] for step in program.eqns for var in step.invars)


def _inflation(state: Tree, factor: jax.Array) -> Tree:
    return ravel_pytree(state["mean"])[1](1 + jnp.sum(factor**2, axis=1))


def _shifted(state: Tree, draws: Tree, flat: jax.Array) -> Tree:
    return jax.tree.map(jnp.add, draws, jax.vmap(ravel_pytree(state["mean"])[1])(flat))
