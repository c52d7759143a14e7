"""A sheet's cells mean what the spreadsheet shows."""

import datetime as dt
import io
import warnings
import zipfile

import numpy as np
import openpyxl
import pytest

from pacsquared._reading.schema import Schema, infer_column
from pacsquared.errors import DataWarning


def sheet(rows, formats=(), merged=()):
    """A workbook's bytes. `formats` are those of column B, from row 2 down."""
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for number, code in enumerate(formats, 2):
        book.active.cell(number, 2).number_format = code
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(file)
    return file.getvalue()


def shares(values, formats):
    return sheet([["k", "v"], *(["a", value] for value in values)], formats)


@pytest.mark.parametrize(
    ("values", "formats", "expected", "notices"),
    [
        ([0.12, 0.15, 0.2], ["0%", "0%", "General"], [12, 15, 20], 1),
        ([0.12, 0.15, 0.2], ["0%", "0%", "0.0%_)"], [12, 15, 20], 0),
        ([0.12, 0.15, 0.2], ["0.00", "General", "0%"], [0.12, 0.15, 0.2], 1),
        ([1.2, 0.005, 2], ["0%", "0.0%", "General"], [120, 0.5, 200], 1),
        ([30, 0.3, -0.3], [r"0\%", "0.0%;(0.0%)", "0.0%;[Red]-0.0%"], [30, 30, -30], 0),
        ([30, 40, 50], ['0"%"', '0.0" %"', r"0\ \%"], [30, 40, 50], 0),
        ([30, 40, 50], [r"0\%", r"0\%", "General"], [30, 40, 50], 1),
        ([30, 40, 50], ["0_%", "#,##0", "General"], [30, 40, 50], 0),
    ],
)
def test_a_column_of_percentages_has_one_scale(read, values, formats, expected, notices):
    table = read(shares(values, formats))
    with warnings.catch_warnings(record=True, action="always") as caught:
        np.testing.assert_allclose(infer_column(table, "v").parse(table), expected)
    assert len(caught) == notices


def test_new_percentages_are_put_on_the_scale_of_training(read):
    column = infer_column(read(shares([0.12, 0.15], ["0%", "0%"])), "v")
    with pytest.warns(DataWarning, match="'0.1' in column 'v' is read as 10%"):
        values = column.parse(read(shares([0.1, 0.2, 0.3], ["General", "General", "0%"])))
    np.testing.assert_allclose(values, [10, 20, 30])


def test_merged_cells_have_the_value_that_they_show(read):
    rows = [["Sales"], ["town", "p", "q"], ["Oslo", 1, 2], [None, 3, 4], [None, 5, 6], ["Rome", 7]]
    rows += [["Rome", 8, 9], [None, 10, 11], ["Total", None, 39]]
    table = read(sheet(rows, merged=["A1:C1", "A3:A5", "B6:C6", "A9:B9"]))
    assert table.text("town") == ["Oslo"] * 3 + ["Rome", "Rome", ""]
    assert table.text("q") == ["2", "4", "6", "7", "9", "11"]


def with_results(content, result, calculated):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            part = old.read(name).replace(b"<v></v>", b"<v />").replace(b"<v/>", b"<v />")
            part = part.replace(b' fullCalcOnLoad="1"', b"") if calculated else part
            new.writestr(name, part.replace(b"<v />", b"<v>%s</v>" % result))
    return file.getvalue()


@pytest.mark.parametrize(
    ("result", "calculated", "expected"),
    [(b"", False, ""), (b"0", False, ""), (b"0", True, "0"), (b"7", False, "7")],
)
def test_formulas_that_were_never_calculated_are_missing(read, result, calculated, expected):
    content = sheet([["a", "b"], [1, 5], [2, "=A3*2"], [3, "=A4*2"]])
    table = read(with_results(content, result, calculated))
    assert table.text("b") == ["5", expected, expected]
    assert len(table.notices) == (not expected)
    assert all("2 formulas with no saved result" in x and "B3, B4" in x for x in table.notices)


def test_a_sheets_times_are_times_of_day(read):
    table = read(sheet([["n", "at"], [1, dt.time(6, 30)], [2, dt.time(18)], [3, dt.time(0)]]))
    assert Schema.infer(table).parse(table)[1].tolist() == [6.5, 18, 0]
