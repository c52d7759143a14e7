"""Arrays of either library, and the one way to take their rows a block at a time."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array of numbers, indices or truth values."""

Tree: TypeAlias = Any
"""Arrays in nested dictionaries, lists and tuples."""

Part = TypeVar("Part")
Result = TypeVar("Result")

_BLOCK_NUMBERS = 2**21
_MOST_ROWS = 8192
_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_limiting = threading.Lock()
_limits: list[Any] = []


def namespace(array: Any) -> Any:
    """Return ``numpy`` or ``jax.numpy``, so that a formula is written once for both."""
    return array.__array_namespace__()


def average(weights: Array, values: Array) -> Array:
    """Average over the first axis, adding in an order that the other axes cannot change.

    The weights may have the next axes of ``values`` too.
    """
    terms = np.multiply(aligned(weights, values), values, order="C")
    total: Array = terms.sum(axis=0) if terms[0].size > 1 else terms.cumsum(axis=0)[-1]
    return total


def aligned(weights: Array, values: Any) -> Array:
    return weights.reshape(weights.shape + (1,) * (len(values.shape) - weights.ndim))


def block_rows(width: int) -> int:
    """How many rows to take at once, if each needs ``width`` numbers, for memory to be bounded."""
    return max(1, min(_BLOCK_NUMBERS // max(width, 1), _MOST_ROWS))


def blocks(rows: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def map_blocks(work: Callable[[Part], Result], parts: Iterable[Part]) -> list[Result]:
    """Work on blocks of rows on several cores, as NumPy leaves the interpreter free meanwhile."""
    parts = list(parts)
    if len(parts) < 2 or (workers := _threads()) < 2:
        return list(map(work, parts))
    with (
        single_threaded(),
        ThreadPoolExecutor(workers, initializer=_jobs.set, initargs=(1,)) as pool,
    ):
        return list(pool.map(work, parts))


@contextmanager
def using_jobs(n_jobs: int | None) -> Iterator[None]:
    """Limit ``map_blocks`` to so many threads, counted as in joblib."""
    token = _jobs.set(n_jobs)
    try:
        yield
    finally:
        _jobs.reset(token)


def configured_jobs() -> int | None:
    """The number of jobs that ``using_jobs`` or ``joblib.parallel_config`` has set, if any."""
    if _jobs.get() is not None or (joblib := sys.modules.get("joblib")) is None:
        return _jobs.get()
    n_jobs: int | None = joblib.parallel.get_active_backend()[1]
    return n_jobs


def _threads() -> int:
    jobs = configured_jobs() or -1
    return min(jobs, cores()) if jobs > 0 else cores() + 1 + jobs


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def single_threaded() -> Iterator[None]:
    """A context in which matrix products take one core each, and so can run side by side.

    The limit holds for the whole process, so the first to enter sets it and the last lifts it.
    """
    with _limiting:
        _limits.append(_limits[0] if _limits else _thread_pools().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _limiting:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()


@functools.cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401 (it brings a BLAS of its own)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def padded(block: slice, size: int) -> Array:
    """Index a block as exactly ``size`` rows, by repeating its last.

    One shape means one compilation, and the same arithmetic for a row wherever it stands.
    """
    return np.arange(block.start, block.start + size).clip(max=block.stop - 1)
