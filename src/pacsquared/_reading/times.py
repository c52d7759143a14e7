"""Read one column of a table as dates: days since 1970, by the local clock.

What people do follows the clock on their wall, so a time keeps its local hour through summer time.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from pacsquared._reading.codes import as_numbers
from pacsquared._reading.messages import quote
from pacsquared._reading.parsing import Parsed, settle_date_order
from pacsquared._reading.style import Style
from pacsquared._reading.table import Table
from pacsquared._reading.values.dates import find_zone, read_dates, read_local_dates
from pacsquared._reading.values.text import Cells

_DAY, _MILLISECONDS = np.timedelta64(1, "D"), 86_400_000
_SERIAL_OF_1970 = 25_569
_SERIALS = (10_000, 80_000)  # 1927 to 2119: above any year, and between the codes 9999 and 99999


def parse_dates(table: Table, name: str, stored: Style | None) -> Parsed:
    """Read typed times, text or serial numbers. `stored` is None at training."""
    cells, local = table.cells(name), not stored or stored.rules > 2
    offsets, zone = np.array(np.nan), dict[str, object](cells.dtype.metadata or {}).get("zone")
    if cells.dtype.kind == "T":
        dates = read_local_dates(cells) if local else read_dates(cells)
        parsed, offsets = settle_date_order(table, name, dates, stored), dates.offsets
    elif cells.dtype.kind == "M":
        days = (cells.astype("M8[us]") - np.datetime64(0, "us")) / _DAY
        parsed, offsets = Parsed(days, ~np.isnan(days)), _offsets(days, zone) if zone else offsets
    else:
        parsed = Parsed(np.full(len(cells), np.nan), ~pd.isna(cells))
    if local and not np.isnan(offsets).all():
        parsed = _by_local_clock(table, name, parsed, offsets, stored.zone if stored else "")
        named = "/" in str(zone) and find_zone(str(zone))
        zone = str(zone) if named else _usual_zone(offsets[~np.isnan(offsets)])
        parsed = replace(parsed, style=replace(parsed.style, zone=zone))
    return _with_serials(table, name, parsed) if local and len(parsed.strays) else parsed


def _offsets(days: Cells, zone: object) -> Cells:
    """How far a zone's clocks are ahead of UTC at these times, in days."""
    utc = pd.to_datetime(np.round(np.nan_to_num(days) * 86_400).astype("M8[s]"), utc=True)
    ahead = utc.tz_convert(zone).tz_localize(None) - utc.tz_localize(None)
    return np.where(np.isnan(days), np.nan, ahead / _DAY)


def _usual_zone(offsets: Cells) -> str:
    """The commonest offset, or "" if only some are 0: UTC is then local time, as in London."""
    if not offsets.all():
        return "" if offsets.any() else "UTC"
    minutes = round(1440 * pd.Series(offsets).mode()[0])
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60 % 24:02}:{abs(minutes) % 60:02}"


def _by_local_clock(table: Table, name: str, utc: Parsed, own: Cells, zone: str) -> Parsed:
    """Move times to the zone of training. An offset names no zone, so it moves only UTC."""
    offsets, note = own, ""
    if zone and zone[0] not in "+-":
        offsets = _offsets(utc.values, find_zone(zone))
    elif zone and (own == 0).any():
        offsets = np.where(own == 0, _offsets(utc.values, find_zone(zone)), own)
        note = (
            f"{table.source}: column {quote(name)} has times in UTC, read at {zone} as most were "
            "in training; if clocks change there, give local times"
        )
    # Rounding leaves midnight exactly at midnight.
    days = np.round((utc.values + offsets) * _MILLISECONDS) / _MILLISECONDS
    return replace(utc, values=np.where(np.isnan(own), utc.values, days), notes=(note,))


def _with_serials(table: Table, name: str, dates: Parsed) -> Parsed:
    """Read what is left as the numbers that a spreadsheet shows for dates without their format."""
    numbers = as_numbers(table.cells(name)[dates.strays])
    serial = (numbers >= _SERIALS[0]) & (numbers < _SERIALS[1])
    if not len(rows := dates.strays[serial]):
        return dates
    days = dates.values.copy()
    days[rows] = np.round((numbers[serial] - _SERIAL_OF_1970) * 86_400.0) / 86_400
    note = (
        f"{table.where(rows[0])}: column {quote(name)} has a spreadsheet's serial numbers, "
        f"so {numbers[serial][0]:g} is {np.datetime64(int(days[rows[0]] // 1), 'D')}"
    )
    return replace(dates, values=days, notes=(*dates.notes, note))
