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
        whole = _sharding(self.mesh)

        def copy(leaf: Any) -> jax.Array:
            array = np.asarray(leaf)
            return jax.make_array_from_callback(array.shape, whole, lambda index: array[index])

        return jax.tree.map(copy, tree)

    def least(self, value: int) -> int:
        """Return the least of the values that the processes give. All of them must call."""
        if not self.shared:
            return value
        return int(np.min(multihost_utils.process_allgather(np.int32(value))))


def split_rows(batch: Tree, mesh: Mesh | None) -> Tree:
    """In compiled code, give each device its share of the rows, evenly divisible or not."""
    return batch if mesh is None else _constrain(batch, _sharding(mesh, *mesh.axis_names))


def replicate(tree: Tree, mesh: Mesh | None) -> Tree:
    """In compiled code, give each device the whole of every array."""
    return tree if mesh is None else _constrain(tree, _sharding(mesh))


def _sharding(mesh: Mesh, *axes: str) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec(*axes))  # type: ignore[no-untyped-call]


def _constrain(tree: Tree, sharding: NamedSharding) -> Tree:
    return jax.lax.with_sharding_constraint(tree, sharding)  # type: ignore[no-untyped-call]
