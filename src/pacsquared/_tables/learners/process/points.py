"""The points through which a process is written. None is a row, or can be traced to one."""

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.privacy import FEWEST_ROWS


def inducing_points(x: Array, rates: Array, count: int, rng: np.random.Generator) -> Array:
    """Return the means of groups of five or more near rows, and then points drawn around them.

    Groups share no row, and the draws know only the covariance within all groups together.
    """
    groups = _groups(x * rates)
    means = np.array([x[rows].mean(axis=0) for rows in groups])
    within = np.vstack([x[rows] - mean for rows, mean in zip(groups, means, strict=True)])
    variances, directions = np.linalg.eigh(within.T @ within / len(x))
    more = max(count - len(means), 0)
    draws = rng.normal(size=(more, x.shape[1])) * np.sqrt(np.maximum(variances, 0)) @ directions.T
    return np.vstack([means, np.resize(rng.permutation(means), draws.shape) + draws])


def _groups(z: Array) -> list[Array]:
    """Split rows along their longest axis, where that parts them most, until few are left."""
    groups, waiting = [], [np.arange(len(z))]
    while waiting:
        if len(rows := waiting.pop()) < 2 * FEWEST_ROWS:
            groups.append(rows)
            continue
        centred = z[rows] - z[rows].mean(axis=0)
        axis = centred[np.argmax(np.sum(centred**2, axis=1))]
        for _ in range(3):
            axis = centred.T @ (centred @ axis)
            axis /= np.linalg.norm(axis) + 1e-300
        order = np.argsort(places := centred @ axis)
        cuts = np.arange(FEWEST_ROWS, len(rows) - FEWEST_ROWS + 1, FEWEST_ROWS)
        gaps = np.cumsum(places[order])[cuts - 1] ** 2 / (cuts * (len(rows) - cuts))
        waiting += np.split(
            rows[order], [cuts[np.argmax(gaps)] if gaps.any() else cuts[len(cuts) // 2]]
        )
    return groups
