"""Saving an unfinished fit, and taking it up again."""

import dataclasses
import hashlib
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from pacsquared._arrays import Tree
from pacsquared._engine.compiled import Job
from pacsquared._engine.history import Progress
from pacsquared._engine.learner import State
from pacsquared._engine.saving import storable
from pacsquared._engine.training import Training
from pacsquared._engine.usercode import is_built_in
from pacsquared._storage import check_writable
from pacsquared._storage.pieces import keep_piece, read_piece
from pacsquared.errors import InputError

_DECISIVE = ("epochs", "steps", "batch_size", "learning_rate", "schedule", "checks", "patience")


def identify(job: Job, training: Training, origin: Tree, state: State, data: object) -> str:
    """A digest of what decides a fit's result, as far as it can be seen.

    The values in ``origin`` count, but only the shapes in ``state``: random starting values
    are rounded differently by different processors.
    """
    settings = [getattr(training, name) for name in _DECISIVE]
    return digest((settings, _values(job), shapes(state), data), (job, origin))


def shapes(state: State) -> list[tuple[Any, Any]]:
    return [(leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(state)]


def digest(settings: object, arrays: Tree) -> str:
    # A function is known by its name. Its address differs from one process to the next.
    found = hashlib.sha256(re.sub(r" at 0x\w+", "", ascii(settings)).encode())
    for leaf in jax.tree.leaves(arrays):
        found.update(np.asarray(leaf).tobytes())
    return found.hexdigest()


def _values(part: Any) -> Any:
    """What a part holds besides arrays. Of our classes, only public ones are named."""
    if isinstance(part, tuple | list):
        return list(map(_values, part))
    if isinstance(part, dict):
        return {name: _values(value) for name, value in sorted(part.items())}
    if is_built_in(part) and dataclasses.is_dataclass(part):
        public = type(part).__name__ in sys.modules["pacsquared"].__all__
        return (
            part if public else _values([getattr(part, f.name) for f in dataclasses.fields(part)])
        )
    return None if hasattr(part, "shape") else part


class Checkpoint:
    """The file of one fit: ``path`` itself, or if that is a folder, one in it.

    Args:
        identities: What the fit is known by: now, and in older formats.
    """

    def __init__(self, path: Path, identities: Sequence[str]) -> None:
        self._identities = identities
        own = [path / f"{each[:16]}.checkpoint" if path.is_dir() else path for each in identities]
        self._path = next(filter(Path.exists, own), own[0])

    def check_writable(self) -> None:
        check_writable(self._path)

    def save(self, progress: Progress) -> None:
        leaves = jax.tree.leaves((progress.state, progress.kept))
        arrays = {str(i): storable(leaf) for i, leaf in enumerate(leaves)}
        arrays["checks"] = np.reshape(progress.checks, (-1, 5))
        header = {"kind": "checkpoint", "fit": self._identities[0], "kept": len(progress.kept)}
        keep_piece(self._path, header, arrays)

    def load(self, like: State) -> Progress | None:
        """Read the file if it exists. One that another fit wrote is refused."""
        if (contents := read_piece(self._path)) is None:
            return None
        header, arrays = contents
        if header.get("kind") != "checkpoint" or header.get("fit") not in self._identities:
            raise InputError(
                f"{self._path} is not a checkpoint of this fit: the model, data, key or settings "
                "differ; name another file, or delete it to start again"
            )
        checks = arrays.pop("checks")
        leaves, structure = jax.tree.flatten((like, [like.posterior] * header["kept"]))
        saved = [arrays[str(i)].view(leaf.dtype) for i, leaf in enumerate(leaves)]
        state, kept = jax.tree.unflatten(structure, saved)
        return Progress(state, int(checks[-1, 0]), checks.tolist(), kept)
