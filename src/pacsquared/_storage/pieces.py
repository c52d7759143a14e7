"""Checkpoints only spare work, so trouble with one never ends a fit."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pacsquared._storage.container import Contents, DamagedError, read_model, write_model
from pacsquared.errors import InputError


def keep_piece(path: Path, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    try:
        write_model(path, header, arrays)
    except (OSError, InputError) as error:
        cause = getattr(error, "strerror", None) or error
        warnings.warn(f"a checkpoint was not saved ({cause}); the fit goes on", stacklevel=2)


def read_piece(path: Path) -> Contents | None:
    """Return None if it is absent or damaged. Any other kind of file is refused, and so kept."""
    if not path.exists():
        return None
    try:
        return read_model(path)
    except InputError as error:
        if not (isinstance(error, DamagedError) or path.suffix == ".checkpoint"):
            raise
    warnings.warn(f"{path} is damaged, so that part is trained again", stacklevel=2)
    return None
