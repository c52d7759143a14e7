"""Codes such as -999 that stand for "no value": notice them, and blank those that are declared."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from pacsquared._reading.messages import listing, quote, warn
from pacsquared._reading.table import Table
from pacsquared._reading.values.labels import match_levels
from pacsquared._reading.values.numbers import read_number, read_numbers
from pacsquared._reading.values.text import FEWEST_ROWS, Cells

_SAMPLE_ROWS = 5000
_CUSTOMARY = re.compile(r"-?9+[0-9](?:\.9+)?|-?9|-?([78])\1+")


def without_codes(table: Table, name: str, stored: Sequence[str] = ()) -> Table:
    """A table of this column, emptied wherever it holds a declared code, however spelt."""
    if not (codes := (*stored, *table.conventions.missing)):
        return table
    cells = table.cells(name)
    coded = match_levels(cells, codes) >= 0 if cells.dtype.kind in "TMb" else np.array(False)
    if cells.dtype.kind in "Tfium":
        values = as_numbers(cells)
        numbers = [number.values for number in map(read_number, codes) if number]
        coded = coded | np.isin(values, np.array(numbers, np.result_type(values, np.float32)))
    if coded.any():
        cells = cells.copy() if cells.dtype.kind in "TMmf" else cells.astype(float)
        cells[coded] = {"T": "", "f": np.nan}.get(cells.dtype.kind, "NaT")
    return replace(table, columns={name: cells})


def find_codes(table: Table, names: Iterable[str], *, adopt: bool) -> dict[str, list[str]]:
    """Announce what seem to be undeclared codes. With `adopt`, return those beyond doubt."""
    if len(table) > _SAMPLE_ROWS:
        table = table.take(np.random.default_rng(0).choice(len(table), _SAMPLE_ROWS, replace=False))
    sure, possible = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for name in names:
        for code, certain in _likely_codes(as_numbers(without_codes(table, name).cells(name))):
            (sure if certain and adopt else possible)[name].append(code)
    for found, message in (
        (sure, "is read as missing in {}, being far from the other values (see --keep)"),
        (possible, "is far from the other values of {}; if it means missing, {}"),
    ):
        if codes := list(dict.fromkeys(code for codes in found.values() for code in codes)):
            columns = listing(list(map(quote, found)), most=8)
            remedy = f"pass --missing {codes[0]}, or make it NaN"
            warn(f"{table.source}: {listing(codes)} {message.format(columns, remedy)}")
    return dict(sure)


def as_numbers(cells: Cells) -> Cells:
    """A column's plain numbers, under whichever decimal mark fits most. Durations are days."""
    if cells.dtype.kind == "m":
        return np.asarray(cells / np.timedelta64(1, "D"))
    numbers = read_numbers(cells) if cells.dtype.kind == "T" else None
    return numbers.values[numbers.best_fitting()[0]] if numbers else cells


def _likely_codes(values: Cells) -> list[tuple[str, bool]]:
    """Up to three values at either end that stand apart, and recur or are customary codes.

    Each comes with whether it is beyond doubt: common, and like -999 or the only negative value.
    """
    found, counts = np.unique(values[np.abs(values) < 1e15].astype(float), return_counts=True)
    likely = []
    for ordered, times in ((found, counts), (found[::-1], counts[::-1])) * (len(found) > 2):
        gaps = np.abs(np.diff(ordered[:-1][:4]))
        codes, rest = np.split(ordered, [gaps.argmax() + 1])
        texts, reach = [f"{code:.8g}" for code in codes], gaps.max() / np.ptp(rest)
        customary = all(map(_CUSTOMARY.fullmatch, texts))
        impossible = codes.max() < 0 <= rest.min()
        recurs = times[: len(codes)].sum() > 2 and codes.all() and not (codes % 1).any()
        recurs &= customary or impossible or len(codes) == 1
        # Percentages thin out towards 100, so 95 or 99 must stand well clear of the rest.
        clear = codes.min() > 100 or gaps.max() > abs(codes[-1]) / 4
        near = recurs and (impossible or (customary and clear)) and reach * len(rest) > 4
        if near or (reach > 3 and (recurs or (customary and min(map(len, texts)) > 2))):
            plain = (customary and min(map(len, texts)) > 2) or (impossible and recurs)
            likely += [(x, bool(plain and times[i] >= FEWEST_ROWS)) for i, x in enumerate(texts)]
    return likely
