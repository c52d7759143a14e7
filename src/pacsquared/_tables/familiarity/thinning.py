"""Many components as a few, by merging those of like place and width. Moments are kept."""

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.members import average
from pacsquared._core.likelihoods.base import Likelihood
from pacsquared._core.targets.heads import Heads

_PLACES = np.array([14, 14, 4])  # For narrow, wide and very wide components.
_WIDTHS = (0.0, 0.8)  # The log scales that part them, from the mean one.
_SDS = 2.6  # Places are evenly spaced over this many on either side.
SLOTS = int(_PLACES.sum())


def thinned(heads: Heads, likelihood: Likelihood) -> Heads:
    """Return a mixture of ``SLOTS`` heads for each row. Some may have no share."""
    (raw, shares), rows = heads, heads.shares.shape[1]
    cells = (_slots(heads, likelihood.has_scale) * rows + np.arange(rows)).ravel()
    totals = np.bincount(cells, shares.ravel(), SLOTS * rows)
    within = shares.ravel() / np.maximum(totals[cells], 1e-300)

    def mean(values: Array) -> Array:
        columns = values.reshape(len(cells), -1).T
        return np.transpose([np.bincount(cells, within * each, len(totals)) for each in columns])

    merged = np.array([mean(parameter) for parameter in raw])
    away = raw[0] - merged[0][cells].reshape(raw[0].shape)
    spread = np.exp(2 * raw[1]) if likelihood.has_scale else 0.0
    used = totals > 1e-12
    if likelihood.takes_exposure:  # Then they are the logarithms of a mean and of sd / mean.
        ratios = np.exp(np.minimum(away, 100))
        gain = np.where(used[:, None], mean(ratios), 1)
        merged[0] += np.log(gain)
        ratios /= gain[cells].reshape(ratios.shape)
        away, spread = ratios - 1, spread * ratios**2
    if likelihood.has_scale:
        merged[1] = np.log(mean(spread + away**2) + 1e-300) / 2
    merged, totals = merged.reshape(len(raw), SLOTS, rows, -1), (totals * used).reshape(SLOTS, rows)
    heaviest = merged[:, totals.argmax(axis=0), np.arange(rows)]
    return Heads(np.where(totals[..., None] > 0, merged, heaviest[:, None]), totals)


def _slots(heads: Heads, has_scale: bool) -> Array:
    """Of several targets, the one whose components lie furthest apart decides."""
    raw, shares = heads
    away = raw[:2] - np.array([average(shares, parameter) for parameter in raw[:2]])[:, None]
    variances, rows = average(shares, away[0] ** 2), np.arange(shares.shape[1])
    target = variances.argmax(axis=1)
    away, sd = away[:, :, rows, target], np.sqrt(variances[rows, target]) + 1e-300
    places, first = np.array(SLOTS), np.array(0)
    if has_scale:
        width = np.digitize(away[1], _WIDTHS)
        places, first = _PLACES[width], (np.cumsum(_PLACES) - _PLACES)[width]
    place = np.clip((np.clip(away[0], -_SDS * sd, _SDS * sd) / sd / _SDS + 1) / 2, 0, 1 - 1e-9)
    return np.asarray(first + (place * places).astype(int))
