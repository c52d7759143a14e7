"""A model that can be sampled, but has no likelihood."""

from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp

from pacsquared._arrays import Tree
from pacsquared._engine import noise
from pacsquared._engine.distances import from_draws
from pacsquared._engine.model import Model
from pacsquared._engine.priors import Prior
from pacsquared._engine.trees import count_rows
from pacsquared._engine.usercode import check_function, one_array, wrapped_once
from pacsquared.errors import InputError
from pacsquared.objectives import Distances


@jax.tree_util.register_pytree_node_class
class Simulator(Model):
    """A model that can only be sampled, for data ``(x, y)``. Fit it under ``CRPS``.

    The score is estimated from two runs of each member. With several outputs a row it is the
    energy score, which also judges how they depend on each other.

    Args:
        init: Maps a random key to a tree of parameters.
        simulate: Maps parameters, the features of some rows and a random key to one draw of
            those rows' ``y``. It must be differentiable in the parameters for a fixed key, as
            ``mean + scale * jax.random.normal(key, shape)`` is.
        prior: As for ``Model``.

    Example:
        >>> import jax
        >>> import pacsquared as p2
        >>> def simulate(slope, x, key):
        ...     return slope * x + jax.random.laplace(key, x.shape)
        >>> model = p2.Simulator(jax.random.normal, simulate)
    """

    simulate: Callable[[Tree, Any, jax.Array], jax.Array]

    def __init__(
        self,
        init: Callable[[jax.Array], Tree],
        simulate: Callable[[Tree, Any, jax.Array], jax.Array],
        prior: Prior | Callable[[Tree], Any] | None = None,
    ) -> None:
        super().__init__(init, _no_likelihood, prior)
        self.simulate = wrapped_once(simulate)

    def __repr__(self) -> str:
        return f"Simulator({self.simulate})"

    def tree_flatten(self) -> tuple[tuple[Any], tuple[Any, Any]]:
        return (self.prior,), (self.init, self.simulate)

    @classmethod
    def tree_unflatten(cls, fixed: tuple[Any, Any], leaves: tuple[Any]) -> Self:
        return cls(*fixed, *leaves)

    def runs(self, members: Tree, x: Tree, key: jax.Array) -> jax.Array:
        """Run each member once, with noise of its own.

        Args:
            members: Parameters stacked on a first axis.
            x: The features of some rows.
            key: Fixes the noise.

        Returns:
            Outcomes of shape ``[members, rows, ...]``.
        """

        def run(params: Tree, index: jax.Array) -> jax.Array:
            own = noise.as_key(noise.fold(key, index))
            return one_array("simulate", self.simulate(params, x, own))

        drawn = jax.vmap(run)(members, jnp.arange(count_rows(members)))
        if drawn.shape[1:2] != (count_rows(x),):
            raise InputError(
                f"simulate must return an outcome for each of {count_rows(x)} rows, not shape "
                f"{drawn.shape[1:]}; give its noise the rows' shape"
            )
        if not jnp.issubdtype(drawn.dtype, jnp.floating):
            raise InputError(
                f"simulate returns {drawn.dtype}, through which no gradient flows; return floats "
                "that vary smoothly with the parameters"
            )
        return drawn

    def distances(self, members: Tree, batch: Tree, key: jax.Array) -> Distances:
        x, y = batch
        drawn = jax.vmap(lambda i: self.runs(members, x, noise.fold(key, i)))(jnp.arange(2))
        if drawn[0, 0].size != y.size:
            raise InputError(
                f"simulate returns shape {drawn.shape[2:]} where y has {y.shape}; make them match"
            )
        one, other = drawn.reshape(*drawn.shape[:3], -1)
        return from_draws(one, other, y.reshape(len(y), -1))

    def check(self, data: Tree, rows: Any = slice(None)) -> None:
        check_function("simulate", self.simulate, "params", "x", "key")
        if not (isinstance(data, tuple | list) and len(data) == 2 and hasattr(data[1], "shape")):
            raise InputError(
                "a Simulator takes its data as a pair (x, y), with y one array; "
                "without features, let x be np.zeros(len(y))"
            )


def _no_likelihood(params: Tree, batch: Tree) -> jax.Array:
    raise InputError(
        "a Simulator has no likelihood; fit it with objective=CRPS(), and score it with crps"
    )
