"""Numbers as people write them: either decimal mark, grouped digits, signs and units."""

import math
import re

import numpy as np

from pacsquared._reading.values.dates import read_time
from pacsquared._reading.values.readings import Reading, Readings, read_each
from pacsquared._reading.values.text import TWO_WAY_NUMBER, Cells, fold

CLOCK = "oclock"  # the unit of a time of day, which is a number of hours
CURRENCY = r"(?:[a-z]{0,2}\$|[¢-¥₠-₿฿]|(?:usd|eur|gbp|chf|jpy|cny|inr|cad|aud|kr|rs)\.?)"
_DRESSED = re.compile(
    rf"(?P<sign>[+-]?) ?(?P<before>{CURRENCY}|%)? ?(?P<inner>[+-]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>e[+-]?\d+)?(?P<trailing>-?)"
    # A unit of letters needs a space before it: "3b", "2nd" and "5k" are not plain quantities.
    rf"(?: ?(?P<after>{CURRENCY}|[%‰]|°[cf]?|[kmμ]g|[kcm]m|m[ls])"
    r"| (?P<word>[^\W\d_]{1,12}[23]?(?:/[^\W\d_]{1,6}[23]?)?))?"
)
_GROUPED = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:([{other}' ])(?:\d{{2,3}}\1)*\d{{3}}))(?:[{mark}]\d*)?"
    )
    for mark, other in (".,", ",.")
}
_UNGROUP = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_BARE = re.compile(r"[+-]?\d+(?:([.,])\d+)?")
# A footnote mark, or a letter for estimated, provisional or revised. "2e" may be a label.
_FLAG = re.compile(
    r"^\*(?=-?\d)|(?<=[\d%]) ?(?:[*#†‡§^¹²³⁴-⁹ᵃ-ᵉ]+|[(\[]\w\w?[)\]])$"
    r"|(?:(?<=[.,]\d)|(?<=[.,]\d\d))[EPRepr]$"
)


def read_number(text: str) -> Reading | None:
    """Read one cell with a decimal point and with a decimal comma, or return None if neither."""
    if (bare := _BARE.fullmatch(text)) and not TWO_WAY_NUMBER.fullmatch(text):
        value, mark = float(text.replace(",", ".")), bare[1] or ""
        both = math.nan if mark == "," else value, math.nan if mark == "." else value
        return Reading(both, "", mark)
    if len(text) > 400:
        return None
    if ":" in text:
        return None if (hours := read_time(text)) is None else Reading((hours, hours), CLOCK)
    text, flags = _FLAG.subn("", text.strip())
    text = fold(text)
    if text.lstrip("+-") in ("inf", "infinity", "∞"):
        return Reading((math.inf, math.inf))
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
    marks = "".join(mark for mark in ".," if mark in digits)
    return Reading((point, comma), "".join(units), marks, flags > 0)


def read_numbers(cells: Cells) -> Readings:
    """Read a column of text under each decimal mark."""
    return read_bare(cells) or read_each(cells, read_number, ".,")


def read_bare(cells: Cells) -> Readings | None:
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
    return Readings(readings, ~np.isnan(values), np.zeros(len(cells), bool), marks=marks)
