"""Dates and times as people write them, read as days since 1970 in UTC."""

import datetime as dt
import math
import re
from contextlib import suppress
from zoneinfo import ZoneInfo

from pacsquared._reading.values.readings import Reading, Readings, read_each
from pacsquared._reading.values.text import Cells, fold

ORDERS = ("dmy", "mdy", "ymd")
_EPOCH = dt.datetime(1970, 1, 1)
_DAY = dt.timedelta(days=1)
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:end]: str(n) for n, name in enumerate(_NAMES.split(), 1) for end in (3, 4, None)}

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?")
_CLOCK = re.compile(
    r"(?:t|,? (?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?"
    r"(?P<zone>(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)$"
)
_ZONE_LETTERS = re.compile(r"(?<=:\d\d)( [AP]M)? (?!GMT)[A-Z]{2,4}T$")
_PERIOD = re.compile(r"(\d{4})[- ]?(?:Q([1-4])|([A-Za-z]{3,9}))")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR_FIRST = re.compile(r"(\d{4})(?:([-/.])(\d\d?)\2(\d\d?)|[-/](\d\d))")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_DAY_NUMBER = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?"
_NAMED = (
    re.compile(rf"{_DAY_NUMBER}[-/ ]?(?P<m>[a-z]+)\.?,?[-/ ]?(?P<y>\d{{4}}|\d\d)"),
    re.compile(rf"(?P<m>[a-z]+)\.?[-/ ]{_DAY_NUMBER},?[-/ ](?P<y>\d{{4}}|\d\d)"),
    re.compile(r"(?P<y>\d{4})[-/ ](?P<m>[a-z]+)[-/ ](?P<d>\d\d?)"),
    re.compile(r"(?P<m>[a-z]+)\.?[-/ ](?P<y>\d{4})(?P<d>)"),
)


def read_dates(cells: Cells) -> Readings:
    """Read a column of text under each order of day, month and year."""
    return read_each(cells, read_date, ORDERS)


def read_local_dates(cells: Cells) -> Readings:
    """The same, with `read_local_date`."""
    return read_each(cells, read_local_date, ORDERS)


def read_local_date(text: str) -> Reading | None:
    """`read_date`, and also quarters, months after their year, and zones given in letters.

    Letters such as CST stand for several zones, so a time that has them is read as it stands.
    """
    if period := _PERIOD.fullmatch(text):
        year, quarter, month = period.groups()
        return read_date(f"{month} {year}" if month else f"{year}-{3 * int(quarter) - 2:02}")
    return read_date(_ZONE_LETTERS.sub(r"\1", text) if text.endswith("T") else text)


def find_zone(name: str) -> dt.tzinfo | None:
    """The zone with a name such as Europe/Oslo or +01:00, if there is one."""
    try:
        return dt.datetime.strptime(name, "%z").tzinfo if name[:1] in "+-" else ZoneInfo(name)
    except (ValueError, KeyError, OSError):
        return None


def read_date(text: str) -> Reading | None:
    """Read one cell, or return None if it is no date in any order."""
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            stamp = dt.datetime.fromisoformat(text)
            epoch = _EPOCH.replace(tzinfo=dt.UTC) if stamp.tzinfo else _EPOCH
            offset = math.nan if (ahead := stamp.utcoffset()) is None else ahead / _DAY
            return Reading(((stamp - epoch) / _DAY,) * 3, offset=offset)
    if len(text) > 80:
        return None
    text = _WEEKDAY.sub("", fold(text))
    clock = _CLOCK.search(text)
    time = _time_of_day(clock) if clock else 0.0
    days = tuple(day + time for day in _read_day(text[: clock.start()] if clock else text))
    offset = _minutes_ahead(clock) / 1440 if clock and clock["zone"] else math.nan
    return None if all(map(math.isnan, days)) else Reading(days, offset=offset)


def read_time(text: str) -> float | None:
    """A time of day with no date, in hours."""
    clock = _CLOCK.match(" " + fold(text))
    hours = round(24 * _time_of_day(clock), 12) if clock else math.nan
    return None if math.isnan(hours) else hours if hours == 24 else hours % 24


def _read_day(text: str) -> tuple[float, ...]:
    if match := _YEAR_FIRST.fullmatch(text):
        return (_days(match[1], match[3] or match[5], match[4] or "1"),) * 3
    if match := _YEAR_LAST.fullmatch(text):
        first, mark, second, last = match.groups()
        if mark != "." or len(text) > 7:  # not a version such as 1.2.10
            month_first = math.nan if mark == "." else _days(last, first, second)  # never with dots
            year_first = _days(first, second, last) if len(first) == len(last) else math.nan
            return _days(last, second, first), month_first, year_first
    for pattern in _NAMED:
        if (match := pattern.fullmatch(text)) and match["m"] in _MONTHS:
            return (_days(match["y"], _MONTHS[match["m"]], match["d"] or "1"),) * 3
    return (math.nan,) * 3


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
    return (3600 * hour + 60 * (minute - _minutes_ahead(clock)) + second) / 86400


def _minutes_ahead(clock: re.Match[str]) -> int:
    minutes = 60 * int(clock["hours"] or 0) + int(clock["minutes"] or 0)
    return -minutes if clock["sign"] == "-" else minutes
