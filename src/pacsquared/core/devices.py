"""Where training runs: one device, or several, on one host or many.

Every process holds the same data and parameters; the devices split each batch's rows.
"""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from pacsquared.core.trees import Tree


class Placement:
    """Moves arrays to the chosen devices, and lets their processes agree."""

    def __init__(self, devices: Sequence[Any] | None) -> None:
        self.mesh = None if devices is None else Mesh(np.array(devices), ("rows",))
        self.shared = devices is not None and len({d.process_index for d in devices}) > 1

    @property
    def leads(self) -> bool:
        """Whether this is the one process that writes files."""
        return not self.shared or jax.process_index() == 0

    def place(self, tree: Tree) -> Tree:
        """Put a copy of every array on every device."""
        if self.mesh is None:
            return jax.device_put(tree)
        whole = NamedSharding(self.mesh, PartitionSpec())

        def copy(leaf: Any) -> jax.Array:
            array = np.asarray(leaf)
            return jax.make_array_from_callback(array.shape, whole, lambda index: array[index])

        return jax.tree.map(copy, tree)

    def least(self, value: int) -> int:
        """Return the least of the values that the processes give. All of them must call."""
        if not self.shared:
            return value
        return int(np.min(multihost_utils.process_allgather(np.int32(value))))
