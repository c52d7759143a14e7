"""Dates and times as people write them, read as days since 1970 in UTC."""

import datetime as dt
import math
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pacsquared._reading.values.text import Cells, distinct, fold, is_missing

ORDERS = ("dmy", "mdy", "ymd")
_EPOCH = dt.datetime(1970, 1, 1)
_DAY = dt.timedelta(days=1)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?")
_CLOCK = re.compile(
    r"(?:t|,? (?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR_FIRST = re.compile(r"(\d{4})(?:([-/.])(\d\d?)\2(\d\d?)|[-/](\d\d))")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_DAY_NUMBER = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?"
_NAMED = tuple(
    re.compile(pattern)
    for pattern in (
        rf"{_DAY_NUMBER}[-/ ]?(?P<m>[a-z]+)\.?,?[-/ ]?(?P<y>\d{{4}}|\d\d)",
        rf"(?P<m>[a-z]+)\.?[-/ ]{_DAY_NUMBER},?[-/ ](?P<y>\d{{4}}|\d\d)",
        r"(?P<y>\d{4})[-/ ](?P<m>[a-z]+)[-/ ](?P<d>\d\d?)",
        r"(?P<m>[a-z]+)\.?[-/ ](?P<y>\d{4})(?P<d>)",
    )
)

Reading = tuple[float, float, float]  # under each of ORDERS; NaN where there is no such day
_NOT_A_DATE = (math.nan, math.nan, math.nan)


def read_date(text: str) -> Reading | None:
    """Read one cell, or return None if it is no date in any order."""
    if _ISO.fullmatch(text):
        try:
            stamp = dt.datetime.fromisoformat(text)
        except ValueError:
            pass
        else:
            epoch = _EPOCH.replace(tzinfo=dt.UTC) if stamp.tzinfo else _EPOCH
            return ((stamp - epoch) / _DAY,) * 3
    if len(text) > 80:
        return None
    text = _WEEKDAY.sub("", fold(text))
    clock = _CLOCK.search(text)
    time = _time_of_day(clock) if clock else 0.0
    dmy, mdy, ymd = (day + time for day in _read_day(text[: clock.start()] if clock else text))
    return None if all(map(math.isnan, (dmy, mdy, ymd))) else (dmy, mdy, ymd)


def _read_day(text: str) -> Reading:
    if match := _YEAR_FIRST.fullmatch(text):
        return (_days(match[1], match[3] or match[5], match[4] or "1"),) * 3
    if match := _YEAR_LAST.fullmatch(text):
        first, mark, second, last = match.groups()
        if len(last) == 4:
            # With dots, the day always comes first.
            month_first = math.nan if mark == "." else _days(last, first, second)
            return _days(last, second, first), month_first, math.nan
        if mark == "." and len(text) < 8:  # a version such as 1.2.10
            return _NOT_A_DATE
        month_first = math.nan if mark == "." else _days(last, first, second)
        year_first = _days(first, second, last) if len(first) == 2 else math.nan
        return _days(last, second, first), month_first, year_first
    for pattern in _NAMED:
        if (match := pattern.fullmatch(text)) and match["m"] in _MONTHS:
            return (_days(match["y"], _MONTHS[match["m"]], match["d"] or "1"),) * 3
    return _NOT_A_DATE


def _days(year: str, month: str, day: str) -> float:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        return (dt.datetime(century + int(year), int(month), int(day)) - _EPOCH) / _DAY
    except ValueError:
        return math.nan


def _time_of_day(clock: re.Match[str]) -> float:
    hour, minute = int(clock["hour"]), int(clock["minute"])
    second = float((clock["second"] or "0").replace(",", "."))
    if hour > (12 if clock["half"] else 24) or minute > 59 or second >= 61:
        return math.nan
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "pm")
    offset = 60 * int(clock["hours"] or 0) + int(clock["minutes"] or 0)
    minute += offset if clock["sign"] == "-" else -offset
    return (3600 * hour + 60 * minute + second) / 86400


@dataclass(frozen=True)
class Dates:
    """A column of text read under each order of day, month and year, row by row."""

    readings: dict[str, NDArray[np.float64]]  # by order; NaN where unreadable
    filled: NDArray[np.bool_]


def read_dates(cells: Cells) -> Dates:
    """Read a column of text."""
    texts, codes = distinct(cells)
    dates = [read_date(text) or _NOT_A_DATE for text in texts]
    filled = [
        date is not _NOT_A_DATE or not is_missing(text)
        for text, date in zip(texts, dates, strict=True)
    ]
    days = np.array(dates, dtype=np.float64).reshape(-1, len(ORDERS))[codes]
    return Dates(dict(zip(ORDERS, days.T, strict=True)), np.array(filled, dtype=bool)[codes])
