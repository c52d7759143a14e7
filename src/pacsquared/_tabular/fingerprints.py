"""Recognising rows that a model has already seen, without storing them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pacsquared._arrays import Array

_KEPT = 4096


def row_digests(features: Sequence[Array], y: Array) -> Array:
    """Return a 32-bit digest of each row's parsed features and targets."""
    digests = np.zeros(len(y), np.uint64)
    for column in (*features, *y.T):
        with np.errstate(over="ignore"):
            # In float32, a number is the same whether it came typed or through a text file.
            bits = np.nan_to_num(column.astype(np.float32) + 0, nan=-1e38).view(np.uint32)
        digests = pd.util.hash_array(digests ^ bits.astype(np.uint64))
    return (digests >> np.uint64(32)).astype(np.uint32)


def sketch(digests: Array) -> Array:
    """Keep the lowest digests. Any table's rows that hash as low are then a fair sample of it."""
    return np.unique(digests)[:_KEPT]


def seen_share(fingerprints: Array, digests: Array) -> float:
    """Estimate the share of rows that were seen."""
    sample = digests if len(fingerprints) < _KEPT else digests[digests <= fingerprints[-1]]
    return float(np.isin(sample, fingerprints).mean()) if len(sample) else 0.0
