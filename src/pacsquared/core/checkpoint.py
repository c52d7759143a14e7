"""Saving an unfinished fit, and taking it up again."""

from pathlib import Path

import jax
import numpy as np

from pacsquared.core.history import Progress
from pacsquared.core.learner import State
from pacsquared.errors import InputError
from pacsquared.storage import read_model, write_model


def save_checkpoint(path: Path, identity: str, progress: Progress) -> None:
    leaves = jax.tree.leaves((progress.state, progress.kept))
    arrays = {str(i): np.asarray(leaf) for i, leaf in enumerate(leaves)}
    arrays["checks"] = np.reshape(progress.checks, (-1, 5))
    header = {"kind": "checkpoint", "fit": identity, "kept": len(progress.kept)}
    write_model(path, header, arrays)


def load_checkpoint(path: Path, identity: str, like: State) -> Progress:
    """Read a checkpoint, refusing one that another fit wrote."""
    header, arrays = read_model(path)
    if header.get("kind") != "checkpoint" or header.get("fit") != identity:
        raise InputError(
            f"{path} is not a checkpoint of this fit: the model, data, key or settings differ; "
            "name another file, or delete it to start again"
        )
    checks = arrays.pop("checks")
    structure = jax.tree.structure((like, [like.posterior] * header["kept"]))
    state, kept = jax.tree.unflatten(structure, [arrays[str(i)] for i in range(len(arrays))])
    return Progress(state, int(checks[-1, 0]), checks.tolist(), kept)
