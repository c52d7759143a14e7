"""The table network's forward pass as JAX trains it, and the members that predict by it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pacsquared._arrays import Array, Tree, namespace
from pacsquared._core.targets.heads import Heads
from pacsquared._kernels import EMBEDDING, Network
from pacsquared._tables.learners.member import Features, Member

_FREQUENCY = 2.0  # The spread of initial frequencies, in turns for half of a column's ranks.
_AMPLITUDE = 0.5
_PERIODS, _MOST_PERIODS = 8, 256


def forward(params: Tree, x: Features) -> Any:
    """Return ``[..., width, rows]``, where parameters may be stacked on leading axes."""
    xp, stack = namespace(x.dense), params["layers"][0]["bias"].shape[:-1]
    dense = x.dense.T * params["gain"] if "gain" in params else x.dense.T
    parts = [xp.broadcast_to(dense, (*stack, *x.dense.T.shape))]
    if "frequency" in params:
        turns = _FREQUENCY * params["frequency"] * x.ranks.T + params["phase"]
        waves = params.get("amplitude", _AMPLITUDE) * _wave(turns)
        parts.append(waves.reshape(*stack, -1, x.rows))
    if "embedding" in params:
        parts.append(params["embedding"][..., x.codes, :].reshape(*stack, x.rows, -1).mT)
    h = xp.concatenate(parts, axis=-2)
    for i, layer in enumerate(params["layers"]):
        if i:
            h = _silu(xp.maximum(h, params["floor"]) if "floor" in params else h)
        h = layer["weight"] @ h + layer["bias"][..., None]
    return h


def periods(ranks: int) -> int:
    """How many periodic features each ranked column gives."""
    return min(_PERIODS, _MOST_PERIODS // ranks) if ranks else 0


@dataclass(frozen=True, eq=False)
class NetworkMember(Member, kind="network"):
    """A network of one head. Only models that older releases fitted have any."""

    params: Tree
    outputs: int

    def predict(self, features: Features) -> Array:
        network = _laid_out(self.params | {"gain": np.ones(features.dense.shape[1])}, 0)
        return network(*features[:3]).reshape(-1, self.outputs, features.rows).mT


@dataclass(frozen=True, eq=False)
class GatedMember(Member, kind="gated-network"):
    """Heads that share a trunk. Its last outputs are the logits of the heads' shares."""

    params: Tree
    outputs: int
    heads: int

    def predict(self, features: Features) -> Heads:
        out = self._network(*features[:3])
        raw = out[: -self.heads].reshape(-1, self.heads, self.outputs, features.rows).mT
        return Heads(raw, out[-self.heads :].copy())

    @cached_property
    def _network(self) -> Network:
        return _laid_out(self.params, self.heads)


def _laid_out(params: Tree, heads: int) -> Network:
    waves, floor = np.zeros((0, 0, 3)), np.ravel(params.get("floor", -np.inf))
    if "frequency" in params:
        terms = _FREQUENCY * params["frequency"], params["phase"]
        waves = np.dstack(np.broadcast_arrays(*terms, params.get("amplitude", _AMPLITUDE)))
    *hidden, last = ((layer["weight"], layer["bias"]) for layer in params["layers"])
    layers: list[Any] = [*((*layer, floor) for layer in hidden), (*last, -np.inf)]
    embedding = params.get("embedding", np.zeros((0, EMBEDDING)))
    return Network(params["gain"], waves, embedding, layers, heads)


def _silu(x: Any) -> Any:
    half = 0.5 * x
    return half * namespace(x).tanh(half) + half


def _wave(turns: Any) -> Any:
    """A smooth wave of period 1, close to a sine and several times cheaper."""
    turns = turns - namespace(turns).floor(turns + 0.5)
    square = turns * turns
    return turns * (1 - 4 * square) * (6.21 - 14.2 * square)
