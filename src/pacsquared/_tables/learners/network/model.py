"""The table network as a model that the engine can train."""

from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp

from pacsquared._arrays import Tree
from pacsquared._core.likelihoods.base import Likelihood
from pacsquared._core.likelihoods.scaling import Scaling
from pacsquared._engine import noise
from pacsquared._engine.model import Prior
from pacsquared._engine.networks import MLP, Network
from pacsquared._engine.supervised import NetworkModel
from pacsquared._tables.learners.member import Features
from pacsquared._tables.learners.network.forward import EMBEDDING, forward, periods
from pacsquared._tables.learners.response import finished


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
        return self.finished(super().raw(members, x), x)

    def finished(self, raw: Any, x: Features) -> Any:
        """Finish parameters whose last axes are ``[outputs, rows]``."""
        own = self.scaling
        scaling = Scaling(0.0, own.spread[:, None], own.offset[:, None], own.floor[:, None])
        return finished(self.likelihood, scaling, raw, x.log_exposure)

    def member_log_likelihoods(self, members: Tree, batch: Tree) -> jax.Array:
        if len(batch) == 2:
            return super().member_log_likelihoods(members, batch)
        x, y, ends = batch
        return jnp.sum(self.observed(self.raw(members, x), y.T[None], ends), axis=1)

    def observed(self, raw: Any, y: Any, ends: Any) -> Any:
        """Score outcomes as points, or between their ``ends`` ``[rows, outputs, 2]`` if apart."""
        exact = self.likelihood.log_prob(raw, y)
        if ends is None:
            return exact
        low, high = ends.T
        between = self.likelihood.log_between(raw, low, high)  # type: ignore[attr-defined]
        return jnp.where(low < high, between, exact)
