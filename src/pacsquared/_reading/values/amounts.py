"""Numbers that take some arithmetic to read: durations, magnitudes such as 19M, and bounds."""

import math
import re
from collections.abc import Iterable

import pandas as pd

from pacsquared._reading.values.numbers import CLOCK, CURRENCY, read_number
from pacsquared._reading.values.readings import Reading
from pacsquared._reading.values.text import fold


def _sizes(spellings: dict[str, float]) -> dict[str, float]:
    return {name: size for names, size in spellings.items() for name in names.split()}


_DAY, _YEAR = 86_400, 365.25 * 86_400
_SECONDS = _sizes(
    {"ms": 1e-3, "s sec second": 1, "m min minute": 60, f"h hr hour {CLOCK}": 3600, "d day": _DAY}
    | {"w wk week": 7 * _DAY, "mo month": _YEAR / 12, "y yr year": _YEAR}
)
_RELATED = (_SECONDS, {"mg": 1, "g": 1e3, "kg": 1e6}, {"mm": 1, "cm": 10, "m": 1e3, "km": 1e6})
_MAGNITUDES = _sizes(
    {"k thousand": 1e3, "万": 1e4, "lakh": 1e5, "m mn mio million": 1e6, "crore": 1e7, "亿 億": 1e8}
    | {"b bn mrd billion": 1e9, "t tn trillion": 1e12}
)
_MAGNITUDE = re.compile(
    rf"(?P<number>\W{{0,4}}{CURRENCY}?[ -]?[\d.,]++)(?P<suffix> ?(?:{'|'.join(_MAGNITUDES)}))\.?"
    rf"(?P<rest>\+?(?: ?{CURRENCY})?\)?)",
    re.IGNORECASE,
)
_ALSO_UNITS = {"m", " m", " M", " K", "b", "B", " B", "t", " t", "T", " T"}  # metres, kelvins...
_BOUND = re.compile(r"^(?:[<>]=?|[≤≥⩽⩾]) ?|(?<=[\dKMBk%])\+(?=$| [^\W\d])")
_TERM = re.compile(r"(\d+(?:[.,]\d+)?) ?([a-z]+)(?:,? and |,? |(?=\d)|$)")
_ELAPSED = re.compile(r"(-?)(\d+):([0-5]\d)(?::([0-5]\d))?(\.\d+)?")
_OFFSET = re.compile(r"(?<=:\d\d:\d\d)[+-]\d\d:\d\d$")
_PRINTED = re.compile(r"-?\d+ days?,? \+?\d+:\d\d:[\d.]+|-?P(?:\d+D)?T(?:[\d.]+[HMS])+")


def find_notation(texts: Iterable[str]) -> str:
    """What a column's cells show that one cell cannot: that 2m is millions, or 4:30 minutes."""
    texts = [text.strip() for text in texts if ":" in text or not text[-1:].isdigit()]
    found = {match["suffix"]: match[0] for match in map(_MAGNITUDE.fullmatch, texts) if match}
    money = any(re.search(rf"{CURRENCY}|\.\d+B", text) for text in found.values())
    if money or found.keys() - _ALSO_UNITS or len(set(map(fold, found))) > 1:
        return "magnitudes"
    times = [match for match in map(_ELAPSED.fullmatch, texts) if match]
    leading = [int(time[2]) for time in times if not time[4]]
    return "minutes" if len(leading) < len(times) and 24 < max(leading, default=0) < 60 else ""


def read_amount(text: str, notation: str = "magnitudes") -> Reading | None:
    """Read one cell as `read_number` does, or else as a duration, a magnitude or a bound."""
    if (plain := read_number(text)) and not plain.unit.isalpha():
        return plain
    if len(text) > 80:
        return None
    text, side, size = text.strip(), 0, 1.0
    if bound := _BOUND.search(text):
        text, side = _BOUND.sub("", text, count=1), -1 if bound[0][0] in "<≤⩽" else 1
    if notation == "magnitudes" and (short := _MAGNITUDE.fullmatch(text)):
        text, size = (
            short["number"] + short["rest"],
            _MAGNITUDES.get(fold(short["suffix"]), math.nan),
        )
    text = _OFFSET.sub("", text)
    if not (found := _read_elapsed(text, notation) or read_number(text) or _read_terms(text)):
        return None
    return found._replace(values=tuple(size * value for value in found.values), side=side)


def conversion(unit: str, wanted: str) -> float:
    """How many of the wanted unit make this one, or NaN if the two are unrelated."""
    unit, wanted = _singular(unit), _singular(wanted)
    ratios = (x[unit] / x[wanted] for x in _RELATED if unit in x and wanted in x)
    return 1.0 if unit == wanted else next(ratios, math.nan)


def is_known_unit(unit: str) -> bool:
    """Whether a unit is one of the reader's own, and not just a word that followed a number."""
    return any(_singular(unit) in sizes for sizes in _RELATED) or bool(read_number("1" + unit))


def _singular(unit: str) -> str:
    return unit.removesuffix("s") if len(unit) > 2 else unit


def _read_elapsed(text: str, notation: str) -> Reading | None:
    """A stopwatch's 25:33:00, or a span as pandas, Python or ISO 8601 writes it."""
    if time := _ELAPSED.fullmatch(text):
        sign, first, second, third, fraction = time.groups("")
        minutes = not third and (bool(fraction) or notation == "minutes")
        below = int(second) + float(third + fraction) / 60 if third else float(second + fraction)
        value = int(first) + below / 60
        if minutes or sign or value > 24:
            return Reading((-value if sign else value,) * 2, "minutes" if minutes else "hours")
    elif _PRINTED.fullmatch(text):
        try:
            days = pd.Timedelta(text) / pd.Timedelta(days=1)
        except (ValueError, OverflowError):
            return None
        return Reading((24 * days,) * 2, "hours") if "P" in text else Reading((days,) * 2, "days")
    return None


def _read_terms(text: str) -> Reading | None:
    """A duration such as 2h 50m, in the unit of its first term. "3D" and "2H" are labels."""
    terms = _TERM.findall(text := fold(text) if " " in text else text)
    if not terms or _TERM.sub("", text):
        return None
    first = terms[0][1]
    units = ["mo" if unit == "m" and first[0] == "y" else unit for _, unit in terms]
    sizes = [conversion(unit, first) for unit in units]
    if len(terms) == 1:
        return read_number(" ".join(terms[0])) if is_known_unit(first) else None
    value = sum(float(n.replace(",", ".")) * x for (n, _), x in zip(terms, sizes, strict=True))
    return None if math.isnan(value) else Reading((value, value), first)
