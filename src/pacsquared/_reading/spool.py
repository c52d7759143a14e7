"""Rows that may not fit in memory: a random sample, and the others from a temporary file."""

import pickle
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import IO, Any, Generic, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from pacsquared._arrays import Array
from pacsquared.errors import InputError

PART_ROWS = 20_000
# A sample has as many rows as all of these allow, but at least a part's.
_MOST_ROWS, _MOST_CELLS, _MOST_BYTES = 500_000, 8_000_000, 2**27
_SURELY_DRAWN = 30  # A label that is expected so often in the sample.


class Rows(Protocol):
    def __len__(self) -> int: ...
    def take(self, rows: Any) -> Self: ...


Part = TypeVar("Part", bound=Rows)


def scratch_file(owner: object) -> IO[bytes]:
    """A file without a name, which is gone with its owner, or however the process ends."""
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    weakref.finalize(owner, file.close)
    return file


def append(file: IO[bytes], data: bytes) -> None:
    try:
        left = memoryview(data)
        while left:
            left = left[file.write(left) :]
    except OSError as error:
        raise InputError(
            f"the rows do not fit in {tempfile.gettempdir()} ({error.strerror}); set TMPDIR to a "
            "folder with more room"
        ) from None


class Spool(Generic[Part]):
    """Reads its parts once. If they are few, all are in the sample and nothing is written.

    Attributes:
        others: How many rows are not in the sample.

    Args:
        labels, classes: If the rows have at most ``classes`` different labels, all are sampled.
    """

    def __init__(
        self,
        parts: Iterable[Part],
        columns: int,
        labels: Callable[[Part], Array],
        classes: int,
        seed: int,
    ) -> None:
        parts = iter(parts)
        self._sample: list[Part] = []
        self.others, rows, most = 0, 0, _MOST_ROWS
        for part in parts:
            self._sample.append(part)
            if len(part) and not rows:
                each = len(pickle.dumps(part.take(np.arange(min(len(part), 1000)))))
                fitting = _MOST_BYTES * min(len(part), 1000) // each
                most = max(PART_ROWS, min(most, _MOST_CELLS // columns, fitting))
            if (rows := rows + len(part)) > most:
                break
        else:
            return
        self._file, self._sizes, ends = scratch_file(self), list[int](), [0]
        counts, firsts = Counter[Any](), dict[Any, int]()
        for part in chain(self.sampled(), parts):
            append(self._file, data := pickle.dumps(part, pickle.HIGHEST_PROTOCOL))
            self._sizes.append(len(data))
            if len(counts) <= classes and len(part):
                cells = pd.Series(labels(part).astype(object)).dropna()
                counts.update(cells)
                firsts = {x: ends[-1] + i for i, x in cells.drop_duplicates().items()} | firsts
            ends.append(ends[-1] + len(part))
        drawn = np.sort(np.random.default_rng(seed).choice(ends[-1], most, replace=False))
        rare = [firsts[x] for x, count in counts.items() if count * most < _SURELY_DRAWN * ends[-1]]
        drawn = np.union1d(drawn, rare) if rare and len(counts) <= classes else drawn
        split = np.split(drawn, np.searchsorted(drawn, ends[1:-1]))
        self._picked = [own - start for own, start in zip(split, ends, strict=False)]
        self._sample = [x.take(own) for x, own in zip(self._parts(), self._picked, strict=True)]
        self.others = ends[-1] - len(drawn)

    def sampled(self) -> list[Part]:
        """Hand over rows drawn uniformly, in their order."""
        sample, self._sample = self._sample, []
        return sample

    def rest(self) -> Iterator[Part]:
        """Yield the other rows, once."""
        for part, picked in zip(self._parts(), self._picked, strict=True):
            if len(picked) < len(part):
                yield part.take(np.delete(np.arange(len(part)), picked))
        self._file.close()

    def _parts(self) -> Iterator[Part]:
        self._file.seek(0)
        return (pickle.loads(self._file.read(size)) for size in self._sizes)  # Our own bytes.
