"""A model made of a network and a likelihood, for data ``(x, y)``."""

from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from pacsquared._arrays import Tree
from pacsquared._checks import check_count
from pacsquared._core.likelihoods.base import Likelihood
from pacsquared._engine import noise
from pacsquared._engine.distances import closed_form
from pacsquared._engine.means import expected
from pacsquared._engine.model import Model, Prior
from pacsquared._engine.networks import Network
from pacsquared._engine.usercode import UserCode, is_built_in
from pacsquared.errors import InputError
from pacsquared.objectives import Distances


@jax.tree_util.register_pytree_node_class
class NetworkModel(Model):
    """A network whose outputs are the parameters of a likelihood.

    Its data are pairs ``(x, y)``. With several outputs, ``y`` has shape ``[rows, outputs]`` and
    a row's log-likelihood is their sum. Fits of such a model can ``predict``.

    Args:
        network: ``Linear``, ``MLP`` or your own ``Network``.
        likelihood: The distribution of an output, such as ``Normal()``.
        outputs: The number of targets in a row.
        prior: As for ``Model``.

    Example:
        >>> import pacsquared as p2
        >>> p2.NetworkModel(p2.Linear(3), p2.Poisson())
        NetworkModel(Linear(3), Poisson(), outputs=1)
    """

    network: Network
    likelihood: Likelihood
    outputs: int

    def __init__(
        self,
        network: Network,
        likelihood: Likelihood,
        *,
        outputs: int = 1,
        prior: Prior | Callable[[Tree], Any] | None = None,
    ) -> None:
        if not isinstance(likelihood, Likelihood):
            raise InputError(f"expected a likelihood such as Normal(), not {likelihood!r}")
        if isinstance(network, type) or not (
            hasattr(network, "init") and hasattr(network, "apply")
        ):
            raise InputError(f"expected a network such as MLP(inputs), not {network!r:.80}")
        check_count("outputs", outputs)
        super().__init__(self._init, self._log_likelihood, prior)
        self.network = network.__wrapped__ if isinstance(network, UserCode) else network
        self.likelihood, self.outputs = likelihood, outputs
        # Equal built-in parts share compiled code. A user's may read what has since changed.
        known = is_built_in(network) and is_built_in(likelihood)
        self._code: Any = network if known or isinstance(network, UserCode) else UserCode(network)

    def __repr__(self) -> str:
        return f"NetworkModel({self.network}, {self.likelihood}, outputs={self.outputs})"

    def tree_flatten(self) -> tuple[tuple[Prior], tuple[Network, Likelihood, int]]:
        return (self.prior,), (self._code, self.likelihood, self.outputs)

    @classmethod
    def tree_unflatten(cls, fixed: tuple[Network, Likelihood, int], leaves: tuple[Prior]) -> Self:
        return cls(fixed[0], fixed[1], outputs=fixed[2], prior=leaves[0])

    @property
    def starts_apart(self) -> bool:
        return is_built_in(self.network)

    def raw(self, members: Tree, x: Any) -> jax.Array:
        """Run the network.

        Args:
            members: Parameters stacked on a first axis.
            x: The features of some rows.

        Returns:
            The likelihood's parameters, ``[size, members, outputs, rows]``.
        """
        shared = members["shared"][..., None] if self.likelihood.shared else None
        return self._arrange(self.network.apply(members["network"], x), shared)

    def member_log_likelihoods(self, members: Tree, batch: Tree) -> jax.Array:
        x, y = self._split(batch)
        return self._score(self.raw(members, x), y)

    def member_means(self, members: Tree, batch: Tree) -> jax.Array:
        return expected(self.likelihood, self.raw(members, batch[0]))

    def distances(self, members: Tree, batch: Tree, key: jax.Array) -> Distances:
        x, y = self._split(batch)
        raw = self.raw(members, x)
        y = y.reshape(len(y), self.outputs).T.astype(raw.dtype)
        return closed_form(self.likelihood, raw, y)

    @property
    def local_log_likelihoods(self) -> Any:
        """What ``MeanField`` trains on, if the network can draw activations for weights."""
        return self._local_log_likelihoods if hasattr(self.network, "apply_local") else None

    def check(self, data: Tree, rows: Any = slice(None)) -> None:
        """Refuse data that is not ``(x, y)``, or whose given rows lie outside the support."""
        y = np.asarray(self._split(data)[1])
        admitted: Any = self.likelihood.in_support(y).reshape(len(y), self.outputs).all(axis=1)
        if not admitted[rows].all():
            row = np.arange(len(y))[rows][~admitted[rows]][0]
            raise InputError(
                f"{self.likelihood} takes {self.likelihood.support}, "
                f"but y in row {row} is {np.array2string(y[row], threshold=6)}"
            )

    def _init(self, key: jax.Array) -> Tree:
        shared = self.likelihood.shared
        params = {"network": self.network.init(key, (self.likelihood.size - shared) * self.outputs)}
        return {**params, "shared": jnp.zeros(shared * self.outputs)} if shared else params

    def _log_likelihood(self, params: Tree, batch: Tree) -> jax.Array:
        return self.member_log_likelihoods(jax.tree.map(lambda p: p[None], params), batch)[0]

    def _local_log_likelihoods(
        self, mean: Tree, scale: Tree, batch: Tree, key: jax.Array, draws: int
    ) -> jax.Array:
        x, y = self._split(batch)
        network: Any = self.network
        out = network.apply_local(mean["network"], scale["network"], x, key, draws)
        shared = None
        if self.likelihood.shared:
            loc, spread = mean["shared"][None, :, None], scale["shared"][None, :, None]
            shape = (draws, loc.size, len(y))
            shared = loc + spread * noise.normal(noise.fold(key, 2**30), shape, loc.dtype)
        return self._score(self._arrange(out, shared), y)

    def _arrange(self, out: jax.Array, shared: jax.Array | None) -> jax.Array:
        members, _, rows = out.shape
        if shared is not None:
            out = jnp.concatenate([out, jnp.broadcast_to(shared, (*shared.shape[:2], rows))], 1)
        return out.reshape(members, self.likelihood.size, self.outputs, rows).swapaxes(0, 1)

    def _score(self, raw: jax.Array, y: jax.Array) -> jax.Array:
        y = y.reshape(len(y), self.outputs).T.astype(raw.dtype)
        return jnp.sum(self.likelihood.log_prob(raw, y[None]), axis=1)

    def _split(self, batch: Tree) -> tuple[Any, Any]:
        if not (isinstance(batch, tuple | list) and len(batch) == 2 and hasattr(batch[1], "shape")):
            raise InputError("a NetworkModel takes its data as a pair (x, y), with y one array")
        x, y = batch
        if int(np.prod(y.shape[1:])) != self.outputs:
            raise InputError(
                f"the model has {self.outputs} outputs a row but y has shape {y.shape}; "
                "set outputs= to match"
            )
        return x, y
