"""Rows that may not fit in memory: a random sample, and the others from a temporary file."""

import pickle
import tempfile
import weakref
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
_MOST_LABELS = 1000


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
    """

    def __init__(
        self, parts: Iterable[Part], columns: int, labels: Callable[[Part], Array], seed: int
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
        self._file, self._sizes, sizes = scratch_file(self), list[int](), list[int]()
        for part in chain(self.sampled(), parts):
            append(self._file, data := pickle.dumps(part, pickle.HIGHEST_PROTOCOL))
            self._sizes.append(len(data))
            sizes.append(len(part))
        rng = np.random.default_rng(seed)
        drawn, ends = np.sort(rng.choice(sum(sizes), most, replace=False)), np.cumsum(sizes)
        split = np.split(drawn, np.searchsorted(drawn, ends[:-1]))
        self._picked = [own - start for own, start in zip(split, ends - sizes, strict=True)]
        known: set[Any] = set()
        for k, part in enumerate(self._parts()):
            if len(known) <= _MOST_LABELS:
                self._picked[k] = _with_new_labels(self._picked[k], labels(part), known)
            self._sample.append(part.take(self._picked[k]))
        self.others = sum(sizes) - sum(map(len, self._picked))

    def sampled(self) -> list[Part]:
        """Hand over rows drawn uniformly, and one of each label if those could be classes."""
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


def _with_new_labels(picked: Array, labels: Array, known: set[Any]) -> Array:
    """Add the first row of each label that no picked row has had, and note them all as known."""
    cells = pd.Series(labels.astype(object)).dropna()
    known.update(cells[cells.index.isin(picked)])
    new = cells[~cells.isin(known)].drop_duplicates()
    known.update(new)
    return picked if len(known) > _MOST_LABELS else np.union1d(picked, new.index)
