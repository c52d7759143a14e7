"""Saving an unfinished fit, and taking it up again."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np

from pacsquared._arrays import Tree
from pacsquared._engine.compiled import Job
from pacsquared._engine.history import Progress
from pacsquared._engine.learner import State
from pacsquared._engine.saving import storable
from pacsquared._engine.training import Training
from pacsquared._storage import check_writable, read_model, write_model
from pacsquared.errors import InputError


def identify(job: Job, training: Training, origin: Tree, state: State, data: object) -> str:
    """A digest of what decides a fit's result, as far as it can be seen.

    The values in ``origin`` count, but only the shapes in ``state``: random starting values
    are rounded differently by different processors.
    """
    training = replace(training, checkpoint=None, devices=None, time_budget=None)
    structure = jax.tree.structure((replace(job, mesh=None), state))
    shapes = [(leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(state)]
    # A function is known by its name. Its address differs from one process to the next.
    settings = re.sub(r" at 0x\w+", "", ascii((training, structure, shapes, data)))
    digest = hashlib.sha256(settings.encode())
    for leaf in jax.tree.leaves((job, origin)):
        digest.update(np.asarray(leaf).tobytes())
    return digest.hexdigest()


class Checkpoint:
    """The file of one fit: ``path`` itself, or if that is a folder, one in it."""

    def __init__(self, path: Path, identity: str) -> None:
        self._path = path / f"{identity[:16]}.checkpoint" if path.is_dir() else path
        self._identity = identity

    def check_writable(self) -> None:
        check_writable(self._path)

    def save(self, progress: Progress) -> None:
        leaves = jax.tree.leaves((progress.state, progress.kept))
        arrays = {str(i): storable(leaf) for i, leaf in enumerate(leaves)}
        arrays["checks"] = np.reshape(progress.checks, (-1, 5))
        header = {"kind": "checkpoint", "fit": self._identity, "kept": len(progress.kept)}
        write_model(self._path, header, arrays)

    def load(self, like: State) -> Progress | None:
        """Read the file if it exists, refusing one that another fit wrote."""
        if not self._path.exists():
            return None
        header, arrays = read_model(self._path)
        if header.get("kind") != "checkpoint" or header.get("fit") != self._identity:
            raise InputError(
                f"{self._path} is not a checkpoint of this fit: the model, data, key or settings "
                "differ; name another file, or delete it to start again"
            )
        checks = arrays.pop("checks")
        leaves, structure = jax.tree.flatten((like, [like.posterior] * header["kept"]))
        saved = [arrays[str(i)].view(leaf.dtype) for i, leaf in enumerate(leaves)]
        state, kept = jax.tree.unflatten(structure, saved)
        return Progress(state, int(checks[-1, 0]), checks.tolist(), kept)
