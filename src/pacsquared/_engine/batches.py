"""Where each step's rows come from.

A source hands the compiled loop a pool of rows and, for every step, indices into it. What a step
sees depends only on the seed and the step's number, so a resumed fit sees the same.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacsquared._arrays import Tree
from pacsquared._checks import check_count
from pacsquared._engine.trees import as_data, count_rows, take_rows
from pacsquared.bounds.arguments import as_numbers
from pacsquared.errors import InputError

MAX_CHUNK = 256
"""The most steps in one call of the compiled loop."""

_POOL_BYTES = 2**24
_PAD_BELOW_BYTES = 2**25
_LEAST_READ = 256


@dataclass(frozen=True)
class Stream:
    """Training data that does not fit in memory.

    Args:
        batches: Called once an epoch; yields trees of arrays with any number of rows. They are
            used in the order given, so shuffle them.
        rows: The number of rows in an epoch, which sets the weight of the prior.
    """

    batches: Callable[[], Iterable[Tree]]
    rows: int

    def __post_init__(self) -> None:
        if not callable(self.batches):
            raise InputError("Stream takes a function that returns the batches, called each epoch")
        check_count("rows", self.rows)


class Chunk(NamedTuple):
    """The rows of some steps. ``rows`` is None where each step takes the whole pool."""

    pool: Tree
    rows: NDArray[np.int32] | None
    weights: NDArray[Any] | None


def row_weights(weights: ArrayLike, rows: int) -> NDArray[np.float64]:
    """Check that there is one usable weight a row."""
    given = as_numbers("weights", weights)
    if given.shape != (rows,):
        raise InputError(f"expected one weight for each of {rows} rows, not shape {given.shape}")
    if not (usable := np.isfinite(given) & (given >= 0)).all():
        row = int(np.argmin(usable))
        raise InputError(f"weights must be finite and not negative, but row {row} has {given[row]}")
    if not given.any():
        raise InputError("all row weights are zero; at least one must be above zero")
    return given


def resident(data: Tree, place: Callable[[Tree], Tree]) -> Tree:
    """Put data on the device. Small data is padded, so that near sizes share compiled code."""
    rows = count_rows(data)
    if sum(leaf.nbytes for leaf in jax.tree.leaves(data)) < _PAD_BELOW_BYTES:
        padded = np.minimum(np.arange(max(1024, 1 << (rows - 1).bit_length())), rows - 1)
        data = take_rows(jax.tree.map(np.asarray, data), padded)
    return place(data)


class ArraySource:
    """Batches from arrays, shuffled every epoch. Rows of weight 0 are never drawn.

    Attributes:
        rows: How many rows are drawn from.
        total_weight: Their weight, which counts as the size of the training set.
        max_steps: The most steps in a chunk.
    """

    def __init__(
        self,
        data: Tree,
        weights: NDArray[Any] | None,
        batch_size: int | None,
        seed: Iterable[int],
        place: Callable[[Tree], Tree],
        pool: Tree = None,
    ) -> None:
        """``pool`` is ``resident(data)``, where several sources share one copy."""
        self._data, self._seed, self._place = data, list(seed), place
        self._active = np.arange(count_rows(data)) if weights is None else np.flatnonzero(weights)
        self.rows = len(self._active)
        self.total_weight = float(self.rows if weights is None else weights.sum())
        self._weights = None
        if weights is not None and np.ptp(weights[self._active]) > 0:
            self._weights = (weights * (self.rows / self.total_weight)).astype(np.float32)
        self._batch = batch_size or self.rows
        self._order: tuple[int, NDArray[Any]] = (-1, self._active)
        self._whole: Chunk | None = None
        self._pool, self.max_steps = pool, MAX_CHUNK
        if pool is not None:
            return
        if self._batch >= self.rows:
            weights = None if self._weights is None else self._weights[self._active]
            self._whole = Chunk(place(take_rows(data, self._active)), None, weights)
        elif any(isinstance(leaf, np.memmap) for leaf in jax.tree.leaves(data)):
            self.max_steps = _steps_in_pool(data, self._batch)
        else:
            self._pool = resident(data, place)

    def chunk(self, step: int, count: int) -> Chunk:
        if self._whole is not None:
            return self._whole
        index = np.zeros((self.max_steps, self._batch), np.int64)
        index[:count] = self._rows(step * self._batch, count * self._batch).reshape(count, -1)
        weights = None if self._weights is None else self._weights[index]
        if self._pool is not None:
            return Chunk(self._pool, index.astype(np.int32), weights)
        pool = self._place(take_rows(self._data, index.ravel()))
        return Chunk(pool, _in_order(index.shape), weights)

    def fingerprint(self) -> str:
        """A digest by which a checkpoint, or another host, knows the data."""
        return _digest((self._data, self._active, self._weights, np.array([self.total_weight])))

    def _rows(self, start: int, count: int) -> NDArray[Any]:
        """A stretch of the endless sequence of shuffled epochs."""
        parts = []
        while count:
            epoch, offset = divmod(start, self.rows)
            if self._order[0] != epoch:
                rng = np.random.default_rng([*self._seed, epoch])
                self._order = epoch, rng.permutation(self._active)
            parts.append(self._order[1][offset : offset + count])
            start, count = start + len(parts[-1]), count - len(parts[-1])
        return np.concatenate(parts)


class StreamSource:
    """Batches cut from a stream, which is started again whenever it ends."""

    def __init__(
        self,
        stream: Stream,
        batch_size: int | None,
        place: Callable[[Tree], Tree],
        check: Callable[[Tree], None],
    ) -> None:
        if batch_size is None:
            raise InputError("a stream cannot be one batch; set Training(batch_size=...)")
        self.rows, self.total_weight = stream.rows, float(stream.rows)
        self._batch, self._place = min(batch_size, stream.rows), place
        self._pieces = _endless(stream, check)
        self._held, self._position = next(self._pieces), 0
        self._first = _digest(self._held)
        self.max_steps = _steps_in_pool(self._held, self._batch)

    def chunk(self, step: int, count: int) -> Chunk:
        while behind := step * self._batch - self._position:
            self._take(min(behind, self.max_steps * self._batch))
        shape = (self.max_steps, self._batch)
        padded = np.minimum(np.arange(shape[0] * shape[1]), count * self._batch - 1)
        pool = take_rows(self._take(count * self._batch), padded)
        return Chunk(self._place(pool), _in_order(shape), None)

    def fingerprint(self) -> str:
        return f"{self._first}:{self.rows}"

    def _take(self, rows: int) -> Tree:
        self._position += rows
        parts = []
        while rows:
            if not count_rows(self._held):
                self._held = next(self._pieces)
            parts.append(take_rows(self._held, slice(rows)))
            self._held = take_rows(self._held, slice(rows, None))
            rows -= count_rows(parts[-1])
        return jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)


class Readable(Protocol):
    """Weighted rows in an endless, random order, which can be read from any place."""

    rows: int
    checksum: int

    def read(self, start: int, count: int) -> tuple[Tree, NDArray[Any]]: ...


class ReadSource:
    """Batches from such rows, starting at the ``first``. A read may give a few more or fewer."""

    def __init__(
        self, data: Readable, first: int, batch: int, seed: list[int], place: Callable[[Tree], Tree]
    ) -> None:
        self._data, self._first, self._batch, self._seed = data, first, batch, seed
        self.rows, self._place = data.rows, place
        self.max_steps = _steps_in_pool(data.read(0, _LEAST_READ)[0], batch)

    def chunk(self, step: int, count: int) -> Chunk:
        wanted, shape = max(count * self._batch, _LEAST_READ), (self.max_steps, self._batch)
        rows, weights = self._data.read(self._first + step * self._batch, wanted)
        index = np.resize(
            np.random.default_rng([*self._seed, step]).permutation(len(weights)), shape
        )
        return Chunk(self._place(take_rows(rows, index.ravel())), _in_order(shape), weights[index])

    def fingerprint(self) -> str:
        return f"{self._data.checksum}:{self.rows}:{self._first}"


def _endless(stream: Stream, check: Callable[[Tree], None]) -> Iterator[Tree]:
    while True:
        seen = 0
        if not np.iterable(batches := stream.batches()):
            raise InputError("the stream's function must return or yield the batches")
        for batch in batches:
            piece = jax.tree.map(np.asarray, as_data(batch))
            if count_rows(piece):
                check(piece)
                seen += count_rows(piece)
                yield piece
        if not seen:
            raise InputError("the stream gave no rows; its function must start afresh at each call")


def _steps_in_pool(data: Tree, batch: int) -> int:
    row_bytes = sum(leaf[:1].nbytes for leaf in jax.tree.leaves(data))
    return int(np.clip(_POOL_BYTES // (row_bytes * batch), 1, MAX_CHUNK))


def _in_order(shape: tuple[int, ...]) -> NDArray[np.int32]:
    return np.arange(shape[0] * shape[1], dtype=np.int32).reshape(shape)


def _digest(tree: Tree) -> str:
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(tree):
        array = np.asarray(leaf)
        for part in np.array_split(array, 1 + array.nbytes // _POOL_BYTES):
            digest.update(part.tobytes())
    return digest.hexdigest()
