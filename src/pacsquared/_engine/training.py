"""How long and how fast to train."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pacsquared._checks import check_choice, check_count, check_positive
from pacsquared.errors import InputError

_WARM_UP = 0.05
_DEFAULT_EPOCHS = 100
_LEAST_DEFAULT_STEPS = 2000


@dataclass(frozen=True, kw_only=True)
class Training:
    """Settings of the Adam loop. Changing a number here compiles nothing, except the batch size.

    Args:
        epochs: Passes over the data. By default 100, or as many as make 2,000 steps.
        steps: The number of steps, in place of epochs.
        batch_size: Rows a step; None for all of them.
        learning_rate: The peak learning rate.
        schedule: "cosine" warms up over 5% of the steps and decays to 0; or "constant".
        weight_decay: Decoupled decay, as in AdamW, on top of the prior.
        clip_norm: The largest norm of a gradient.
        checks: How often, over the whole fit, to record the history and score held-out rows.
        patience: Stop after this many checks without a better held-out score.
        time_budget: Seconds within which to end; the schedule is shortened to fit.
        checkpoint: A file that is saved at every check, and resumed from if it exists; or an
            existing folder, in which every different fit has its own.
        devices: JAX devices among which to split each batch, such as ``jax.devices()``.

    Example:
        >>> import pacsquared as p2
        >>> training = p2.Training(epochs=200, batch_size=64, patience=10)
    """

    epochs: float | None = None
    steps: int | None = None
    batch_size: int | None = 128
    learning_rate: float = 0.01
    schedule: Literal["cosine", "constant"] = "cosine"
    weight_decay: float = 0.0
    clip_norm: float | None = None
    checks: int = 50
    patience: int | None = None
    time_budget: float | None = None
    checkpoint: str | Path | None = None
    devices: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        if self.epochs is not None and self.steps is not None:
            raise InputError("give epochs or steps, not both")
        for name in ("steps", "batch_size", "patience"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), most=2**31 - 1)
        for name in ("epochs", "clip_norm", "time_budget"):
            if getattr(self, name) is not None:
                check_positive(name, getattr(self, name))
        check_positive("learning_rate", self.learning_rate)
        check_positive("weight_decay", self.weight_decay, or_zero=True)
        check_choice("schedule", self.schedule, ("cosine", "constant"))
        check_count("checks", self.checks)
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise InputError(
                f"checkpoint must be a file's or folder's path, not {self.checkpoint!r}"
            )
        if self.devices is not None and not (
            np.iterable(self.devices)
            and hasattr(self.devices, "__len__")
            and all(hasattr(device, "process_index") for device in self.devices)
        ):
            raise InputError(f"devices must be a list such as jax.devices(), not {self.devices!r}")
        if self.devices is not None and not len(self.devices):
            raise InputError("devices is empty; pass jax.devices(), or None for the default one")


def count_steps(training: Training, rows: int) -> int:
    if training.steps is not None:
        return training.steps
    per_epoch = rows / min(training.batch_size or rows, rows)
    if training.epochs is not None:
        return math.ceil(training.epochs * per_epoch)
    return max(math.ceil(_DEFAULT_EPOCHS * per_epoch), _LEAST_DEFAULT_STEPS)


def learning_rates(training: Training, steps: NDArray[Any], total: int) -> NDArray[np.float32]:
    done = np.minimum((steps + 0.5) / total, 1)
    factor = np.ones_like(done)
    if training.schedule == "cosine":
        decay = np.cos(np.pi / 2 * (done - _WARM_UP) / (1 - _WARM_UP)) ** 2
        factor = np.where(done < _WARM_UP, done / _WARM_UP, decay)
    return np.asarray(training.learning_rate * factor, np.float32)
