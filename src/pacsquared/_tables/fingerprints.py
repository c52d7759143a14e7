"""Recognising rows that a model has already seen, without storing them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pacsquared._arrays import Array

_KEPT = 2**15
_KEPT_WITHOUT_COUNTS = 4096


def row_digests(features: Sequence[Array], y: Array) -> Array:
    """Return a 32-bit digest of each row's parsed features and targets."""
    return (row_hashes(features, y) >> np.uint64(32)).astype(np.uint32)


def row_hashes(features: Sequence[Array], y: Array) -> Array:
    digests = np.zeros(len(y), np.uint64)
    for column in (*features, *y.T):
        with np.errstate(over="ignore"):
            # In float32, a number is the same whether it came typed or through a text file.
            bits = np.nan_to_num(column.astype(np.float32) + 0, nan=-1e38).view(np.uint32)
        digests = pd.util.hash_array(digests ^ bits.astype(np.uint64))
    return digests


def sketch(digests: Array) -> Array:
    """Keep the lowest digests, and how many rows have each, as ``[kept, 2]``.

    Any table's rows that hash as low are then a fair sample of it.
    """
    values, counts = np.unique(digests, return_counts=True)
    return np.column_stack([values[:_KEPT], counts[:_KEPT]]).astype(np.uint32)


def compared(fingerprints: Array, digests: Array) -> tuple[Array, Array | None, Array]:
    """Return the kept digests, their counts, and those of ``digests`` that hash as low.

    Files of format 1 hold fewer digests, and no counts.
    """
    counted = fingerprints.ndim == 2
    kept, counts = fingerprints.T if counted else (fingerprints, None)
    whole = len(kept) < (_KEPT if counted else _KEPT_WITHOUT_COUNTS)
    return kept, counts, digests if whole else digests[digests <= kept[-1]]
