"""Read one sheet of an xlsx workbook."""

import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import islice
from typing import IO, Any
from xml.etree.ElementTree import iterparse

import openpyxl

from pacsquared._reading.files.layout import Record, is_value
from pacsquared._reading.files.origin import Origin
from pacsquared._reading.files.rows import gather
from pacsquared._reading.limits import check_expansion
from pacsquared._reading.messages import counted, listing, quote
from pacsquared._reading.table import Table
from pacsquared._reading.values.text import spell
from pacsquared.errors import InputError

_LAST_ROW = 1_048_576  # of any Excel sheet
_FORMAT_TOKEN = re.compile(r'"[^"]*"|\[[^]]*\]|[\\_*].|%')
Merges = dict[int, list[tuple[int, int, int]]]  # by top row: left, right and bottom, from 1


def read_workbook(file: IO[bytes], origin: Origin) -> Iterator[Table]:
    """The sheet's rows, in tables of a bounded size. Formulas give their saved results."""
    source = origin.source
    with _openpyxl_errors(source):
        parts = (archive := zipfile.ZipFile(file)).infolist()
        check_expansion(source, file.seek(0, 2), lambda _: sum(part.file_size for part in parts))
        if not any(part.filename.startswith("xl/") for part in parts):
            raise InputError(f"{source} is an archive, not xlsx: unpack it, or save it as CSV")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheet = _choose_sheet(book.worksheets, origin)
        stale = b'fullCalcOnLoad="1"' in b"".join(
            archive.read(x) for x in parts if x.filename == "xl/workbook.xml"
        )
        merges, unknown = _survey(sheet, origin, stale)
    origin.unit, origin.description = "row", {"format": "xlsx", "sheet": quote(sheet.title)}
    return gather(_unmerged(_records(sheet, source, unknown), merges), origin)


def _choose_sheet(sheets: list[Any], origin: Origin) -> Any:
    source, titles = origin.source, listing([quote(sheet.title) for sheet in sheets], most=8)
    if (wanted := origin.options.sheet) is not None:
        named = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
        named |= {sheet.title.strip().casefold(): sheet for sheet in sheets}
        if (key := str(wanted).strip().casefold()) not in named:
            raise InputError(f"{source} has no sheet {quote(str(wanted))}: pass one of {titles}")
        return named[key]
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    if not visible:
        raise InputError(f"{source} has no sheets: pass a workbook with a table")

    def is_table(sheet: Any) -> bool:
        rows = islice(_records(sheet, source), 50)
        return sum(sum(map(bool, cells)) > 1 for _, cells in rows) > 1

    sheet = next(filter(is_table, visible), visible[0])
    if len(visible) > 1:
        origin.note(f"read sheet {quote(sheet.title)} of {titles}; --sheet picks another")
    return sheet


def _survey(sheet: Any, origin: Origin, stale: bool) -> tuple[Merges, set[str]]:
    """Find what openpyxl omits when it streams: merged cells, and formulas never calculated."""
    merges: Merges = defaultdict(list)
    formulas = defaultdict(list)  # by result: "", "0" or any other
    with sheet._get_source() as xml:
        for _, node in iterparse(xml):
            if node.tag.endswith("}mergeCell"):
                left, top, right, bottom = openpyxl.utils.range_boundaries(node.get("ref"))
                merges[top].append((left, right, bottom))
            elif node.tag.endswith("}row"):
                for cell in (cell for cell in node if len(cell) and cell[0].tag.endswith("}f")):
                    result = "text" if cell.get("t") == "str" else cell.findtext("{*}v") or ""
                    formulas[result if result in ("", "0") else "other"].append(cell.get("r", "?"))
                node.clear()
    # A program that writes formulas leaves their results empty, or all 0 and marked as stale.
    if cells := formulas[""] + formulas["0"] * (stale and not formulas["other"]):
        origin.note(
            f"{counted(len(cells), 'formula')} with no saved result, read as missing "
            f"({listing(cells)}); to calculate them, open the workbook in a spreadsheet and save it"
        )
    return merges, set(cells)


def _records(sheet: Any, source: str, unknown: Container[str] = ()) -> Iterator[Record]:
    sheet.reset_dimensions()  # the declared size is often wrong, and would cut the table short
    rows = enumerate(islice(sheet.iter_rows(), _LAST_ROW), 1)
    while True:
        with _openpyxl_errors(source):
            batch = [
                (number, [_text(cell, unknown) for cell in row]) for number, row in islice(rows, 50)
            ]
        if not batch:
            return
        yield from batch


def _unmerged(records: Iterator[Record], merges: Merges) -> Iterator[Record]:
    """Give each cell of a merged range its value. Titles, names and "Total" don't spread across."""
    spans, above = list[tuple[int, int, int, str]](), list[str]()
    for number, cells in records:
        spans = [span for span in spans if span[2] >= number]
        for left, right, bottom in (x for x in merges.get(number, ()) if x[0] <= len(cells)):
            data = any(cells[: left - 1]) and any(map(is_value, above + cells[: left - 1]))
            spans.append((left, right if data else left, bottom, cells[left - 1]))
        for left, right, _, text in spans if any(cells) else ():
            cells += [""] * (right - len(cells))
            cells[left - 1 : right] = [text] * (right - left + 1)
        yield number, (above := cells)


def _text(cell: Any, unknown: Container[str]) -> str:
    """A cell as text. "12%" is a stored 0.12, and "12 %" a stored 12 that only shows the sign."""
    if cell.value == 0 and cell.coordinate in unknown:
        return ""
    if type(cell.value) in (int, float) and "%" in cell.number_format:
        tokens = _FORMAT_TOKEN.findall(cell.number_format)
        if "%" in tokens:
            return spell(float(Decimal(repr(cell.value)) * 100)) + "%"
        if any("%" in token and token[0] not in "_*" for token in tokens):
            return spell(cell.value) + " %"
    return spell(cell.value)


@contextmanager
def _openpyxl_errors(source: str) -> Iterator[None]:
    """A damaged workbook can raise nearly anything, and a sound one warns about its styles."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{source} is not a sound xlsx workbook: save it again") from error
