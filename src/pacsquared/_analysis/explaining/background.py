"""The rows that an explanation compares with."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array

_STEEPEST = 30.0  # The logarithm of the greatest ratio of two weights.


class Background(NamedTuple):
    """``cells [columns, rows]``, and the rows' weights, which sum to 1."""

    cells: Array
    weights: Array

    @classmethod
    def standing_for(cls, pool: Array, predicted: Array, mean: float | None, rows: int) -> Self:
        """Pick rows evenly through a pool's predictions, and weight them to average ``mean``."""
        mean, order = predicted.mean() if mean is None else mean, np.argsort(predicted)
        reached = np.cumsum(_tilted(predicted[order], mean))
        picked = order[np.searchsorted(reached, (np.arange(rows) + 0.5) / rows)]
        if predicted[picked[-1]] < mean:  # Nearly all of it comes from a few rows.
            picked[-1] = order[-1]
        if predicted[picked[0]] > mean:
            picked[0] = order[0]
        return cls(pool[:, picked], _tilted(predicted[picked], mean))


def _tilted(rising: Array, mean: float) -> Array:
    """Return weights that change steadily along the values, and average them to ``mean``.

    They are equal if none can.
    """
    from scipy.optimize import brentq

    def weights(tilt: float) -> Array:
        return np.asarray(special.softmax(np.linspace(0, tilt, len(rising))))

    low, high = (weights(tilt) @ rising - mean for tilt in (-_STEEPEST, _STEEPEST))
    if not low < 0 < high:
        return weights(0.0)
    return weights(brentq(lambda tilt: weights(tilt) @ rising - mean, -_STEEPEST, _STEEPEST))
