"""Arrays of either library, and the one way to take their rows a block at a time."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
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
_worker = threading.local()


def namespace(array: Any) -> Any:
    """Return ``numpy`` or ``jax.numpy``, so that a formula is written once for both."""
    return array.__array_namespace__()


def block_rows(width: int) -> int:
    """How many rows to take at once, if each needs ``width`` numbers, for memory to be bounded."""
    return max(1, min(_BLOCK_NUMBERS // max(width, 1), _MOST_ROWS))


def blocks(rows: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def map_blocks(work: Callable[[Part], Result], parts: Iterable[Part]) -> list[Result]:
    """Work on blocks of rows on all cores, as NumPy leaves the interpreter free meanwhile."""
    parts = list(parts)
    if len(parts) < 2 or cores() < 2 or getattr(_worker, "busy", False):
        return list(map(work, parts))
    mark = functools.partial(setattr, _worker, "busy", True)
    with single_threaded(), ThreadPoolExecutor(cores(), initializer=mark) as threads:
        return list(threads.map(work, parts))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def single_threaded() -> Any:
    """A context in which matrix products take one core each, and so can run side by side."""
    return _thread_pools().limit(limits=1, user_api="blas")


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
