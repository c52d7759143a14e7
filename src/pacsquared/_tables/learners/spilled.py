"""Encoded rows in a temporary file, from which networks read them in a random order."""

import threading
import zlib

import numpy as np

from pacsquared._arrays import Array, Tree
from pacsquared._reading.spool import append, scratch_file
from pacsquared._tables.learners.member import Features


class Spilled:
    """Each block is shuffled as it is written, and a read takes its share of every block.

    So rows come well mixed however the data was sorted, and only the blocks' sizes are in memory.

    Args:
        has_ends: Whether outcomes are to have intervals.
    """

    def __init__(self, seed: int, has_ends: bool) -> None:
        self._rng, self._has_ends = np.random.default_rng(seed), has_ends
        self._file, self._lock = scratch_file(self), threading.Lock()
        self._sizes: list[int] = []
        self.rows = self.checksum = 0

    def add(self, features: Features, y: Array, ends: Array | None, weights: Array) -> None:
        arrays = [*features[:4], weights.astype(np.float32), y[:, None]]
        if self._has_ends:
            arrays.append(np.stack([y, y], axis=-1) if ends is None else ends)
        self._record = np.dtype([("", array.dtype, array.shape[1:]) for array in arrays])
        records, order = np.empty(len(y), self._record), self._rng.permutation(len(y))
        for i, array in enumerate(arrays):
            records[f"f{i}"] = array[order]
        append(self._file, data := records.tobytes())
        self._sizes.append(len(y))
        self.rows, self.checksum = self.rows + len(y), zlib.crc32(data, self.checksum)

    def read(self, start: int, count: int) -> tuple[Tree, Array]:
        """Return about ``count`` rows from that place in an endless order, and their weights."""
        sizes, count = np.array(self._sizes), min(count, self.rows)
        start = min(start % self.rows, self.rows - count)
        phases = np.random.default_rng(0).random(len(sizes))  # Or all would round the same way.
        first, last = (
            (sizes * at / self.rows + phases).astype(int) for at in (start, start + count)
        )
        data, width = bytearray(), self._record.itemsize
        with self._lock:
            for place, rows in zip(sizes.cumsum() - sizes + first, last - first, strict=True):
                self._file.seek(place * width)
                data += self._file.read(rows * width)
        records = np.frombuffer(data, self._record)
        dense, ranks, codes, exposure, weights, y, *ends = (
            records[x] for x in self._record.fields or ()
        )
        return (Features(dense, ranks, codes, exposure), y, ends[0] if ends else None), weights
