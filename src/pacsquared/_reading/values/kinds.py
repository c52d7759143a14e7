"""Whether a column of text holds values of some kind, or labels that resemble them."""

import re

import numpy as np

from pacsquared._reading.values.readings import Readings
from pacsquared._reading.values.text import (
    FEWEST_ROWS,
    TRUTH_PAIRS,
    Cells,
    distinct,
    fold,
    is_gap,
    is_missing,
)

# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_FEWEST_TEXTS, _RARE_SHARE = 20, 0.2  # As a category, so many rows would have no label.
_WORD = re.compile(r"(?<!\S)[^\s\d@/]*[^\W\d_][^\s\d@/]*(?!\S)")


def mostly_values(cells: Cells, good: Cells, filled: Cells) -> bool:
    """Whether the unreadable cells are strays among values rather than the labels of a category."""
    stray = filled & ~good
    strays, values = int(stray.sum()), int(good.sum())
    if strays < values and strays <= max(2, 0.05 * values):
        return True
    words, different = distinct(cells[stray])[0], len(distinct(cells[good])[0])
    if len(words) <= max(2, different) and all(map(is_gap, words)):
        return True
    # "<5" and "<10" are one way of writing a stray.
    shapes = {re.sub(r"\d[\d.,]*", "0", word, count=1) for word in words}
    kinds = len(shapes) if strays < values and len(shapes) <= 3 else len(words)
    # Many different values beside a word or two, such as "unknown", however often it occurs.
    return different >= max(4 * kinds, min(10, 0.75 * values))


def resembles_labels(cells: Cells, amounts: Readings) -> bool:
    """Whether amounts are rather bands or codes: 12K beside 12A, or <=50K beside >50K."""
    good = amounts.readable
    coded = sum(any(map(str.isdigit, x)) for x in cells[amounts.filled & ~good].tolist())
    sides = np.unique(np.broadcast_to(amounts.sides, good.shape)[good])
    return bool(coded > 0.05 * good.sum()) or (
        len(sides) > 1 and len(distinct(cells[good])[0]) <= 10
    )


def is_free_text(cells: Cells) -> bool:
    """Whether cells hold several words each, and often new ones, in any language.

    Identifiers, addresses on the web and codes have too few words, and categories repeat.
    """
    texts, rows = distinct(cells)
    counts = np.bincount(rows) * np.array([not is_gap(text) for text in texts], bool)
    rare = np.flatnonzero((counts > 0) & (counts < FEWEST_ROWS))
    if len(rare) < _FEWEST_TEXTS or counts[rare].sum() <= _RARE_SHARE * counts.sum():
        return False
    sample = [_UNSPACED.subn(" ", texts[i]) for i in rare[:: 1 + len(rare) // 1000]]
    # An unspaced word has about two characters.
    return bool(np.median([len(_WORD.findall(rest)) + signs / 2 for rest, signs in sample]) >= 3)


def is_truth(cells: Cells) -> bool:
    """Whether the words are some spelling of yes and no."""
    texts = distinct(cells)[0]
    words = {fold(text) for text in texts if not is_missing(text)} if len(texts) <= 50 else set()
    # A lone "F" or "N" is as likely to be female or north.
    paired = any(words == set(pair) for pair in TRUTH_PAIRS)
    return paired or (bool(words) and words <= {"true", "false", "yes", "no"})
