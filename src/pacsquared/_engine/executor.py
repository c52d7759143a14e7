"""The devices, threads, folder and time that a table's fit has."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

import jax

from pacsquared._engine.console import progress_bar, stop_on_interrupt
from pacsquared._engine.devices import Placement
from pacsquared.errors import InputError

_TRAINING_SHARE = 0.9

Variant = TypeVar("Variant")
Result = TypeVar("Result")


@dataclass
class Executor:
    """Runs the work of learners.

    Attributes:
        folder: The checkpoints' folder, which exists.
        deadline: When training must end, on the monotonic clock.
        stop: Set by Ctrl-C.
    """

    placement: Placement
    folder: Path | None
    deadline: float | None
    stop: threading.Event = field(default_factory=threading.Event)
    _advance: Callable[[float], None] = lambda share: None

    @classmethod
    def start(
        cls, devices: int | str | None, checkpoint: str | Path | None, time_budget: float | None
    ) -> Self:
        deadline = time_budget and time.monotonic() + _TRAINING_SHARE * time_budget
        placement = Placement(_devices(devices))
        with placement.together():
            return cls(
                placement, None if checkpoint is None else _folder(Path(checkpoint)), deadline
            )

    @contextmanager
    def running(self, progress: bool) -> Iterator[None]:
        with stop_on_interrupt(self.stop), progress_bar(progress) as self._advance:
            yield

    def over_folds(
        self,
        work: Callable[[int, Variant, float | None], Result],
        folds: int,
        variants: Sequence[Variant],
    ) -> dict[Variant, list[Result]]:
        """Run ``work(fold, variant, seconds)`` on all cores; ``seconds`` is its share of the time.

        After Ctrl-C only the first folds are returned: those that finished, or else the first.
        """
        tasks = [(fold, variant) for fold in range(folds) for variant in variants]
        workers = min(len(tasks), self.threads)

        def run(task: int) -> tuple[Result, bool]:
            rounds = (len(tasks) - 1 - task) // workers + 1
            seconds = self.deadline and max(self.deadline - time.monotonic(), 1e-3) / rounds
            result = work(*tasks[task], seconds)
            self._advance(1 / len(tasks))
            return result, self.stop.is_set()

        with ThreadPoolExecutor(workers) as threads:
            try:
                results, stopped = zip(*threads.map(run, range(len(tasks))), strict=True)
            except BaseException:
                self.stop.set()
                raise
        kept = max(1, [*stopped, True].index(True) // len(variants)) * len(variants)
        return {each: list(results[i : kept : len(variants)]) for i, each in enumerate(variants)}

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
