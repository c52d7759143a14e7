"""Read one sheet of an xlsx workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from typing import IO, Any

from pacsquared._reading.files.layout import Record
from pacsquared._reading.files.options import ReadOptions
from pacsquared._reading.files.rows import Origin, gather
from pacsquared._reading.limits import check_expansion
from pacsquared._reading.messages import listing, quote
from pacsquared._reading.table import Table
from pacsquared._reading.values.text import spell
from pacsquared.errors import InputError

_LAST_ROW = 1_048_576  # of any Excel sheet


def read_workbook(file: IO[bytes], source: str, options: ReadOptions) -> Iterator[Table]:
    """The sheet's rows, in tables of a bounded size. Formulas give their saved results."""
    import openpyxl  # slow to import, and most input is not a workbook

    with _openpyxl_errors(source):
        parts = zipfile.ZipFile(file).infolist()
        check_expansion(source, file.seek(0, 2), sum(part.file_size for part in parts))
        if not any(part.filename.startswith("xl/") for part in parts):
            raise InputError(f"{source} is an archive, not xlsx: unpack it, or save it as CSV")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    sheet, notices = _choose_sheet(book.worksheets, source, options.sheet)
    description = {"format": "xlsx", "sheet": quote(sheet.title)}
    for table in gather(_records(sheet, source), Origin(source, "row"), options):
        yield replace(
            table, notices=notices + table.notices, description=description | table.description
        )
        notices = ()


def _choose_sheet(
    sheets: list[Any], source: str, wanted: str | None
) -> tuple[Any, tuple[str, ...]]:
    titles = listing([quote(sheet.title) for sheet in sheets], most=8)
    if wanted is not None:
        named = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
        named |= {sheet.title.strip().casefold(): sheet for sheet in sheets}
        if (key := str(wanted).strip().casefold()) not in named:
            raise InputError(f"{source} has no sheet {quote(str(wanted))}: pass one of {titles}")
        return named[key], ()
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    if not visible:
        raise InputError(f"{source} has no sheets: pass a workbook with a table")
    if len(visible) == 1:
        return visible[0], ()

    def is_table(sheet: Any) -> bool:
        rows = islice(_records(sheet, source), 50)
        return sum(sum(map(bool, cells)) > 1 for _, cells in rows) > 1

    sheet = next(filter(is_table, visible), visible[0])
    return sheet, (f"{source}: read sheet {quote(sheet.title)} of {titles}; --sheet picks another",)


def _records(sheet: Any, source: str) -> Iterator[Record]:
    sheet.reset_dimensions()  # the declared size is often wrong, and would cut the table short
    rows = enumerate(islice(sheet.iter_rows(), _LAST_ROW), 1)
    while True:
        with _openpyxl_errors(source):
            batch = [(number, [_text(cell) for cell in row]) for number, row in islice(rows, 50)]
        if not batch:
            return
        yield from batch


def _text(cell: Any) -> str:
    if type(cell.value) in (int, float) and cell.number_format.endswith("%"):
        # As the sheet shows it, and as Excel writes it to CSV.
        return spell(float(Decimal(repr(cell.value)) * 100)) + "%"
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
