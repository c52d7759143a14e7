"""The table network's forward pass, for NumPy and for JAX, and the member that runs it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pacsquared._arrays import Array, Tree, blocks, namespace, padded
from pacsquared._learners.member import Features, Member

_FREQUENCY = 2.0  # The spread of initial frequencies, in turns for half of a column's ranks.
_AMPLITUDE = 0.5
_BLOCK_ROWS = 128


def forward(params: Tree, x: Features) -> Any:
    """Return ``[..., width, rows]``, where parameters may be stacked on leading axes."""
    xp, stack = namespace(x.dense), params["layers"][0]["bias"].shape[:-1]
    parts = [xp.broadcast_to(x.dense.T, (*stack, *x.dense.T.shape))]
    if "frequency" in params:
        turns = _FREQUENCY * params["frequency"] * x.ranks.T + params["phase"]
        parts.append(_AMPLITUDE * _wave(turns).reshape(*stack, -1, x.rows))
    if "embedding" in params:
        parts.append(params["embedding"][..., x.codes, :].reshape(*stack, x.rows, -1).mT)
    h = xp.concatenate(parts, axis=-2)
    for i, layer in enumerate(params["layers"]):
        h = layer["weight"] @ (_silu(h) if i else h) + layer["bias"][..., None]
    return h


@dataclass(frozen=True, eq=False)
class NetworkMember(Member):
    params: Tree
    outputs: int

    def predict(self, features: Features) -> Array:
        parts = [
            forward(self.params, features.take(padded(rows, _BLOCK_ROWS)))
            for rows in blocks(features.rows, _BLOCK_ROWS)
        ]
        return np.hstack(parts)[:, : features.rows].reshape(-1, self.outputs, features.rows).mT


def _silu(x: Any) -> Any:
    half = 0.5 * x
    return half + half * namespace(x).tanh(half)


def _wave(turns: Any) -> Any:
    """A smooth wave of period 1, close to a sine and several times cheaper."""
    t = turns - namespace(turns).floor(turns + 0.5)
    square = t * t
    return t * (1 - 4 * square) * (6.21 - 14.2 * square)
