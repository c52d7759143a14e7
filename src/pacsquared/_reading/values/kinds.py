"""Whether a column of text holds values of some kind, or labels that resemble them."""

import re

from pacsquared._reading.values.text import TRUTH_PAIRS, Cells, distinct, fold, is_gap, is_missing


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


def is_truth(cells: Cells) -> bool:
    """Whether the words are some spelling of yes and no."""
    texts = distinct(cells)[0]
    words = {fold(text) for text in texts if not is_missing(text)} if len(texts) <= 50 else set()
    # A lone "F" or "N" is as likely to be female or north.
    paired = any(words == set(pair) for pair in TRUTH_PAIRS)
    return paired or (bool(words) and words <= {"true", "false", "yes", "no"})
