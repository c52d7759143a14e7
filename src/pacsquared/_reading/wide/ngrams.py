"""Text as a sparse matrix that counts runs of characters, words and pairs of words.

Runs of characters need no tokeniser, so they serve any language. Each is known only by a hash.
Model files depend on all of this, so a change needs a new kind of summary.
"""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import scipy  # Its sparse module loads on first use.

from pacsquared._arrays import Array

_BITS = 44  # So many that a rare n-gram is never taken for a common one.
_RUNS = (1, 2, 3, 4)
_BASE, _MIXER = 0x100000001B3, np.uint64(0x9E3779B97F4A7C15)
_PUNCTUATION = re.compile(r"([!-/:-@\[-`{-~])")


def counted(texts: Sequence[str]) -> "scipy.sparse.csr_array":
    """Return ``[texts, hashes]``. Words lie in odd columns, and ignore case; runs in even ones."""
    texts = [" ".join(unicodedata.normalize("NFKC", x).split()) for x in texts]
    rows, codes, sums = _laid_out([f"\n{x}\n" if x else "" for x in texts])
    at = np.arange(len(codes))
    keys = [_keys(rows, sums, at[: -n or None], at[n:], 0) for n in (n - 1 for n in _RUNS)]
    words = (" ".join(_PUNCTUATION.sub(r" \1 ", x).casefold().split()) for x in texts)
    rows, codes, sums = _laid_out([f" {x} " if x else "" for x in words])
    gaps = np.flatnonzero(codes == ord(" "))
    keys += [_keys(rows, sums, gaps[:-n], gaps[n:], 1) for n in (1, 2)]
    found, counts = np.unique(np.concatenate(keys), return_counts=True)
    starts = np.searchsorted(found, np.arange(len(texts) + 1) << _BITS)
    parts = counts.astype(np.float32), found & (2**_BITS - 1), starts
    return scipy.sparse.csr_array(parts, shape=(len(texts), 2**_BITS))


def _laid_out(texts: list[str]) -> tuple[Array, Array, tuple[Array, Array]]:
    """Return each character's row and code, and what a polynomial hash of any span needs."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), "<u4")
    powers, inverses = (
        np.cumprod(np.full(len(codes), base, np.uint64)) for base in (_BASE, pow(_BASE, -1, 2**64))
    )
    sums = np.cumsum(np.r_[np.uint64(0), powers * codes])
    return np.repeat(np.arange(len(texts)), list(map(len, texts))), codes, (sums, inverses)


def _keys(rows: Array, tables: tuple[Array, Array], first: Array, last: Array, kind: int) -> Array:
    """Return the row and the hash of each span that lies within one text, as one number."""
    within, (sums, inverses) = rows[first] == rows[last], tables
    first, last = first[within], last[within]
    hashes = (sums[last + 1] - sums[first]) * inverses[first] * _MIXER >> np.uint64(65 - _BITS)
    return np.asarray(rows[first] << _BITS | hashes.astype(np.int64) << 1 | kind)
