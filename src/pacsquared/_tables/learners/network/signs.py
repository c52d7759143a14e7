"""Limits on a network's weights that make its heads' locations monotone in some inputs.

Each input, hidden unit and output rises with the constrained columns (1), falls with them (-1), or
ignores them (0). A weight between two that have signs takes their product's, and nothing with a
sign feeds a unit without one. Rising units give convex shapes and falling ones concave shapes.
"""

from typing import NamedTuple, Self

import numpy as np

from pacsquared._arrays import Array, Tree, namespace
from pacsquared._core.targets.base import Target
from pacsquared._tables.monotone import moving

_LOWEST = -1.27  # From here on the activation rises.


class Signs(NamedTuple):
    """Arrays alone, so that all constraints of one shape share a compiled step.

    Attributes:
        units: The signs of the inputs, of each hidden layer, and of the outputs.
        leaders: For each output, the one that it may not outrun: its head's location. Were a
            hurdle's rate to rise faster than its mean, the amounts would fall.
    """

    units: list[Array]
    leaders: Array

    @classmethod
    def of(cls, dense: Array, target: Target, heads: int, params: Tree) -> Self:
        """``dense`` has the signs of the first inputs."""
        *hidden, last = (len(layer["bias"]) for layer in params["layers"])
        inputs = np.pad(dense, (0, params["layers"][0]["weight"].shape[1] - len(dense)))
        block = heads * target.baseline.shape[1]
        outputs = np.pad(np.repeat(moving(target), block), (0, heads))
        units = [inputs, *(np.resize([1, -1, 0], width) for width in hidden), outputs]
        leaders = np.arange(last) % (last if target.classifies else block)
        return cls([each.astype(np.float32) for each in units], leaders)

    def started(self, params: Tree) -> Tree:
        """Turn weights of the wrong sign round, so that none starts at its limit."""
        layers = [
            layer | {"weight": np.where(own := np.outer(out, into), own * abs(w), w)}
            for layer, into, out in zip(params["layers"], self.units, self.units[1:], strict=False)
            for w in [layer["weight"]]
        ]
        return self.projected(params | {"layers": layers})

    def projected(self, params: Tree) -> Tree:
        """Bring parameters within the limits, in NumPy or JAX. Their means then lie within too."""
        gain, weights = params["gain"], []
        xp = namespace(gain)
        for layer, into, out in zip(params["layers"], self.units, self.units[1:], strict=False):
            allowed = (into == 0) | (layer["weight"] * out[:, None] * into > 0)
            weights.append(xp.where(allowed, layer["weight"], 0))
        most = xp.where(self.units[-2] == 0, xp.inf, xp.abs(weights[-1][self.leaders]))
        weights[-1] = xp.clip(weights[-1], -most, most)
        return params | {
            "layers": [
                own | {"weight": w} for own, w in zip(params["layers"], weights, strict=True)
            ],
            "gain": xp.where(self.units[0][: len(gain), None] == 0, gain, xp.abs(gain)),
            "floor": xp.full((1, 1), _LOWEST, gain.dtype),
        }
