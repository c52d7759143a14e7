"""Recognising that many rows trained a model, in a way that cannot look up any one of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from pacsquared._arrays import Array
from pacsquared._storage.codec import Stored

_ROWS_TO_A_BYTE = 4
_WHOLE = 2**20


@dataclass(frozen=True, eq=False)
class Sketch(Stored, kind="sketch"):
    """Two bits a row. Each row sets one, so two in five of all other rows seem to be there too.

    Attributes:
        repeats: The share of its rows that had an equal. As many new rows will have one.
        checksum: Of all the rows together, which tells a copy even where every row repeats.
        upto: It describes only the rows whose digest is at most this.
    """

    bits: Array
    rows: int
    repeats: float
    checksum: int
    upto: int = 2**32

    @classmethod
    def of(cls, digests: Array) -> Self:
        size, counts = (
            -(-len(digests) // _ROWS_TO_A_BYTE),
            np.unique(digests, return_counts=True)[1],
        )
        bits = np.packbits(np.bincount(digests % (8 * size), minlength=8 * size) > 0)
        repeats = float(counts[counts > 1].sum() / len(digests))
        return cls(bits, len(digests), repeats, int(digests.sum(dtype=np.uint64) % _WHOLE))

    def overlap(self, digests: Array) -> tuple[float, float]:
        """Estimate the share of some rows that are among these, and bound the chance of so many."""
        digests, bits = digests[digests <= self.upto], np.unpackbits(self.bits)
        if len(digests) == self.rows and digests.sum(dtype=np.uint64) % _WHOLE == self.checksum:
            return 1.0, 1 / _WHOLE
        if not len(digests):
            return 0.0, 1.0
        hits, filled = bits[digests % len(bits)].mean(), bits.mean()
        doubt = 3 * np.sqrt(2 * self.repeats * (1 - self.repeats) / self.rows)
        expected = filled + (1 - filled) * min(self.repeats + doubt, 1)
        # Equal rows hit or miss together, so they count for fewer.
        count = len(digests) ** 2 / np.sum(np.unique(digests, return_counts=True)[1] ** 2.0)
        surprise = special.rel_entr(hits, expected) + special.rel_entr(1 - hits, 1 - expected)
        share = (hits - filled) / max(1 - filled, 1e-9)
        chance = float(np.exp(-count * surprise)) if hits > expected else 1.0
        clear = share > 3 * np.sqrt(filled / max(1 - filled, 1e-9) / count) or chance < 0.02
        return float(share * clear), chance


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
