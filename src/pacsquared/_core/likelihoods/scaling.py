"""How a table's target is brought to the units in which members learn it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.privacy import FEWEST_ROWS, rough
from pacsquared._storage.codec import Stored

WILD = 50.0
"""Targets further out than this many scales are pulled in to it, for training only."""

_GAP, _TAIL = 30.0, 8


@dataclass(frozen=True)
class Scaling(Stored, kind="scaling"):
    """Numbers for one target, or arrays of them for several.

    Attributes:
        centre, spread: The affine map from members' units to the target's, or its logarithm's.
        offset: Added to the first parameter, with the logarithm of any exposure.
        floor: The least log scale. It keeps a member's density below 1 / resolution, so that
            members gain nothing by spiking on rounded values.
        overall: The log scale of the target when the features are ignored.
        least, most, ceiling: Limits, in prediction, on the first parameter and on the log scale.
    """

    centre: Any = 0.0
    spread: Any = 1.0
    offset: Any = 0.0
    floor: Any = -40.0
    overall: Any = 0.0
    least: Any = -np.inf
    most: Any = np.inf
    ceiling: Any = np.inf


def standardisation(y: Array, least: float) -> Scaling:
    centre, spread = robust_scale(y)
    spread = max(spread, rough(np.abs(y[~is_wild(y)] - centre).max() + 1e-300) / (WILD - 10))
    centre += spread * float(np.clip((y - centre) / spread, -5, 5).mean())
    overall = np.sqrt(np.mean(np.minimum(np.abs(y - centre) / spread, 1e15) ** 2))
    return Scaling(centre, spread, 0.0, math.log(max(least / spread, 1e-6)), math.log(overall))


def is_wild(y: Array, rows_to_one: int = 200) -> Array:
    """Mark the few values that lie so far beyond all others that no tail leads to them.

    A heavy tail thins out gradually, so a gap must also be large beside those within the tail.
    """
    distance = np.abs(y / 2 - np.quantile(y, 0.5, method="lower") / 2)
    most = 1 + len(y) // rows_to_one
    top = np.sort(distance[distance > 0])[::-1][: most + _TAIL + 1]
    if len(top) < _TAIL + 2:
        return np.zeros(len(y), bool)
    logs = np.log(top)
    gaps, tails = logs[: -_TAIL - 1] - logs[1:-_TAIL], logs[1:-_TAIL] - logs[_TAIL + 1 :]
    beyond = np.flatnonzero(gaps > np.maximum(math.log(_GAP), 3 * tails))
    return distance >= top[beyond[-1]] if len(beyond) else np.zeros(len(y), bool)


@np.errstate(all="ignore")
def skewness(y: Array) -> Array:
    """Return each column's; NaN for one that does not vary."""
    return np.asarray(np.mean(((y - y.mean(axis=0)) / y.std(axis=0)) ** 3, axis=0))


def least_scale(y: Array) -> float:
    return resolution(y) / math.sqrt(2 * math.pi)


def resolution(y: Array) -> float:
    """The step to which values were rounded: a small gap between neighbouring ones."""
    gaps = np.diff(np.unique(y))
    gaps = gaps[gaps > 1e-12 * np.abs(np.median(y))]  # Not the rounding error of floats.
    return float(np.quantile(gaps, 0.1, method="lower")) if len(gaps) else 0.0


def robust_scale(values: Array) -> tuple[float, float]:
    """Return the median, and a standard deviation that a few wild values cannot inflate."""
    ordered = np.sort(values).astype(float)
    middle = ordered[max(len(ordered) // 2 - FEWEST_ROWS // 2, 0) :][:FEWEST_ROWS]
    centre = float(middle[0] + np.sum(middle / len(middle) - middle[0] / len(middle)))
    distance = np.abs(values / 2 - centre / 2)  # Halved, so that the largest floats subtract.
    if not distance.any():
        return centre, abs(centre) or 1.0
    cap = np.quantile(distance[distance > 0], 0.9, method="lower")
    spread = np.sqrt(np.mean((np.minimum(distance / 2, cap) / cap) ** 2))
    return centre, float(np.clip(min(cap, 1e307) * 4 * spread, 1e-300, None))
