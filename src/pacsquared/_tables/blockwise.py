"""Predicting many rows a block at a time, so that every step's arrays stay in the cache."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pacsquared._arrays import Array, blocks, map_blocks
from pacsquared._core.distributions.conformal import joined
from pacsquared._core.distributions.mixing import Mixing
from pacsquared._tables.familiarity.screening import Screened
from pacsquared._tables.learners.member import Features


def blockwise(predict: Callable[[Features], Any], features: Features, size: int) -> Any:
    """Unfamiliar rows have more components, so they are predicted apart, and then put in place."""
    if features.rows <= size:
        return predict(features)

    def in_blocks(some: Features) -> Any:
        parts = map_blocks(lambda block: predict(some.take(block)), blocks(some.rows, size))
        return type(parts[0]).concatenate(parts)

    if not isinstance(features, Screened) or features.unfamiliar.all():
        return in_blocks(features)
    rows = np.flatnonzero(features.unfamiliar)
    return _patched(in_blocks(Features(*features)), rows, in_blocks(features.take(rows)))


def _patched(whole: Any, rows: Array, patch: Any) -> Any:
    """In the other rows, the components that only the patch has get no share."""

    def laid(arrays: Sequence[Array], idle: Any = None) -> Array:
        own, new = arrays
        out = np.empty((len(new), len(whole), *new.shape[2:]), new.dtype)
        out[: len(own)], out[len(own) :] = own, own[:1] if idle is None else idle
        out[:, rows] = new
        return out

    order = np.arange(len(whole))
    order[rows] = len(whole) + np.arange(len(rows))
    mixing, conformity = whole.mixing, joined([whole.conformity, patch.conformity])
    if mixing.shares.shape[1] > 1:
        shares = laid([mixing.shares, patch.mixing.shares], idle=0)
        weights = mixing.weights
        weights = weights if weights.ndim == 1 else laid([weights, patch.weights], idle=0)
        mixing = Mixing(weights, shares, patch.mixing.owners)
    return whole._combined([whole, patch], laid).replace(
        mixing=mixing,
        conformity=None if conformity is None else conformity.take(order),
        dependence=whole.dependence.joined([patch.dependence]).take(order),
    )
