"""Which columns a model uses, and how they are stored and found again."""

import json

import numpy as np
import pytest

from pacsquared._reading.schema import Schema
from pacsquared._reading.table import as_table
from pacsquared.errors import DataWarning, InputError


def test_empty_columns_are_left_out_unless_nothing_else_remains():
    table = as_table({"a": [np.nan] * 2, "b": ["", "NA"], "c": [1, 1]})
    with pytest.warns(DataWarning, match="left out 'a', 'b', for having no values"):
        assert Schema.infer(table).skipped == {"a": "no values", "b": "no values"}
    assert np.isnan(Schema.infer(table, exclude=["c"]).parse(table)).sum() == 4


TABLE = as_table({"x": ["1,5", "2"], "zip": [10, 20], "on": ["13/01/1970", ""], "y": [0, 1]})


@pytest.fixture
def schema():
    return Schema.infer(TABLE.take([0, 1] * 5), exclude=["Y"], categorical=["ZIP"])


def test_columns_are_found_in_any_order_among_others(schema):
    new = as_table({"extra": ["?"], "On ": ["1970-01-03"], "ZIP": ["20"], "X": [4]})
    assert np.concatenate(schema.parse(new)).tolist() == [4, 1, 2]


def test_a_table_of_no_rows_parses_to_nothing(schema, read):
    assert [len(values) for values in schema.parse(read("x,zip,on\n"))] == [0, 0, 0]


def test_missing_columns_are_named(schema):
    with pytest.raises(InputError, match="lacks the columns 'zip', 'on'"):
        schema.parse(as_table({"x": [1]}))
    with pytest.raises(InputError, match="no column 'zip': did you mean 'zips'"):
        schema.parse(as_table({"x": [1], "zips": [1], "on": [""]}))
    with pytest.raises(InputError, match="one column for both 'a' and 'A'"):
        Schema.infer(as_table({"a": [1], "A": [2]})).parse(as_table({"a": [1]}))


def test_a_schema_survives_json(schema):
    assert Schema.from_json(json.loads(json.dumps(schema.to_json()))) == schema


def damaged(value):
    """Every copy of a JSON value with one part of another type, or one key gone."""
    yield from (wrong for wrong in (None, 7, "x", [7], {"k": 7}) if type(wrong) is not type(value))
    if isinstance(value, dict):
        for key, part in value.items():
            if key != "rules":  # which version 0.1.0 did not write
                yield {other: value[other] for other in value if other != key}
            yield from (value | {key: wrong} for wrong in damaged(part))
    if isinstance(value, list):
        for i, part in enumerate(value):
            yield [*value, part]
            yield from ([*value[:i], wrong, *value[i + 1 :]] for wrong in damaged(part))


def test_a_damaged_schema_is_refused(schema):
    copies = list(damaged(schema.to_json()))
    assert len(copies) > 100
    for copy in copies:
        with pytest.raises(InputError, match="damaged"):
            Schema.from_json(copy)


def test_a_schema_of_the_first_version_reads_footnoted_numbers_as_it_did():
    style = {"decimal": ".", "thousands": "", "unit": "", "date_order": "", "strays": []}
    column = {"name": "v", "kind": "number", "levels": [], "style": style}
    schema = Schema.from_json({"columns": [column], "skipped": {}})
    for each in (schema, Schema.from_json(schema.to_json())):
        with pytest.warns(DataWarning, match="2 cells read as missing"):
            (values,) = each.parse(as_table({"v": ["1.5", "2.5#", "3", "4 p", "5"]}))
        np.testing.assert_array_equal(values, [1.5, np.nan, 3, np.nan, 5])
