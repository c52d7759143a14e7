"""Recognise columns of whole numbers that name rows instead of describing them."""

import re

import numpy as np
import pandas as pd
from scipy import special

from pacsquared._reading.codes import as_numbers
from pacsquared._reading.values.text import Cells

_ID_NAME = re.compile(r"id\b.*|.*\b(?:id|uuid|guid|key)|unnamed [\d ]+|row ?names?|index level \d+")
_SERIAL_NAME = re.compile(r".+ (?:no|nr|num|number|code|ref)|.*(?:nummer|serial|编号|番号|번호)")
_COUNTER_NAME = re.compile(r"|.*id|no|nr|num|number|index|idx|row|obs|record|case|instant")
# What is measured in even steps, and so looks just like a counter.
_AXIS_NAME = re.compile(
    r".*(?:\b(?:t|ts|dt|yr|age|n|tag|jour|d[ií]a|zeit|round|count|dist|size|score)\b|[年月日]"
    r"|year|month|week|day|date|time|hour|minute|second|quarter|period|step|epoch|cycle|trial"
    r"|rank|dose|depth|distance|length).*"
)
_UNNAMED = re.compile(r"[xyz]\d*|\d+")
ENOUGH_ROWS = 20  # in fewer, ordinary values may all differ by chance


def is_called_id(name: str) -> bool:
    return _ID_NAME.fullmatch(_words(name)) is not None


def nearly_all_differ(different: int, rows: int) -> bool:
    """A few rows may have been entered twice."""
    return different >= 0.95 * rows


def is_numbering(name: str, cells: Cells, y: Cells | None = None) -> bool:
    """Whether a numeric column was dealt out, one whole number to a row, rather than measured.

    Its name may say so, or its numbers lie too close together to have all differed by chance.
    The targets, `y [rows, targets]`, tell two more kinds apart: numbers dealt out after sorting
    by a target, and a measurement that happens not to repeat.
    """
    if (np.nan_to_num(as_numbers(cells[:ENOUGH_ROWS]), posinf=0, neginf=0) % 1).any():
        return False  # which spares most columns a full reading
    known = np.isfinite(values := as_numbers(cells))
    values, different, words = values[known], len(pd.unique(cells[known])), _words(name)
    if len(values) < 3 or not nearly_all_differ(different, len(values)) or (values % 1).any():
        return False
    if is_called_id(name) or values.max() >= 2**53:
        return is_called_id(name) or bool(_SERIAL_NAME.fullmatch(words))
    ordered = np.unique(values).astype(np.int64)
    gaps, called_serial = np.diff(ordered), bool(_SERIAL_NAME.fullmatch(words))
    if _AXIS_NAME.fullmatch(words) or not len(gaps):
        return False
    if len(values) < ENOUGH_ROWS or 1500 < ordered[0] < ordered[-1] <= 2100:  # years
        return (called_serial or bool(_COUNTER_NAME.fullmatch(words))) and bool(np.all(gaps == 1))
    # Measurements this close together would give about a third as many ties as `crowding`.
    crowding = len(values) * np.gcd.reduce(gaps) / np.median(gaps)
    crowded = crowding >= ENOUGH_ROWS * max(1, len(values) - len(ordered))
    series = pd.Series(values)
    in_order = series.is_monotonic_increasing or series.is_monotonic_decreasing
    targets = [] if y is None else list(y[known][np.argsort(values, kind="stable")].T)
    for target in filter(_is_sorted, targets):
        # A threshold on a measurement sorts classes too, but not the file.
        if crowded or (_is_even(ordered) and (in_order or len(np.unique(target)) > ENOUGH_ROWS)):
            return True
    if called_serial or not crowded or _UNNAMED.fullmatch(words):
        return called_serial
    counts_rows = in_order and gaps.min() == 1 and not 10 < ordered[0] < 1000
    return bool(counts_rows or not any(map(_varies_along, targets)))


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _is_sorted(target: Cells) -> bool:
    """Whether a target only rises or only falls, or has each of a few classes in one run."""
    steps, values = np.diff(target.astype(float)), len(np.unique(target))
    runs = np.count_nonzero(steps) + 1 == values <= len(target) / 5
    return values > 1 and bool(runs or steps.min() >= 0 or steps.max() <= 0)


def _is_even(ordered: Cells) -> bool:
    """Whether numbers pass for uniform: Kolmogorov's test, at a level of about 0.001."""
    places = (ordered - ordered[0]) / np.ptp(ordered)
    return bool(np.abs(places - np.linspace(0, 1, len(places))).max() < 2 / np.sqrt(len(places)))


def _varies_along(target: Cells) -> bool:
    """Whether a target's ranks differ between fifths of the rows, at a level of 0.01."""
    ranks = pd.Series(target).rank().to_numpy()
    between = sum(
        len(part) * (part.mean() - ranks.mean()) ** 2 for part in np.array_split(ranks, 5)
    )
    return bool(between > ranks.var() * special.chdtri(4, 0.01))
