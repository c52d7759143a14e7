"""A Dask frame, computed one partition at a time beside the series that go with it."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pacsquared._arrays import blocks
from pacsquared._reading.spool import PART_ROWS, Spool
from pacsquared._tables.settings import MAX_CLASSES
from pacsquared.errors import InputError


@dataclass(frozen=True, eq=False)
class Paired:
    """Some rows of a fit's arguments, by name, and their numbers among all rows."""

    arguments: dict[str, Any]
    positions: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Any) -> "Paired":
        taken = {name: each.iloc[rows] for name, each in self.arguments.items()}
        return Paired(taken, self.positions[rows])


def is_dask(given: Any) -> bool:
    return hasattr(given, "npartitions") and hasattr(given, "index")


def sampled(
    arguments: dict[str, Any], seed: int, whole: bool, classifies: bool
) -> tuple[Paired, Iterator[Paired] | None]:
    """Return a sample of the rows and the others; or if they are few, or ``whole``, all of them."""
    parts = _parts({name: each for name, each in arguments.items() if each is not None})
    if whole:
        return _joined(list(parts)), None
    spool = Spool(parts, len(arguments["X"].columns), _labels, MAX_CLASSES * classifies, seed)
    return _joined(spool.sampled()), spool.rest() if spool.others else None


def _parts(arguments: dict[str, Any]) -> Iterator[Paired]:
    dask = importlib.import_module("dask")

    X, start = arguments["X"], 0
    for name, each in arguments.items():
        if not is_dask(each) or each.npartitions != X.npartitions:
            raise InputError(f"{name} must have the partitions of X; take both from one Dask frame")
    for k in range(X.npartitions):
        (found,) = dask.compute({name: each.partitions[k] for name, each in arguments.items()})
        for name, each in found.items():
            if not each.index.equals(found["X"].index):
                raise InputError(f"{name} has other rows than X; take both from one Dask frame")
        part = Paired(found, start + np.arange(rows := len(found["X"])))
        yield from (part.take(np.r_[block]) for block in blocks(rows, PART_ROWS))
        start += rows
    if not start:
        raise InputError("X has no rows; pass at least one")


def _labels(part: Paired) -> np.ndarray:
    return np.asarray(part.arguments["y"]).reshape(len(part), -1)[:, 0]


def _joined(parts: list[Paired]) -> Paired:
    arguments = {
        name: pd.concat([part.arguments[name] for part in parts]) for name in parts[0].arguments
    }
    return Paired(arguments, np.concatenate([part.positions for part in parts]))
