"""Cells as text, and the spellings of missing and truth values."""

import datetime as dt
import re
import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# One column: an array of numbers, booleans, timedelta64 or datetime64, or of TEXT with "" for an
# empty cell. Times with a zone are in UTC, and `dtype.metadata["zone"]` goes wherever they go.
Cells = NDArray[Any]
TEXT = np.dtypes.StringDType()

SPAN_UNIT = "\xa0days"  # after a typed duration among text, and unlike anything typed by hand
FEWEST_ROWS = 5  # A model stores no text that fewer rows share, so that it singles no one out.

# Among labels, "None", "-" and "Na" can be real answers, so few spellings count, in exact case.
MISSING_LABELS = frozenset(
    {"", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"}
)
_MISSING_VALUES = frozenset(label.casefold() for label in MISSING_LABELS) | {
    *("none", "nil", "missing", "nat", "-nan", "n.a.", "n.a", "(null)", "(blank)", "#nv"),
    *(".", "..", "...", "-", "--", "---", "–", "—"),
}
_PLACEHOLDER = re.compile(r"[-–—:*†‡/_.…~·•]+|#[A-Z/0]+[!?]|##+|\((?:NA|[DSXZ])\)|\[[cxz]\]")

TRUTH_PAIRS = (
    *(("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"), ("off", "on")),
    *(("falsch", "wahr"), ("faux", "vrai"), ("falso", "verdadero"), ("nein", "ja"), ("non", "oui")),
)

# "1.234" and "1,234": a little over one, or a little over a thousand.
TWO_WAY_NUMBER = re.compile(r"\s*[+-]?[1-9]\d{0,2}[.,]\d{3}\s*")

_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00\u200b\u200e\u200f\u2060\ufeff]")
_PUNCTUATION = str.maketrans("‘’“”–—−", "''\"\"---")


def tidy(text: str) -> str:
    """Drop stray spaces and invisible characters."""
    return " ".join((text if text.isprintable() else _INVISIBLE.sub("", text)).split())


def fold(text: str) -> str:
    """The form in which texts that differ only in case, spacing or typography are equal."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_PUNCTUATION)
    return tidy(text).casefold()


def is_missing(text: str) -> bool:
    """Whether this stands for "no value" among numbers, dates or truth values."""
    return fold(text) in _MISSING_VALUES


def is_gap(text: str) -> bool:
    """Whether this is missing, or a mark that offices and spreadsheets put in a number's place."""
    return is_missing(text) or _PLACEHOLDER.fullmatch(text.strip()) is not None


def spell(value: object) -> str:
    """Write a typed value as text that can be read back in only one way."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating | Decimal):
        text = str(value).removesuffix(".0")
        return text + "0" if TWO_WAY_NUMBER.fullmatch(text) else text
    if isinstance(value, dt.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, dt.timedelta):
        return spell(value / dt.timedelta(days=1)) + SPAN_UNIT
    return str(value)


def as_text(cells: Cells) -> list[str]:
    """Any column as text, with "" for an empty cell."""
    if cells.dtype.kind == "M":
        return [spell(stamp) for stamp in pd.DatetimeIndex(cells)]
    if cells.dtype.kind == "m":
        cells = cells / np.timedelta64(1, "D")
    if cells.dtype.kind == "f":
        return ["" if text == "nan" else text.removesuffix(".0") for text in map(str, cells)]
    return [str(cell) for cell in cells.tolist()]


def distinct(cells: Cells) -> tuple[list[str], NDArray[np.intp]]:
    """The different texts in a column, in order of appearance, and each row's index into them."""
    if len(cells) == 1:
        return as_text(cells), np.zeros(1, np.intp)
    if cells.dtype.kind == "T":
        codes, texts = pd.factorize(cells.astype(object))
        return texts.tolist(), codes
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    return as_text(values.astype(cells.dtype)), codes
