"""The labels of a categorical column, matched up to case, spacing and number format."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pacsquared._reading.values.text import MISSING_LABELS, Cells, distinct, fold, tidy

MISSING, UNSEEN = -1, -2
_WHOLE = re.compile(r"(-?)0*(\d+)(?:[.,](?:00?|0{4,}))?")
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


def find_levels(cells: Cells) -> tuple[str, ...]:
    """Each label in its commonest spelling, the most frequent first and ties alphabetical."""
    texts, codes = distinct(cells)
    counts: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(codes).tolist(), strict=True):
        counts[tidy(text)] += count
    labels = [text for text in counts if text not in MISSING_LABELS and fold(text)]
    if "NA" in counts and len(labels) > 1 and all(re.fullmatch("[A-Z]{2}", x) for x in labels):
        labels.append("NA")  # North America or Namibia, among codes like it
    spellings = defaultdict(list)
    for text in labels:
        spellings[label_key(text)].append(text)
    ranked = sorted(spellings, key=lambda key: (-sum(counts[x] for x in spellings[key]), key))
    return tuple(min(spellings[key], key=lambda x: (-counts[x], len(x), x)) for key in ranked)


def match_levels(cells: Cells, levels: Sequence[str]) -> NDArray[np.int32]:
    """Each row's index into `levels`, or MISSING or UNSEEN."""
    by_key = {label_key(level): index for index, level in enumerate(levels)}
    # Only a fallback, so that the codes "1.1" and "1.10" stay apart when both are levels.
    by_value = {_value(key): index for key, index in by_key.items() if _FRACTION.fullmatch(key)}

    def match(text: str) -> int:
        key = label_key(text)
        if not key or (tidy(text) in MISSING_LABELS and tidy(text) not in levels):
            return MISSING
        if key in by_key:
            return by_key[key]
        return by_value.get(_value(key), UNSEEN) if _FRACTION.fullmatch(key) else UNSEEN

    texts, codes = distinct(cells)
    return np.array([match(text) for text in texts], dtype=np.int32)[codes]


def _value(key: str) -> tuple[str, str]:
    whole, _, fraction = key.replace(",", ".").partition(".")
    return whole or "0", fraction.rstrip("0")
