"""Priors over a model's parameters: independent normals, or any log density."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from pacsquared._arrays import Tree
from pacsquared._engine.trees import total
from pacsquared._engine.usercode import check_function, one_array, wrapped_once
from pacsquared.errors import InputError


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Prior:
    """Independent normal distributions over the parameters.

    Args:
        scale: The standard deviation: a number, or a tree that is a prefix of the parameters.
        mean: The mean, given the same way.

    Example:
        >>> import pacsquared as p2
        >>> prior = p2.Prior(scale={"slope": 2.0, "level": 10.0})
    """

    scale: Tree = 1.0
    mean: Tree = 0.0

    def spread(self, params: Tree) -> tuple[Tree, Tree]:
        """Give every parameter its own mean and scale.

        Args:
            params: One set of parameters.

        Returns:
            The mean and the scale, as trees shaped like ``params``.
        """

        def like_params(prefix: Tree) -> Tree:
            return jax.tree.map(
                lambda value, leaf: jnp.broadcast_to(jnp.asarray(value, leaf.dtype), leaf.shape),
                jax.tree.broadcast(prefix, params),
                params,
            )

        try:
            return like_params(self.mean), like_params(self.scale)
        except (TypeError, ValueError):
            shapes = jax.tree.map(jnp.shape, params)
            raise InputError(
                "the prior's scale and mean must each be a number, or a tree of arrays that "
                f"broadcast to the parameters, whose shapes are {shapes!r:.200}"
            ) from None

    def log_prob(self, params: Tree) -> jax.Array:
        """Evaluate the prior.

        Args:
            params: One set of parameters.

        Returns:
            Their log density.
        """

        def leaf(value: jax.Array, mean: jax.Array, scale: jax.Array) -> jax.Array:
            square = ((value - mean) * (1 / scale)) ** 2
            return -0.5 * square - jnp.log(scale * math.sqrt(2 * math.pi))

        return total(jax.tree.map(leaf, params, *self.spread(params)))

    def check(self) -> None:
        """Refuse values that define no distribution."""
        if not all(_finite(s) and np.all(np.greater(s, 0)) for s in jax.tree.leaves(self.scale)):
            raise InputError("the prior's scale must be finite and above 0")
        if not all(map(_finite, jax.tree.leaves(self.mean))):
            raise InputError("the prior's mean must be finite")


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class LogPrior:
    """A prior that is known by a function from the parameters to their log density."""

    function: Callable[[Tree], Any] = field(metadata={"static": True})

    def log_prob(self, params: Tree) -> jax.Array:
        value = one_array("the prior", self.function(params))
        if value.shape:
            raise InputError(
                f"the prior must return one number, not shape {value.shape}; "
                "sum the log densities of all the parameters"
            )
        return value.astype(jnp.result_type(float))

    __call__ = log_prob

    def check(self) -> None:
        check_function("prior", self.function, "params")


AnyPrior: TypeAlias = Prior | LogPrior


def as_prior(prior: Any) -> Any:
    """Take what a user passes as a prior. ``check_model`` refuses what is none."""
    if prior is None:
        return Prior()
    is_function = callable(prior) and not hasattr(prior, "log_prob")
    return LogPrior(wrapped_once(prior)) if is_function else prior


def _finite(value: Any) -> bool:
    try:
        return bool(np.all(np.isfinite(value)))
    except TypeError:
        return False
