"""The workers, devices, folder and time that a table's fit has."""

import functools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from pacsquared._arrays import cores, single_threaded
from pacsquared._engine.console import progress_bar, stop_on_interrupt
from pacsquared._storage import read_model, write_model
from pacsquared._storage.codec import decode, encode
from pacsquared.errors import InputError

_TRAINING_SHARE, _LEAST_SHARE, _BLENDING_SECONDS = 0.8, 0.6, 0.6


class Task(NamedTuple):
    """Work that needs no other task, and can be sent to another machine.

    Attributes:
        run: Takes the seconds that it may use, or None.
        cost: Its rough length in seconds, by which a time budget is shared out.
    """

    run: Callable[[float | None], Any]
    cost: float


@dataclass
class Executor:
    """Runs the tasks of learners.

    Attributes:
        folder: The checkpoints' folder, which exists.
        deadline: When training must end, in seconds since the epoch.
        stop: Set by Ctrl-C.
    """

    devices: int | str | None = None
    folder: Path | None = None
    deadline: float | None = None
    n_jobs: int | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    _failed: bool = False
    _advance: Callable[[float], None] = lambda share: None

    @classmethod
    def start(
        cls,
        devices: int | str | None,
        checkpoint: str | Path | None,
        time_budget: float | None,
        n_jobs: int | None = None,
    ) -> Self:
        deadline = time_budget and time.time() + max(
            _TRAINING_SHARE * time_budget - _BLENDING_SECONDS, _LEAST_SHARE * time_budget
        )
        executor = cls(devices, None, deadline, n_jobs)
        if checkpoint is not None and devices is None:
            executor.folder = _folder(Path(checkpoint))
        elif checkpoint is not None:
            with executor.placement.together():
                executor.folder = _folder(Path(checkpoint))
        return executor

    def __reduce__(self) -> Any:
        return type(self), (self.devices, self.folder, self.deadline, 1)

    @functools.cached_property
    def placement(self) -> Any:
        from pacsquared._engine.devices import Placement  # Only networks need JAX.

        return Placement(_devices(self.devices))

    @property
    def seconds_left(self) -> float | None:
        return self.deadline and max(self.deadline - time.time(), 1e-3)

    @contextmanager
    def running(self, progress: bool) -> Iterator[None]:
        with stop_on_interrupt(self.stop), progress_bar(progress) as self._advance:
            yield

    def run(self, tasks: Sequence[Task]) -> list[Any]:
        """Return each task's result, from threads or from the workers of joblib's backend."""
        import joblib

        # Devices that share a step must all meet the tasks in one order.
        jobs = 1 if self.devices is not None and self.placement.mesh is not None else self.jobs
        total, workers = sum(task.cost for task in tasks), joblib.effective_n_jobs(jobs)
        calls, waiting = [], total
        for task in tasks:
            share = min(1.0, task.cost * workers / (waiting + task.cost * (workers - 1) / 2))
            calls.append(joblib.delayed(_run)(task.run, self, share))
            waiting -= task.cost
        parallel = joblib.Parallel(
            jobs, prefer="threads", batch_size=1, pre_dispatch="all", return_as="generator"
        )
        results = []
        with single_threaded():
            try:
                for task, result in zip(tasks, parallel(calls), strict=True):
                    results.append(result)
                    self._advance(task.cost / total)
            except BaseException:
                self.stop.set()
                raise
        if failure := next((each for each in results if isinstance(each, Exception)), None):
            raise failure
        return results

    @property
    def jobs(self) -> int:
        """A step is too small to split between cores, so by default each takes a whole task."""
        return -1 if self.n_jobs is None and cores() > 1 else self.n_jobs or 1

    def remembered(self, digest: Callable[[], str], work: Callable[[], Any]) -> Any:
        """Keep finished work among the checkpoints, and take it from there if it is done."""
        if self.folder is None:
            return work()
        path = self.folder / f"{digest()[:16]}.checkpoint"
        if path.exists():
            header, arrays = read_model(path)
            return decode(header["result"], arrays)
        result, arrays = work(), {}
        if not self.stop.is_set() and self.deadline is None:
            write_model(path, {"kind": "checkpoint", "result": encode(result, arrays)}, arrays)
        return result


def _run(work: Callable[[float | None], Any], executor: Executor, share: float) -> Any:
    """A failure is returned, so that tasks on other threads end before it is raised."""
    if executor._failed:
        return None
    left = executor.seconds_left
    try:
        return work(left and left * share)
    except Exception as error:
        executor._failed = True
        executor.stop.set()
        return error


def _devices(wanted: int | str | None) -> list[Any] | None:
    import jax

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
