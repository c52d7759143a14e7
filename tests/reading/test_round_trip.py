"""Random tables, written in random dialects, are read back; random bytes never crash the reader."""

import csv
import datetime as dt
import gzip
import io
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pacsquared._reading.files import read_table
from pacsquared._reading.schema import Schema
from pacsquared.errors import DataWarning, InputError

NAMES = ["price", "Größe", "unit cost", "a,b", "rate (%)", "y", "sold;on", "x1", "note"]
LABELS = ["red", "New York", "Lee, Al", "a;b", 'say "hi"', "two\nlines", "Málaga", "p|q", "it's"]
VALUES = {
    "number": st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
    "whole": st.integers(-50, 3000),
    "boolean": st.booleans(),
    "date": st.dates(dt.date(1900, 1, 1), dt.date(2100, 1, 1)),
    "category": st.sampled_from(LABELS),
}


@dataclass
class Style:
    separator: str
    quoting: int
    line_end: str
    encoding: str
    marks: str  # decimal, then thousands
    date: str
    truth: tuple[str, str]
    missing: str
    title: str
    trailing: bool
    compressed: bool

    def spell(self, value):
        if value is None:
            return self.missing
        if isinstance(value, bool):
            return self.truth[value]
        if isinstance(value, float):
            marks = {ord("."): self.marks[0], ord(","): self.marks[1:]}
            return f"{value:,.2f}".translate(marks)
        return value.strftime(self.date) if isinstance(value, dt.date) else str(value)

    def write(self, columns):
        text = io.StringIO()
        text.write(self.title.replace("\n", self.line_end))
        rows = [list(columns), *zip(*(map(self.spell, x) for x in columns.values()), strict=True)]
        for row in rows:
            line = io.StringIO()
            writer = csv.writer(line, delimiter=self.separator, quoting=self.quoting)
            writer.writerow([*row, *[""] * self.trailing])
            text.write(line.getvalue().removesuffix("\r\n") + self.line_end)
        content = text.getvalue().encode(self.encoding)
        return gzip.compress(content) if self.compressed else content


styles = st.builds(
    Style,
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    marks=st.sampled_from([".", ",", ".,", ",.", ",\xa0", ".'"]),
    date=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"]),
    truth=st.sampled_from([("false", "true"), ("No", "Yes"), ("FALSE", "TRUE")]),
    missing=st.sampled_from(["", "NA", "n/a", "NULL"]),
    title=st.sampled_from(["", "Sales report\n", "Sales report\n\n", "# made by; a, tool\n"]),
)


@st.composite
def tables(draw):
    """Columns by name. The first holds numbers and has no gaps, so that no row is blank."""
    names = draw(st.lists(st.sampled_from(NAMES), min_size=2, max_size=5, unique=True))
    length = draw(st.integers(2, 8))
    columns = {}
    for name in names:
        values = VALUES[draw(st.sampled_from(list(VALUES) if columns else ["number", "whole"]))]
        rest = values | st.none() if columns else values
        cells = [draw(values), *draw(st.lists(rest, min_size=length - 1, max_size=length - 1))]
        columns[name] = draw(st.permutations(cells))
    return {name: columns[name] for name in draw(st.permutations(names))}


def as_number(value):
    if isinstance(value, dt.date):
        return (value - dt.date(1970, 1, 1)).days
    return np.nan if value is None else float(value)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("random") / "t.csv"


@settings(max_examples=200)
@given(tables(), styles)
def test_any_table_in_any_dialect_is_read_back(path, columns, style):
    path.write_bytes(style.write(columns))
    table = read_table(path)
    assert table.names == tuple(columns)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*is far from the other values")  # as random ones can be
        schema = Schema.infer(table, pool=False)
    for column, values in zip(schema.columns, schema.parse(table), strict=True):
        expected = columns[column.name]
        if column.kind == "category":
            labels = [None if code < 0 else column.levels[code] for code in values]
            assert labels == [label and label.replace("\n", " ") for label in expected]
        else:
            np.testing.assert_array_equal(values, list(map(as_number, expected)))


PIECES = [
    *(bytes([byte]) for byte in b',,;;\t|"\\\n\n\n\r #-.%(\x00\x1f\xe9'),
    *(b"a", b"1", b"1,234", b"1.5", b"NA", b"Total", b"1/2/24", b"sep=;", b"\xff\xfe", b"1e999"),
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join))
def test_any_bytes_give_a_table_or_one_line(path, content):
    path.write_bytes(content)
    try:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            table = read_table(path)
            columns = Schema.infer(table).parse(table)
        messages = table.notices
        assert all(len(values) == len(table) and not np.isinf(values).any() for values in columns)
    except InputError as error:
        messages = [str(error)]
    assert all(message.isprintable() for message in messages)
