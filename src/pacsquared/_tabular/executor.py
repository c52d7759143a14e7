"""The devices, threads, folder and time that a table's fit has."""

import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import jax

from pacsquared._engine.devices import Placement
from pacsquared._tabular.settings import Execution
from pacsquared.errors import InputError

_TRAINING_SHARE = 0.9


@dataclass(frozen=True)
class Executor:
    """An ``Execution`` on this machine.

    Attributes:
        folder: The checkpoints' folder, which exists.
        deadline: When training must end, on the monotonic clock.
    """

    placement: Placement
    folder: Path | None
    deadline: float | None
    progress: bool

    @classmethod
    def start(cls, execution: Execution, time_budget: float | None) -> Self:
        deadline = time_budget and time.monotonic() + _TRAINING_SHARE * time_budget
        placement = Placement(_devices(execution.devices))
        with placement.together():
            folder = None if execution.checkpoint is None else _folder(Path(execution.checkpoint))
        return cls(placement, folder, deadline, execution.progress)

    @property
    def threads(self) -> int:
        """How many runs may go at once.

        A step is too small to split between cores, so each takes a whole run. Devices that share
        a step must all meet the runs in one order.
        """
        if self.placement.mesh is not None:
            return 1
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1


def _devices(wanted: int | str | None) -> list[Any] | None:
    if wanted is None:
        return None
    found = jax.devices() if isinstance(wanted, str) else jax.local_devices()[:wanted]
    if not isinstance(wanted, str) and len(found) < wanted:
        raise InputError(f"{wanted} devices were asked for, but JAX finds {len(found)} here")
    return None if found == jax.local_devices()[:1] else found


def _folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        reason = "it is a file" if path.is_file() else getattr(error, "strerror", error)
        raise InputError(f"cannot use {path} as a folder for checkpoints: {reason}") from None
    return path
