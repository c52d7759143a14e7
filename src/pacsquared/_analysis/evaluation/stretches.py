"""Totals over stretches of time and over entities, against those of joint draws."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pacsquared._analysis.evaluation.partitions import Variable
from pacsquared._arrays import Array
from pacsquared._core.distributions.dependence import Drawing

# Days since 1970, which began on a Thursday, as a number for each period.
_PERIODS: dict[str, Callable[[Array], Array]] = {
    "hour": lambda days: np.floor(days * 24 + 1e-6),
    "day": np.floor,
    "week": lambda days: np.floor((days + 3) / 7),
    "month": lambda days: np.floor(days).astype("M8[D]").astype("M8[M]").astype(float),
    "quarter": lambda days: _PERIODS["month"](days) // 3,
    "year": lambda days: np.floor(days).astype("M8[D]").astype("M8[Y]").astype(float),
}
_PARTS = (100, 30, 10)
_LEAST_ROWS, _MOST_TOTALS, _UNITS = 3, 5000, 20
_DRAWS, _MOST_KEPT = 512, 2**24  # The second bounds the draws of single rows that are kept.


@dataclass(frozen=True)
class Stretches:
    """How the totals of one kind compare with their predicted ranges.

    Attributes:
        length: What each total is of, such as "week", an entity's column, or "all rows".
        count, held: How many totals there are, and how many lie within their range.
        miss: The root mean square of the totals' errors, in predicted standard deviations.
        p_value: The share of the model's own joint draws that miss by as much.
    """

    length: str
    count: int
    held: int
    miss: float
    p_value: float


def groupings(time: Variable | None, entity: Variable | None, rows: int) -> dict[str, Array]:
    """Number the rows by each way to total them that is worth a line."""
    ways: dict[str, Array] = {}
    if time is not None and time.column.kind != "category" and not np.isnan(time.values).any():
        if time.column.kind == "date":
            ways = {length: period(time.values) for length, period in _PERIODS.items()}
        else:
            ways = {f"1/{parts} of the rows": runs(time.values, parts) for parts in _PARTS}
            ways[time.column.name] = time.values
    ways |= {} if entity is None else {entity.column.name: entity.values}
    found: dict[bytes, tuple[str, Array]] = {}
    for name, labels in ways.items():
        which = np.unique(labels, return_inverse=True)[1]
        if 0 < which.max() < min(rows // _LEAST_ROWS, _MOST_TOTALS):
            found[which.tobytes()] = name, which  # Monthly rows go by months, not by hours.
    return dict(found.values()) | {"all rows": np.zeros(rows, int)}


def totals(
    blocks: Any, observed: Array, ways: dict[str, Array], level: float, counted: int
) -> tuple[list[Stretches], Array]:
    """Judge the first target's totals, or the ``counted`` class's. Return some of the draws too.

    Args:
        blocks: Yields slices of the rows, and their distributions.
    """
    drawing, rows = Drawing.of(_DRAWS, np.random.default_rng(0)), len(observed)
    kept = np.empty((int(np.clip(_MOST_KEPT // rows, 16, 200)), rows), np.float32)
    adders = [sparse.csc_array((np.ones(rows), (x, np.arange(rows)))) for x in ways.values()]
    sums = [np.zeros((adder.shape[0], _DRAWS)) for adder in adders]
    for block, predicted in blocks:
        drawn = predicted.dependence.sample(predicted, drawing).reshape(_DRAWS, len(predicted), -1)
        drawn = drawn[..., 0] == counted if hasattr(predicted, "classes") else drawn[..., 0]
        kept[:, block] = (drawn - drawn.mean(axis=0))[: len(kept)]
        for adder, own in zip(adders, sums, strict=True):
            own += adder[:, block] @ drawn.T
    found = []
    for length, adder, drawn in zip(ways, adders, sums, strict=True):
        true, ends = (
            adder @ observed,
            np.quantile(drawn, [0.5 - level / 2, 0.5 + level / 2], axis=1),
        )
        errors = np.c_[true, drawn] - drawn.mean(axis=1, keepdims=True)
        misses = np.sqrt(
            np.mean((errors / (drawn.std(axis=1, keepdims=True) + 1e-100)) ** 2, axis=0)
        )
        held, chance = np.sum((ends[0] <= true) & (true <= ends[1])), np.mean(misses >= misses[0])
        found.append(Stretches(length, len(true), int(held), float(misses[0]), float(chance)))
    return found, kept


def horizons(ahead: Array) -> dict[str, Array]:
    """Mark the rows that lie 1, 2, 3 to 4, 5 to 8... steps after their series' latest outcome."""
    bands, found = np.ceil(np.log2(np.round(ahead).clip(1))), {}
    for band in np.unique(bands[ahead > 0]):
        rows = (bands == band) & (ahead > 0)
        ends = dict.fromkeys(f"{max(x, 1):.0f}" for x in (ahead[rows].min(), ahead[rows].max()))
        found[" to ".join(ends)] = rows
    return found


def runs(times: Array, parts: int = _UNITS) -> Array:
    """Number runs of about equally many rows, in which equal times stay together."""
    return np.searchsorted(np.sort(times), times) * parts // len(times)
