"""A model: parameters, a prior over them, and a log-likelihood for each row."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pacsquared._arrays import Tree
from pacsquared._engine.trees import count_rows, total
from pacsquared.errors import InputError


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Prior:
    """Independent normal distributions over the parameters.

    Attributes:
        scale: The standard deviation: a number, or a tree that is a prefix of the parameters.
        mean: The mean, given the same way.
    """

    scale: Tree = 1.0
    mean: Tree = 0.0

    def spread(self, params: Tree) -> tuple[Tree, Tree]:
        """Return the mean and the scale as trees shaped like ``params``."""

        def like_params(prefix: Tree) -> Tree:
            return jax.tree.map(
                lambda value, leaf: jnp.broadcast_to(jnp.asarray(value, leaf.dtype), leaf.shape),
                jax.tree.broadcast(prefix, params),
                params,
            )

        return like_params(self.mean), like_params(self.scale)

    def log_prob(self, params: Tree) -> jax.Array:
        """Return the log density at one set of parameters."""

        def leaf(value: jax.Array, mean: jax.Array, scale: jax.Array) -> jax.Array:
            square = ((value - mean) * (1 / scale)) ** 2
            return -0.5 * square - jnp.log(scale * math.sqrt(2 * math.pi))

        return total(jax.tree.map(leaf, params, *self.spread(params)))

    def check(self) -> None:
        """Refuse values that define no distribution."""
        if not all(np.all(np.isfinite(s) & (s > 0)) for s in jax.tree.leaves(self.scale)):
            raise InputError("the prior's scale must be finite and above 0")
        if not all(np.all(np.isfinite(mean)) for mean in jax.tree.leaves(self.mean)):
            raise InputError("the prior's mean must be finite")


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Model:
    """Any JAX model, with or without features.

    Attributes:
        init: Maps a random key to a tree of parameters. If it ignores the key, an
            ensemble's members are jittered so that they can part.
        log_likelihood: Maps parameters and a batch of data to one value a row.
        prior: The prior over the parameters.
    """

    init: Callable[[jax.Array], Tree] = field(metadata={"static": True})
    log_likelihood: Callable[[Tree, Any], jax.Array] = field(metadata={"static": True})
    prior: Prior = field(default_factory=Prior)

    def member_log_likelihoods(self, members: Tree, batch: Tree) -> jax.Array:
        """Score a batch under parameters stacked on a first axis, giving ``[members, rows]``."""
        if len(jax.tree.leaves(members)[0]) == 1:  # A batch of one would still be transposed.
            only = jax.tree.map(lambda leaf: leaf[0], members)
            log_lik = jnp.asarray(self.log_likelihood(only, batch))[None]
        else:
            log_lik = jax.vmap(self.log_likelihood, in_axes=(0, None))(members, batch)
        rows = count_rows(batch)
        if log_lik.shape[1:] != (rows,):
            raise InputError(
                f"log_likelihood must return one value a row, shape ({rows},), but returned "
                f"{log_lik.shape[1:]}; sum over a row's outputs only, and look for an (n, 1) "
                "array that meets an (n,) one"
            )
        return log_lik

    def check(self, data: Tree, rows: Any = slice(None)) -> None:
        """Refuse data whose given rows the model cannot score. A subclass may know of some."""
