"""Frames, arrays, Parquet and xlsx give what the same table gives as CSV."""

import datetime as dt
import io
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pacsquared._reading import limits
from pacsquared._reading.files import read_chunks
from pacsquared._reading.schema import Schema
from pacsquared._reading.table import as_table
from pacsquared.errors import InputError

DATA = {
    "x": [1.234, None, 2.125],
    "n": [3, 4, None],
    "ok": [True, None, False],
    "at": [dt.datetime(1970, 1, 2, 12), dt.datetime(1969, 12, 31), None],
    "on": [dt.date(1970, 1, 11), None, dt.date(1970, 1, 1)],
    "kind": ["b", None, "a"],
}
CSV = """x,n,ok,at,on,kind
1.234,3,true,1970-01-02 12:00,1970-01-11,b
,4,,1969-12-31,,
2.125,,false,,1970-01-01,a
"""
EXPECTED = [
    [1.234, np.nan, 2.125],
    [3, 4, np.nan],
    [1, np.nan, 0],
    [1.5, -1, np.nan],
    [10, np.nan, 0],
    [1, -1, 0],
]


def saved(write, frame):
    file = io.BytesIO()
    write(frame, file, index=False)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def as_bytes(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


SOURCES = {
    "csv": lambda read: read(CSV),
    "pandas": lambda read: as_table(pd.DataFrame(DATA)),
    "pandas nullable": lambda read: as_table(pd.DataFrame(DATA).convert_dtypes()),
    "pandas objects": lambda read: as_table(pd.DataFrame(DATA, dtype=object)),
    "pandas arrow": lambda read: as_table(pa.table(DATA).to_pandas(types_mapper=pd.ArrowDtype)),
    "polars": lambda read: as_table(pl.DataFrame(DATA)),
    "polars lazy": lambda read: as_table(pl.LazyFrame(DATA)),
    "pyarrow": lambda read: as_table(pa.table(DATA)),
    "dict": lambda read: as_table(DATA),
    "records": lambda read: as_table(pa.table(DATA).to_pylist()),
    "parquet": lambda read: read(saved(pd.DataFrame.to_parquet, pd.DataFrame(DATA))),
    "xlsx": lambda read: read(saved(pd.DataFrame.to_excel, pd.DataFrame(DATA))),
}


@pytest.mark.parametrize("source", SOURCES)
def test_a_schema_from_any_source_reads_any_other(read, source):
    table, text = SOURCES[source](read), read(CSV)
    kinds = [column.kind for column in Schema.infer(table).columns]
    assert kinds == ["number", "number", "boolean", "date", "date", "category"]
    for fitted, new in [(table, table), (table, text), (text, table)]:
        np.testing.assert_array_equal(Schema.infer(fitted, pool=False).parse(new), EXPECTED)


def test_an_array_of_floats_is_not_copied():
    array = np.random.default_rng(0).normal(size=(30, 4)).astype(np.float32)
    table = as_table(array)
    assert table.names == ("x0", "x1", "x2", "x3")
    assert all(np.shares_memory(column, array) for column in Schema.infer(table).parse(table))


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (np.array([1, 2]), {"x0": ["1", "2"]}),
        (np.array([0.1, np.nan], dtype=np.float32), {"x0": ["0.1", ""]}),
        ([[1, "a"], [2.5, None]], {"x0": ["1", "2.5"], "x1": ["a", ""]}),
        (np.array([["a", "1"]]), {"x0": ["a"], "x1": ["1"]}),
        (np.array([b"a"]), {"x0": ["a"]}),
        (np.ma.masked_equal([1, 9], 9), {"x0": ["1", ""]}),
        (np.array([[1, 2]], ">i4"), {"x0": ["1"], "x1": ["2"]}),
        (np.array([(1, "a")], dtype="i4,U1"), {"f0": ["1"], "f1": ["a"]}),
        (pd.DataFrame({0: [1], 25: [2]}), {"0": ["1"], "25": ["2"]}),
        (pd.Series(["a"], name="y"), {"y": ["a"]}),
        (pd.Series([2**60 + 1, None], dtype="Int64"), {"x0": [str(2**60 + 1), ""]}),
        (pd.Series(pd.to_datetime(["2024-01-01 12:00+02:00"])), {"x0": ["2024-01-01 10:00:00"]}),
        (pd.Series(pd.to_timedelta(["36h"])), {"x0": ["1.5"]}),
        (pl.Series([1.5]), {"x0": ["1.5"]}),
        (pa.array([1, None]), {"x0": ["1", ""]}),
        ([Decimal("1.50")], {"x0": ["1.5"]}),
        (["bad \udc80"], {"x0": ["bad ?"]}),
    ],
)
def test_whatever_holds_rows_is_a_table(data, expected):
    table = as_table(data)
    assert {name: table.text(name) for name in table.names} == expected


def test_the_callers_objects_are_left_alone():
    array = np.array([["a"], [None]], dtype=object)
    as_table(array)
    assert array[1, 0] is None


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "2 columns called '1'"),
        (pa.table([[1], [2]], names=["a", "a"]), "same name"),
        (np.zeros((2, 3, 4)), "3 dimensions"),
        (np.zeros((3, 0)), "no columns"),
        (np.zeros((1, 100_001)), "over 100,000 columns"),
        ("sales.csv", "is a str"),
        (None, "is a NoneType"),
        ([[1, 2], [3]], "differ in length"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        (np.array([1j]), "Complex"),
        (pd.DataFrame({"a": [1, [2]]}), "row 1: column 'a' holds a list"),
    ],
)
def test_what_is_no_table_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        as_table(data)


def test_names_match_up_to_case_and_spacing():
    table = as_table({"Sale Price": [1], "a": [2], "A": [3]})
    assert [table.find(x) for x in (" sale_price", "a", "A")] == ["Sale Price", "a", "A"]
    with pytest.raises(InputError, match=r"no column 'sale prize': did you mean 'Sale Price'\?"):
        table.find("sale prize")
    with pytest.raises(InputError, match=r"no column '\\x1b\[2J': its columns are 'Sale Price'"):
        table.find("\x1b[2J")
    with pytest.raises(InputError, match="could be 'a', 'A'"):
        table.find("a ")


def test_taken_rows_remember_their_place():
    table = as_table([10, 11, 12], "y")
    assert table.take([False, False, True]).where(0) == "y, row 2"
    assert table.take(np.array([2, 0])).text("x0") == ["12", "10"]
    assert len(table.take([])) == 0


def test_a_workbook_is_searched_for_its_table(read):
    table = [["Sales"], [], [None, "a", "share"], [None, "x", 0.07], [None, "y", 0.125]]
    book = workbook(Notes=[["Read me"], ["first"]], Data=table, Old=[["p", "q"], [1, 2]])
    for cell in book["Data"]["C"][3:]:
        cell.number_format = "0.0%"
    found = read(as_bytes(book))
    assert (found.names, found.text("share")) == (("a", "share"), ["7%", "12.5%"])
    assert found.where(1) == "t.csv, row 5"
    assert "read sheet 'Data'" in found.notices[0]
    assert read(as_bytes(book), sheet="old").names == read(as_bytes(book), sheet="3").names
    with pytest.raises(InputError, match="no sheet 'New': pass one of 'Notes', 'Data', 'Old'"):
        read(as_bytes(book), sheet="New")


def test_parquet_streams_in_chunks(save):
    frame = pd.DataFrame({"n": pd.array([1, 2, None, 4, 5]), "nested": [[1]] * 5})
    chunks = list(read_chunks(save(saved(pd.DataFrame.to_parquet, frame)), rows=2))
    assert [chunk.text("n") for chunk in chunks] == [["1", "2"], ["", "4"], ["5"]]
    assert chunks[2].where(0) == "t.csv, row 5"
    assert [chunk.notices for chunk in chunks] == [("t.csv: left out the nested 'nested'",), (), ()]


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_csv])
def test_too_many_cells_are_refused_whole_but_streamed(read, monkeypatch, write):
    content = saved(write, pd.DataFrame({"a": range(30), "b": 0.5}))
    monkeypatch.setattr(limits, "MAX_CELLS", 50)
    with pytest.raises(InputError, match="over 50 cells"):
        read(content)
    assert sum(map(len, read_chunks("t.csv", rows=10))) == 30


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_excel])
def test_a_truncated_binary_file_is_refused(read, write):
    content = saved(write, pd.DataFrame(DATA))
    for end in range(10, len(content), len(content) // 9):
        with pytest.raises(InputError, match="not a sound"):
            read(content[:end])
