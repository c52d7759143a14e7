"""Numbers as people write them: either decimal mark, grouped digits, signs and units."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacsquared._reading.values.text import TWO_WAY_NUMBER, Cells, distinct, fold, is_missing

_CURRENCY = r"(?:[a-z]{0,2}\$|[¢-¥₠-₿฿]|(?:usd|eur|gbp|chf|jpy|cny|inr|cad|aud|kr|rs)\.?)"
_DRESSED = re.compile(
    rf"(?P<sign>[+-]?) ?(?P<before>{_CURRENCY}|%)? ?(?P<inner>[+-]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>e[+-]?\d+)?(?P<trailing>-?)"
    # A unit of letters needs a space before it: "3b", "2nd" and "5k" are not plain quantities.
    rf"(?: ?(?P<after>{_CURRENCY}|[%‰]|°[cf]?|[kmμ]g|[kcm]m|m[ls])"
    r"| (?P<word>[^\W\d_]{1,12}[23]?(?:/[^\W\d_]{1,6}[23]?)?))?"
)
_GROUPED = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:([{other}' ])(?:\d{{2,3}}\1)*\d{{3}}))(?:[{mark}]\d*)?"
    )
    for mark, other in (".,", ",.")
}
_UNGROUP = {
    ".": str.maketrans("", "", ",' "),
    ",": str.maketrans(",", ".", ".' "),
}
_BARE = re.compile(r"[+-]?\d+(?:([.,])\d+)?")


class Number(NamedTuple):
    """One cell read with a decimal point and with a decimal comma; NaN where it cannot be."""

    point: float
    comma: float
    unit: str = ""
    marks: str = ""  # which of "." and "," it holds


_NOT_A_NUMBER = Number(math.nan, math.nan)


def read_number(text: str) -> Number | None:
    """Read one cell, or return None if it is no number under either decimal mark."""
    if (bare := _BARE.fullmatch(text)) and not TWO_WAY_NUMBER.fullmatch(text):
        value, mark = float(text.replace(",", ".")), bare[1] or ""
        return Number(
            math.nan if mark == "," else value, math.nan if mark == "." else value, "", mark
        )
    if len(text) > 400:
        return None
    text = fold(text)
    if text.lstrip("+-") in ("inf", "infinity", "∞"):
        return Number(math.inf, math.inf)
    bracketed = text.startswith("(") and text.endswith(")")
    match = _DRESSED.fullmatch(text[1:-1].strip() if bracketed else text)
    if match is None:
        return None
    signs = match["sign"] + match["inner"] + match["trailing"] + "-" * bracketed
    units = [unit for unit in match.group("before", "after", "word") if unit]
    digits = match["digits"]
    point, comma = (
        float(signs[:1] + digits.translate(_UNGROUP[mark]) + (match["exponent"] or ""))
        if _GROUPED[mark].fullmatch(digits)
        else math.nan
        for mark in ".,"
    )
    if match["exponent"] and not math.isnan(point + comma):
        # Nobody groups the digits of a mantissa.
        point, comma = (math.nan if "," in digits else point, math.nan if "." in digits else comma)
    if len(signs) > 1 or len(units) > 1 or (math.isnan(point) and math.isnan(comma)):
        return None
    return Number(point, comma, "".join(units), "".join(m for m in ".," if m in digits))


@dataclass(frozen=True)
class Numbers:
    """A column of text read under each decimal mark, row by row."""

    readings: dict[str, NDArray[np.float64]]  # by decimal mark; NaN where unreadable
    filled: NDArray[np.bool_]
    marks: str  # which of "." and "," occur
    units: NDArray[np.object_] | None  # "" for a bare number; None if all are bare


def read_numbers(cells: Cells) -> Numbers:
    """Read a column of text."""
    return _read_bare(cells) or _read_each(cells)


def _read_bare(cells: Cells) -> Numbers | None:
    """The fast path, for digits with one kind of mark that some cell proves to be decimal."""
    filled = (cells != "") & (cells != "NA")
    texts = cells[filled].tolist()
    joined = "\n".join(texts)
    marks = "".join(mark for mark in ".," if mark in joined)
    if len(marks) > 1 or "_" in joined or joined.count("\n") >= len(texts):
        return None
    values = np.full(len(cells), np.nan)
    try:
        pointed = joined.replace(",", ".").split("\n") if marks == "," else texts
        values[filled] = np.fromiter(map(float, pointed), float, len(texts))
    except ValueError:
        return None
    readings = {".": values, ",": values}
    if marks:
        if all(TWO_WAY_NUMBER.fullmatch(text) for text in texts if marks in text):
            return None
        # Under the other mark, only the whole numbers are readable here.
        whole = np.strings.find(cells, marks) < 0
        readings["," if marks == "." else "."] = np.where(whole, values, np.nan)
    return Numbers(readings, ~np.isnan(values), marks, None)


def _read_each(cells: Cells) -> Numbers:
    texts, codes = distinct(cells)
    numbers = [read_number(text) or _NOT_A_NUMBER for text in texts]
    filled = [
        number is not _NOT_A_NUMBER or not is_missing(text)
        for text, number in zip(texts, numbers, strict=True)
    ]
    marks = "".join({number.marks for number in numbers})
    units = np.array([number.unit for number in numbers], dtype=object)
    return Numbers(
        readings={
            ".": np.array([number.point for number in numbers], dtype=np.float64)[codes],
            ",": np.array([number.comma for number in numbers], dtype=np.float64)[codes],
        },
        filled=np.array(filled, dtype=bool)[codes],
        marks="".join(mark for mark in ".," if mark in marks),
        units=units[codes] if any(units) else None,
    )
