"""The table network's forward pass, for NumPy and for JAX, and the member that runs it."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pacsquared._arrays import Array, Tree, blocks, namespace, padded
from pacsquared._core.targets.heads import Heads
from pacsquared._tables.learners.member import Features, Member

_FREQUENCY = 2.0  # The spread of initial frequencies, in turns for half of a column's ranks.
_AMPLITUDE = 0.5
_BLOCK_ROWS = 1024
_ROWS_TO_A_PRODUCT = 16  # With more, OpenBLAS on AVX2 rounds a row according to its place.
_PERIODS, _MOST_PERIODS = 8, 256
EMBEDDING = 4


def forward(params: Tree, x: Features, product: Callable[[Any, Any], Any] = operator.matmul) -> Any:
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
        h = product(layer["weight"], _silu(h) if i else h)
        h += layer["bias"][..., None]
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
        return _outputs(self.params, features).reshape(-1, self.outputs, features.rows).mT


@dataclass(frozen=True, eq=False)
class GatedMember(Member, kind="gated-network"):
    """Heads that share a trunk. Its last outputs are the logits of the heads' shares."""

    params: Tree
    outputs: int
    heads: int

    def predict(self, features: Features) -> Heads:
        out = _outputs(self.params, features)
        raw = out[: -self.heads].reshape(-1, self.heads, self.outputs, features.rows).mT
        odds = np.exp(out[-self.heads :] - out[-self.heads :].max(axis=0), dtype=float)
        return Heads(raw, odds / sum(odds))


def _outputs(params: Tree, features: Features) -> Array:
    parts = []
    for rows in blocks(features.rows, _BLOCK_ROWS):
        size = rows.stop - rows.start
        x = features.take(padded(rows, size + -size % _ROWS_TO_A_PRODUCT))
        parts.append(forward(params, Features(*map(np.asfortranarray, x[:4])), _product))
    return np.hstack(parts)[:, : features.rows]


def _product(weight: Array, h: Array) -> Array:
    """Products of one shape, so that a row's arithmetic is the same wherever it stands."""
    out = np.empty((len(weight), h.shape[1]), np.result_type(weight, h))
    h, view = (each.reshape(len(each), -1, _ROWS_TO_A_PRODUCT).swapaxes(0, 1) for each in (h, out))
    np.matmul(weight, h, out=view)
    return out


def _silu(x: Any) -> Any:
    """NumPy works in place here, on an array that is not needed again; JAX makes new ones."""
    x *= 0.5
    bent = namespace(x).tanh(x)
    bent *= x
    bent += x
    return bent


def _wave(turns: Any) -> Any:
    """A smooth wave of period 1, close to a sine and several times cheaper. In place, likewise."""
    turns -= namespace(turns).floor(turns + 0.5)
    square = turns * turns
    turns *= 1 - 4 * square
    turns *= 6.21 - 14.2 * square
    return turns
