"""Arrays of either library, and the one way to take their rows a block at a time."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array of numbers, indices or truth values."""

Tree: TypeAlias = Any
"""Arrays in nested dictionaries, lists and tuples."""

_BLOCK_NUMBERS = 2**21
_MOST_ROWS = 8192


def namespace(array: Any) -> Any:
    """Return ``numpy`` or ``jax.numpy``, so that a formula is written once for both."""
    return array.__array_namespace__()


def block_rows(width: int) -> int:
    """How many rows to take at once, if each needs ``width`` numbers, for memory to be bounded."""
    return max(1, min(_BLOCK_NUMBERS // max(width, 1), _MOST_ROWS))


def blocks(rows: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def padded(block: slice, size: int) -> Array:
    """Index a block as exactly ``size`` rows, by repeating its last.

    One shape means one compilation, and the same arithmetic for a row wherever it stands.
    """
    return np.arange(block.start, block.start + size).clip(max=block.stop - 1)
