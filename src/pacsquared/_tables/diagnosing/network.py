"""Members that share one network, and part only at its outputs.

Separate networks each have to learn the whole signal from their share of the rows, which at a
thousand rows costs a mixture about as much as heavy tails gain it. Shared members cost a few
parameters. At first order they coincide, so plain ensembling gains nothing.
"""

from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import ndtri

from pacsquared._arrays import Tree
from pacsquared._core.likelihoods.base import Likelihood
from pacsquared._core.likelihoods.scaling import Scaling
from pacsquared._core.targets.base import finished
from pacsquared._engine import noise
from pacsquared._engine.model import Model, Prior
from pacsquared._engine.networks import MLP, Network
from pacsquared._engine.posteriors import Ensemble
from pacsquared._engine.supervised import NetworkModel
from pacsquared._kernels import EMBEDDING
from pacsquared._tables.learners.member import Features
from pacsquared._tables.learners.network.forward import forward, periods

_INITIAL_SPREAD = 0.5
_REACH = 0.3


@dataclass(frozen=True)
class TableNetwork:
    """An MLP on ``Features``, with a learned periodic embedding of ranks and one of codes.

    Without hidden layers nothing is periodic, so that the model is linear in the columns.
    """

    dense: int
    ranks: int
    codes: int
    embedded: int
    hidden: tuple[int, ...]

    def init(self, key: jax.Array, width: int) -> Tree:
        waves = periods(self.ranks) if self.hidden else 0
        inputs = self.dense + waves * self.ranks + EMBEDDING * self.codes
        layers = MLP(inputs, self.hidden).init(noise.fold(key, 0), width)
        layers[-1] = jax.tree.map(lambda leaf: 0.1 * leaf, layers[-1])
        params = {"layers": layers}
        if waves:
            frequency, phase = noise.normal(noise.fold(key, 1), (2, waves, self.ranks, 1), float)
            params |= {"frequency": frequency, "phase": phase}
        if self.codes:
            params["embedding"] = jnp.zeros((self.embedded, EMBEDDING))
        return params

    def apply(self, members: Tree, x: Features) -> Any:
        return forward(members, x)


@jax.tree_util.register_pytree_node_class
class ScaledModel(NetworkModel):
    """A network of a scaled target. The scaling is data, so that it compiles nothing."""

    def __init__(
        self, network: Network, likelihood: Likelihood, scaling: Scaling, prior: Prior, outputs: int
    ) -> None:
        super().__init__(network, likelihood, outputs=outputs, prior=prior)
        self.scaling = scaling

    def tree_flatten(self) -> Any:
        leaves = self.scaling.spread, self.scaling.offset, self.scaling.floor, self.prior
        return leaves, (self.network, self.likelihood, self.outputs)

    @classmethod
    def tree_unflatten(cls, fixed: Any, leaves: Any) -> Self:
        scaling = Scaling(0.0, *leaves[:3])
        return cls(fixed[0], fixed[1], scaling, leaves[3], fixed[2])

    def raw(self, members: Tree, x: Features) -> Any:
        own = self.scaling
        scaling = Scaling(0.0, own.spread[:, None], own.offset[:, None], own.floor[:, None])
        return finished(self.likelihood, scaling, super().raw(members, x), x.log_exposure)


@dataclass(frozen=True)
class TrunkNetwork:
    """A member's outputs are ``centre(x) + offset * (1 + 0.3 * variation(x))``.

    The trunk gives the centre and the variation, and the offset is the member's own.
    """

    trunk: TableNetwork

    def init(self, key: jax.Array, width: int) -> Tree:
        return {"trunk": self.trunk.init(key, 2 * width), "offset": jnp.zeros(width)}

    def apply(self, members: Tree, x: Any) -> jax.Array:
        """As for any network, but one trunk may stand for that of every member."""
        centre, variation = jnp.split(self.trunk.apply(members["trunk"], x), 2, axis=1)
        return jnp.asarray(centre + members["offset"][..., None] * (1 + _REACH * variation))


@dataclass(frozen=True)
class SharedTrunk(Ensemble):
    """Particles of a ``TrunkNetwork``: one trunk, and an offset for each member."""

    def init(self, model: Model, key: jax.Array) -> Tree:
        network = Ensemble(1).init(model, key)["network"]
        # Even quantiles, in another order for each output, so that no start is a lucky one.
        ladder = _INITIAL_SPREAD * ndtri((np.arange(self.members) + 0.5) / self.members)
        shape = (self.members, network["offset"].shape[1])
        order = jnp.argsort(noise.normal(noise.fold(key, 1), shape, float), axis=0)
        return {"network": network | {"offset": jnp.asarray(ladder, float)[order]}}

    def penalty(self, state: Tree, prior: Prior) -> jax.Array:
        return -jnp.asarray(
            prior.log_prob(state["network"]["trunk"])
            + prior.log_prob(state["network"]["offset"]) / self.members
        )


def unfolded(members: Tree) -> Tree:
    """Return a linear trunk's members as those of its plain ``TableNetwork``."""
    trunk, offset = dict(members["network"]["trunk"]), members["network"]["offset"]
    (layer,) = trunk.pop("layers")
    weight, weight_variation = np.split(layer["weight"], 2, axis=1)
    bias, bias_variation = np.split(layer["bias"], 2, axis=1)
    own = {
        "weight": weight + offset[..., None] * _REACH * weight_variation,
        "bias": bias + offset * (1 + _REACH * bias_variation),
    }
    shared = jax.tree.map(lambda leaf: np.repeat(leaf, len(offset), axis=0), trunk)
    return {"network": shared | {"layers": [own]}}
