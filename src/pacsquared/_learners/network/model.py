"""The table network as a model that the engine can train."""

from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import jax.numpy as jnp

from pacsquared._arrays import Tree
from pacsquared._engine import noise
from pacsquared._engine.model import Prior
from pacsquared._engine.networks import MLP, Network
from pacsquared._engine.supervised import NetworkModel
from pacsquared._learners.member import Features
from pacsquared._learners.network.forward import forward
from pacsquared._learners.response import finished
from pacsquared._likelihoods.base import Likelihood
from pacsquared._likelihoods.scaling import Scaling

_PERIODS = 8
_MOST_PERIODS = 256
_EMBEDDING = 4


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
        periods = min(_PERIODS, _MOST_PERIODS // self.ranks) if self.hidden and self.ranks else 0
        inputs = self.dense + periods * self.ranks + _EMBEDDING * self.codes
        layers = MLP(inputs, self.hidden).init(noise.fold(key, 0), width)
        layers[-1] = jax.tree.map(lambda leaf: 0.1 * leaf, layers[-1])
        params = {"layers": layers}
        if periods:
            frequency, phase = noise.normal(noise.fold(key, 1), (2, periods, self.ranks, 1), float)
            params |= {"frequency": frequency, "phase": phase}
        if self.codes:
            params["embedding"] = jnp.zeros((self.embedded, _EMBEDDING))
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
        leaves = self.scaling.offset, self.scaling.floor, self.prior
        return leaves, (self.network, self.likelihood, self.outputs)

    @classmethod
    def tree_unflatten(cls, fixed: Any, leaves: Any) -> Self:
        scaling = Scaling(offset=leaves[0], floor=leaves[1])
        return cls(fixed[0], fixed[1], scaling, leaves[2], fixed[2])

    def raw(self, members: Tree, x: Features) -> Any:
        own = self.scaling
        scaling = replace(own, offset=own.offset[:, None], floor=own.floor[:, None])
        return finished(self.likelihood, scaling, super().raw(members, x), x.log_exposure)
