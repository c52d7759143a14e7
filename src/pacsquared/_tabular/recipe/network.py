"""The network behind the table model."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from pacsquared._arrays import Tree
from pacsquared._engine import noise
from pacsquared._engine.networks import MLP

_WAVES = 8
_MOST_WAVES = 256
_EMBEDDING = 4
_FREQUENCY = 2.0  # The spread of initial frequencies, in turns for half of a column's ranks.
_AMPLITUDE = 0.5


@dataclass(frozen=True)
class TableNetwork:
    """An MLP on an ``Encoder``'s arrays, with learned waves of the ranks and embedded codes.

    Its input also holds ``anchor``, added to the first parameter of each output, and ``floor``,
    a soft lower limit of the second. As data rather than settings, they compile nothing.
    Without hidden layers there are no waves, so that the model is linear in the columns.
    """

    dense: int
    ranks: int
    codes: int
    embedded: int
    hidden: tuple[int, ...]

    @property
    def _waves(self) -> int:
        return min(_WAVES, _MOST_WAVES // self.ranks) if self.hidden and self.ranks else 0

    @property
    def _mlp(self) -> MLP:
        return MLP(self.dense + self._waves * self.ranks + _EMBEDDING * self.codes, self.hidden)

    def init(self, key: jax.Array, width: int) -> Tree:
        layers = self._mlp.init(noise.fold(key, 0), width)
        layers[-1] = jax.tree.map(lambda leaf: 0.1 * leaf, layers[-1])
        params = {"layers": layers}
        if self._waves:
            shape = (2, self._waves, self.ranks, 1)
            frequency, phase = noise.normal(noise.fold(key, 1), shape, float)
            params |= {"frequency": frequency, "phase": phase}
        if self.codes:
            params["embedding"] = jnp.zeros((self.embedded, _EMBEDDING))
        return params

    def apply(self, members: Tree, x: Any) -> jax.Array:
        count, rows = len(members["layers"][0]["bias"]), len(x["dense"])
        parts = [jnp.broadcast_to(x["dense"].T, (count, self.dense, rows))]
        if self._waves:
            turns = _FREQUENCY * members["frequency"] * x["ranks"].T[None, None] + members["phase"]
            parts.append(_AMPLITUDE * _wave(turns).reshape(count, -1, rows))
        if self.codes:
            embedded = members["embedding"][:, x["codes"]]
            parts.append(embedded.reshape(count, rows, -1).swapaxes(1, 2))
        out = self._mlp.layers(members["layers"], jnp.concatenate(parts, axis=1))
        anchored, floored = x["anchor"].shape[1], x["floor"].shape[1]
        first, second, rest = jnp.split(out, [anchored, anchored + floored], axis=1)
        floor = jnp.logaddexp(second, x["floor"].T[None])
        return jnp.concatenate([first + x["anchor"].T[None], floor, rest], axis=1)


def _wave(turns: jax.Array) -> jax.Array:
    """A smooth wave of period 1, close to a sine and several times cheaper."""
    t = turns - jax.lax.stop_gradient(jnp.floor(turns + 0.5))
    square = t * t
    return t * (1 - 4 * square) * (6.21 - 14.2 * square)
