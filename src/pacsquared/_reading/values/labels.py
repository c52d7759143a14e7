"""The labels of a categorical column, matched up to case, spacing and number format."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pacsquared._reading.values.text import FEWEST_ROWS, MISSING_LABELS, Cells, distinct, fold, tidy

MISSING, UNSEEN = -1, -2
_WHOLE = re.compile(r"(-?)0*(\d+)(?:[.,](?:00?|0{4,}))?")
_CODE = re.compile("[A-Z]{2}")
_FRACTION = re.compile(r"-?\d*[.,]?\d+")


def label_key(text: str) -> str:
    """The form in which spellings of one label are equal."""
    key = fold(text)
    if key.endswith(".") and key[-2:-1].isalpha():
        key = key[:-1]
    whole = _WHOLE.fullmatch(key) if len(key) < 100 else None
    if whole is None:
        return key
    return "0" if whole[2] == "0" else whole[1] + whole[2]


def find_levels(cells: Cells, declared: bool = False) -> dict[str, list[str]]:
    """Each label in its commonest spelling, with any other spellings that are common too.

    The most frequent comes first, and ties are alphabetical. Declared labels stay as they are.
    """
    texts, codes = distinct(cells)
    counts: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(codes).tolist(), strict=True):
        counts[text if declared else tidy(text)] += count
    labels = [x for x in counts if (x if declared else x not in MISSING_LABELS and fold(x))]
    if "NA" in counts.keys() - labels and len(labels) > 1 and all(map(_CODE.fullmatch, labels)):
        labels.append("NA")  # North America or Namibia, among codes like it
    spellings = defaultdict(list)
    for text in sorted(labels, key=lambda x: (-counts[x], len(x), x)):
        spellings[label_key(text), text * declared].append(text)
    levels = {}
    for key in sorted(spellings, key=lambda key: (-sum(counts[x] for x in spellings[key]), key)):
        level, *others = spellings[key]
        common = max(3, counts[level] / 20)
        levels[level] = [x for x in others if counts[x] >= common and not _WHOLE.fullmatch(x)]
    if len(levels) == 1 and len({text.casefold() for text in (level, *levels[level])}) == 1:
        return {text: [] for text in (level, *levels[level])}  # only case parts AA, Aa and aa
    return levels


def shared_levels(cells: Cells, levels: Sequence[str]) -> tuple[str, ...]:
    """The levels that enough rows have, each in a spelling that enough rows have."""
    texts, rows = distinct(cells)
    spelt: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(rows).tolist(), strict=True):
        spelt.update(dict.fromkeys({text, tidy(text)}, count))
    codes = match_levels(cells, levels)
    common = np.flatnonzero(np.bincount(codes[codes >= 0]) >= FEWEST_ROWS)
    kept = (levels[code] for code in common.tolist())
    return tuple(dict.fromkeys(x if spelt[x] >= FEWEST_ROWS else label_key(x) for x in kept))


def match_levels(cells: Cells, levels: Sequence[str]) -> NDArray[np.int32]:
    """Each row's index into `levels`, or MISSING or UNSEEN."""
    (texts, codes), match = distinct(cells), _matcher(tuple(levels))
    return np.array([match(text) for text in texts], dtype=np.int32)[codes]


@lru_cache(256)
def _matcher(levels: tuple[str, ...]) -> Callable[[str], int]:
    exact, by_key = {level: index for index, level in enumerate(levels)}, dict[str, int]()
    for index, key in enumerate(map(label_key, levels)):
        by_key[key] = UNSEEN if key in by_key else index  # "aA" is neither "AA" nor "aa"
    # Only a fallback, so that the codes "1.1" and "1.10" stay apart when both are levels.
    by_value = {_value(key): index for key, index in by_key.items() if _FRACTION.fullmatch(key)}

    def match(text: str) -> int:
        if (index := exact.get(text, exact.get(tidy(text)))) is not None:
            return index
        if not (key := label_key(text)) or tidy(text) in MISSING_LABELS:
            return MISSING
        if key in by_key:
            return by_key[key]
        return by_value.get(_value(key), UNSEEN) if _FRACTION.fullmatch(key) else UNSEEN

    return match


def _value(key: str) -> tuple[str, str]:
    whole, _, fraction = key.replace(",", ".").partition(".")
    return whole or "0", fraction.rstrip("0")
