"""Families of distributions over parameters. A posterior supplies the members."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from pacsquared._arrays import Tree
from pacsquared._checks import check_count, check_positive
from pacsquared._engine import noise
from pacsquared._engine.model import Model
from pacsquared._engine.priors import AnyPrior, LogPrior
from pacsquared._engine.trees import count_rows, size, total
from pacsquared._engine.usercode import one_array
from pacsquared.errors import InputError

MAX_FULL_RANK = 5000
"""The most parameters under a full-rank posterior, whose optimiser then holds about 400 MB."""

_JITTER = 0.05
_KL_DRAWS = 4096

# Accelerators round a product's inputs to 8 or 11 bits by default. The draws would then not be
# those of the covariance whose KL is paid.
_matmul = partial(jnp.matmul, precision="highest")


class Posterior(ABC):
    """A family of distributions. Its learned state is a separate tree of arrays."""

    @abstractmethod
    def init(self, model: Model, key: jax.Array) -> Tree:
        """Choose where training starts.

        Args:
            model: The model whose parameters the family covers.
            key: A random key.

        Returns:
            The state, as a tree of arrays.
        """

    @abstractmethod
    def sample(self, state: Tree, key: jax.Array, draws: int | None = None) -> Tree:
        """Draw members.

        Args:
            state: The learned arrays.
            key: A random key.
            draws: How many a Gaussian gives; by default as many as in a training step.
                Particles are always returned whole.

        Returns:
            Parameters stacked on a first axis.
        """

    @abstractmethod
    def penalty(self, state: Tree, prior: Any) -> jax.Array:
        """Measure the distance from the prior.

        Args:
            state: The learned arrays.
            prior: A model's ``prior``, whose ``log_prob`` takes one set of parameters.

        Returns:
            KL(posterior, prior) in nats, or for particles their mean negative log prior.
        """

    def step_penalty(self, state: Tree, prior: Any, key: jax.Array) -> jax.Array:
        """Estimate ``penalty`` cheaply and without bias, for one training step.

        Args:
            state: The learned arrays.
            prior: A model's ``prior``.
            key: The step's random key.

        Returns:
            By default, ``penalty`` itself.
        """
        return self.penalty(state, prior)

    def log_likelihoods(self, state: Tree, model: Model, batch: Tree, key: jax.Array) -> jax.Array:
        """Score a batch in one training step.

        Args:
            state: The learned arrays.
            model: The model.
            batch: Rows of data.
            key: The step's random key.

        Returns:
            Log-likelihoods of shape ``[members, rows]``.
        """
        return model.member_log_likelihoods(self.sample(state, key), batch)

    def locations(self, state: Tree) -> Tree:
        """Say what weight decay shrinks.

        Args:
            state: The learned arrays.

        Returns:
            A prefix of the state that is true where it holds parameter values.
        """
        return True


@dataclass(frozen=True)
class Ensemble(Posterior):
    """Equally weighted particles, initialised independently. The state stacks their parameters.

    Args:
        members: How many particles.
    """

    members: int = 4

    def __post_init__(self) -> None:
        check_count("members", self.members)

    def init(self, model: Model, key: jax.Array) -> Tree:
        keys = jax.vmap(lambda i: noise.as_key(noise.fold(key, i)))(jnp.arange(self.members))
        members = jax.vmap(lambda key: _initial(model, key))(keys)
        return members if self.members == 1 or model.starts_apart else parted(members, key)

    def sample(self, state: Tree, key: jax.Array, draws: int | None = None) -> Tree:
        return state

    def penalty(self, state: Tree, prior: Any) -> jax.Array:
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

    Args:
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
        return self._sample(state, key, draws or self.draws, noise.normal)

    def _sample(self, state: Tree, key: jax.Array, draws: int, normal: noise.Sampler) -> Tree:
        white = noise.normal_like(noise.fold(key, 0), state["mean"], draws, normal)
        return jax.tree.map(
            lambda mean, log_scale, shaped: mean[None] + jnp.exp(log_scale)[None] * shaped,
            state["mean"],
            state["log_scale"],
            self._correlate(state, white, partial(normal, noise.fold(key, 1))),
        )

    def penalty(self, state: Tree, prior: AnyPrior) -> jax.Array:
        if isinstance(prior, LogPrior):

            def estimate(index: jax.Array) -> jax.Array:
                return self.step_penalty(state, prior, noise.fold(noise.as_key(0), index))

            return jnp.mean(jax.lax.map(estimate, jnp.arange(math.ceil(_KL_DRAWS / self.draws))))

        def leaf(mean: Any, log_scale: Any, inflation: Any, centre: Any, width: Any) -> Any:
            second_moment = (mean - centre) ** 2 + jnp.exp(log_scale) ** 2 * inflation
            return 0.5 * (second_moment * (1 / width) ** 2 - 1) - log_scale + jnp.log(width)

        mean = state["mean"]
        inflation, log_det = self._shape_terms(state)
        terms = jax.tree.map(leaf, mean, state["log_scale"], inflation, *prior.spread(mean))
        return total(terms) - 0.5 * log_det

    def step_penalty(self, state: Tree, prior: AnyPrior, key: jax.Array) -> jax.Array:
        if not isinstance(prior, LogPrior):
            return self.penalty(state, prior)
        # The entropy is exact, so only the log prior's mean is left to the draws.
        constant = size(state["mean"]) * math.log(2 * math.pi * math.e)
        entropy = total(state["log_scale"]) + (self._shape_terms(state)[1] + constant) / 2
        return -entropy - jnp.mean(jax.vmap(prior.log_prob)(self.sample(state, key)))

    def locations(self, state: Tree) -> Tree:
        return {name: name == "mean" for name in state}

    def covariance(self, state: Tree) -> jax.Array:
        """Write out the covariance of the parameters.

        Args:
            state: The learned arrays.

        Returns:
            A square matrix, in ``ravel_pytree``'s order.
        """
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
    def _correlate(self, state: Tree, white: Tree, more: Callable[..., jax.Array]) -> Tree:
        """Turn standard normal draws into draws of covariance S; ``more`` gives further ones."""


@dataclass(frozen=True, kw_only=True)
class MeanField(Gaussian):
    """A Gaussian with independent parameters.

    Args:
        draws: Members drawn in each step. More draws reward diversity more.
        initial_scale: The standard deviation that every parameter starts with.
    """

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

    def _correlate(self, state: Tree, white: Tree, more: Callable[..., jax.Array]) -> Tree:
        return white


@dataclass(frozen=True)
class LowRank(Gaussian):
    """A Gaussian whose covariance is a diagonal plus ``rank`` shared directions.

    Args:
        rank: The number of directions.
        draws: As for ``MeanField``.
        initial_scale: As for ``MeanField``.
    """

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
        return jnp.eye(len(factor)) + _matmul(factor, factor.T)

    def _shape_terms(self, state: Tree) -> tuple[Tree, jax.Array]:
        factor = state["factor"]
        root = jnp.linalg.cholesky(jnp.eye(self.rank) + _matmul(factor.T, factor))
        return _inflation(state, factor), 2 * jnp.sum(jnp.log(jnp.diagonal(root)))

    def _correlate(self, state: Tree, white: Tree, more: Callable[..., jax.Array]) -> Tree:
        factor = state["factor"]
        shared = more((count_rows(white), self.rank), factor.dtype)
        return _shifted(state, white, _matmul(shared, factor.T))


@dataclass(frozen=True, kw_only=True)
class FullRank(Gaussian):
    """A Gaussian with any covariance, held as a triangular factor with a unit diagonal.

    It takes up to 5,000 parameters.

    Args:
        draws: As for ``MeanField``.
        initial_scale: As for ``MeanField``.
    """

    def init(self, model: Model, key: jax.Array) -> Tree:
        count = size(jax.eval_shape(lambda key: _initial(model, key), key))
        if count > MAX_FULL_RANK:
            raise InputError(
                f"a full-rank posterior takes at most {MAX_FULL_RANK:,} parameters and this "
                f"model has {count:,}; use a low-rank or mean-field one, or a smaller model"
            )
        state = super().init(model, key)
        return {**state, "factor": jnp.zeros((count, count), ravel_pytree(state["mean"])[0].dtype)}

    def _shape(self, state: Tree) -> jax.Array:
        root = jnp.eye(len(state["factor"])) + self._below(state)
        return _matmul(root, root.T)

    def _shape_terms(self, state: Tree) -> tuple[Tree, float]:
        return _inflation(state, self._below(state)), 0.0

    def _correlate(self, state: Tree, white: Tree, more: Callable[..., jax.Array]) -> Tree:
        flat = jax.vmap(lambda draw: ravel_pytree(draw)[0])(white)
        return _shifted(state, white, _matmul(flat, self._below(state).T))

    @staticmethod
    def _below(state: Tree) -> jax.Array:
        # Adam moves every entry by about the learning rate, so without this scaling the noise
        # in a row's norm would grow with the number of parameters.
        factor = state["factor"]
        return jnp.tril(factor, -1) * min(1.0, 4 / math.sqrt(len(factor)))


def _initial(model: Model, key: jax.Array) -> Tree:
    params = jax.tree.map(partial(one_array, "init, at each leaf,"), model.init(key))
    leaves = jax.tree.leaves(params)
    if not leaves or not all(jnp.issubdtype(leaf.dtype, jnp.floating) for leaf in leaves):
        raise InputError("init must return a tree of floating-point arrays; write 0.0, not 0")
    # A weakly typed leaf would change type in the first step, and compile the loop again.
    return jax.tree.map(lambda leaf: leaf.astype(leaf.dtype), params)


def parted(members: Tree, key: jax.Array) -> Tree:
    """Jitter the members that equal another: they get equal gradients, and would never part."""
    equal = noise.equal_to_another(members)
    white = noise.normal_like(key, jax.tree.map(lambda x: x[0], members), len(equal))

    def leaf(x: jax.Array, z: jax.Array) -> jax.Array:
        return jnp.where(equal.reshape(-1, *[1] * (x.ndim - 1)), x + _JITTER * z, x)

    return jax.tree.map(leaf, members, white)


def _inflation(state: Tree, factor: jax.Array) -> Tree:
    return ravel_pytree(state["mean"])[1](1 + jnp.sum(factor**2, axis=1))


def _shifted(state: Tree, draws: Tree, flat: jax.Array) -> Tree:
    return jax.tree.map(jnp.add, draws, jax.vmap(ravel_pytree(state["mean"])[1])(flat))
