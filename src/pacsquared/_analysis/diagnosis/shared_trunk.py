"""Members that share one network, and part only at its outputs.

Separate networks each have to learn the whole signal from their share of the rows, which at a
thousand rows costs a mixture about as much as heavy tails gain it. Shared members cost a few
parameters. At first order they coincide, so plain ensembling gains nothing.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import ndtri

from pacsquared._arrays import Tree
from pacsquared._engine import noise
from pacsquared._engine.model import Model, Prior
from pacsquared._engine.posteriors import Ensemble
from pacsquared._tables.learners.network.model import TableNetwork

_INITIAL_SPREAD = 0.5
_REACH = 0.3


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
