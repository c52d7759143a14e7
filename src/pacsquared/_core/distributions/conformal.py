"""Split-conformal thresholds.

A calibration row's score says how unsurprising its outcome was. A new row's region holds every
outcome that scores at least the k-th lowest of n such scores, k = floor((1 - level)(n + 1)).
If the rows are exchangeable it then holds the truth with probability at least ``level``,
averaged over rows, however wrong the model is.
"""

import math

import numpy as np

from pacsquared._arrays import Array

_SLACK = 1 - 1e-6  # So that rounding keeps the outcomes that tie with the threshold.


def threshold(scores: Array, level: float) -> float:
    """Return the least score of an outcome in the region: 0 if the rows are too few to tell."""
    rank = min(math.floor((1 - level) * (len(scores) + 1) + 1e-9), len(scores))
    return float(np.partition(scores, rank - 1)[rank - 1]) * _SLACK if rank else 0.0
