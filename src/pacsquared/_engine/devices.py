"""Where training runs: one device, or several, on one host or many.

Every process holds the same data and parameters; the devices split each batch's rows.
"""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from pacsquared._arrays import Tree
from pacsquared.errors import InputError

_UNALIKE = "the hosts were given different work; each needs the same data, settings and seed"


class Placement:
    """Moves arrays to the chosen devices, and lets their processes agree."""

    def __init__(self, devices: Sequence[Any] | None) -> None:
        self.mesh = None if devices is None else Mesh(np.array(devices), ("rows",))
        hosts = {device.process_index for device in (() if devices is None else devices)}
        self.shared = len(hosts) > 1
        if hosts and hosts not in ({jax.process_index()}, set(range(jax.process_count()))):
            raise InputError("devices must be this host's own, or include some of every host's")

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

    def require_same(self, description: str, problem: str = _UNALIKE) -> None:
        """Refuse to go on unless all processes describe their work alike."""
        digest = zlib.crc32(ascii(description).encode()) >> 1
        if self.least(digest) != -self.least(-digest):
            raise InputError(problem)

    @contextmanager
    def together(self) -> Iterator[None]:
        """Fail on all processes if the block fails on one, which the others would wait for."""
        try:
            yield
        except Exception:
            self.least(False)
            raise
        if not self.least(True):
            raise InputError("another host failed; its own output says why")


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
