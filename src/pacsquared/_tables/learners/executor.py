"""The workers, devices, folder and time that a table's fit has."""

import functools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from pacsquared._arrays import configured_jobs, single_threaded
from pacsquared._engine.console import StoppedError, progress_bar, stop_on_interrupt
from pacsquared._storage.codec import decode, encode
from pacsquared._storage.pieces import keep_piece, read_piece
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
        stop: Set by Ctrl-C, or by a task's failure.
    """

    devices: int | str | None = None
    folder: Path | None = None
    deadline: float | None = None
    n_jobs: int | None = None
    stop: threading.Event = field(default_factory=threading.Event)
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

    def require_same(self, *work: object) -> None:
        """Refuse to go on unless all hosts were given the same work."""
        if self.devices is not None:
            self.placement.require_same(repr(work))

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
    def running(self, progress: bool | None) -> Iterator[None]:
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
        # The "multiprocessing" backend forks, which JAX does not survive; loky starts afresh.
        forks = not joblib.parallel.get_active_backend(prefer="threads")[
            0
        ].supports_return_generator
        options = {"batch_size": 1, "pre_dispatch": "all", "return_as": "generator"}
        parallel = joblib.Parallel(jobs, "loky" if forks else None, prefer="threads", **options)
        results = []
        with single_threaded():
            try:
                for task, result in zip(tasks, parallel(calls), strict=True):
                    results.append(result)
                    self._advance(task.cost / total)
            except BaseException:
                self.stop.set()
                raise
        if failures := [each for each in results if isinstance(each, Exception)]:
            raise min(failures, key=lambda each: isinstance(each, StoppedError))
        return results

    @property
    def jobs(self) -> int:
        """A step is too small to split between cores, so by default each takes a whole task."""
        return self.n_jobs or configured_jobs() or -1

    def check(self) -> None:
        """Abandon a task if the fit has been stopped."""
        if self.stop.is_set():
            raise StoppedError

    def remembered(self, digest: Callable[[], str], work: Callable[[], Any]) -> Any:
        """Keep finished work among the checkpoints, and take it from there if it is done."""
        if self.folder is None:
            return work()
        path = self.folder / f"{digest()[:16]}.checkpoint"
        if (contents := read_piece(path)) is not None:
            return decode(contents[0]["result"], contents[1])
        result, arrays = work(), dict[str, Any]()
        if self.deadline is None:
            keep_piece(path, {"kind": "checkpoint", "result": encode(result, arrays)}, arrays)
        return result


def _run(work: Callable[[float | None], Any], executor: Executor, share: float) -> Any:
    """A failure is returned, so that tasks on other threads end before it is raised."""
    left = executor.seconds_left
    try:
        if executor.devices is None:  # Hosts stop only where all of them do, in a network's loop.
            executor.check()
        return work(left and left * share)
    except Exception as error:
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
