"""Placeholders, footnote marks and codes among a column's numbers."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest

from pacsquared._reading.schema import Schema, infer_column
from pacsquared._reading.table import as_table
from pacsquared.errors import DataWarning

MEASURED = np.random.default_rng(0).uniform(1, 3, 100).round(2)
FIFTH = np.arange(100) % 5 == 0


def noticed(table):
    with warnings.catch_warnings(record=True, action="always") as caught:
        schema = Schema.infer(table)
        values = schema.parse(table)
    return schema, values, [str(warning.message) for warning in caught]


@pytest.mark.parametrize("mark", [":", "*", "#DIV/0!", "(D)", "[c]", "x", "n.d.", "withheld"])
def test_a_few_numbers_among_many_placeholders_are_numbers(mark):
    cells = ["1.5", "2", "7.25", "4"] + [mark] * 31
    schema, values, notices = noticed(as_table({"a": cells, "b": cells[::-1]}))
    assert [column.kind for column in schema.columns] == ["number", "number"]
    np.testing.assert_array_equal(values[0], [1.5, 2, 7.25, 4] + [np.nan] * 31)
    assert len(notices) == 1
    assert "columns 'a', 'b' have 62 cells read as missing" in notices[0]


@pytest.mark.parametrize("mark", ["#", "*", "**", " †", "¹", " (p)", "[1]", " e", "p"])
def test_a_footnote_mark_does_not_hide_a_number(mark):
    expected = 40.5 + np.arange(100) % 7
    cells = [f"{value}{mark * (i >= 78)}" for i, value in enumerate(expected)]
    _, (values,), (notice,) = noticed(as_table({"v": cells}))
    np.testing.assert_array_equal(values, expected)
    assert "22 cells with a footnote mark" in notice


@pytest.mark.parametrize("cells", [["1*", "2*", "3*"], ["1", "2", "2a", "3b"], ["A*", "A", "B"]])
def test_marked_labels_stay_labels(cells):
    assert set(infer_column(as_table({"v": cells * 9}), "v").levels) == set(cells)


@pytest.mark.parametrize(
    ("values", "code"),
    [
        (np.where(FIFTH, -200, MEASURED), "-200"),
        (np.where(FIFTH, -200, MEASURED.round()), "-200"),
        (np.where(FIFTH, -200, 700 * MEASURED), "-200"),
        (np.where(FIFTH, -1, 30 * MEASURED), "-1"),
        (np.where(FIFTH, 999, 30 * MEASURED), "999"),
        (np.where(FIFTH, -999.9, MEASURED).astype(str), "-999.9"),
    ],
)
def test_an_unmistakable_code_is_missing_unless_kept(values, code):
    schema, (found,), (notice,) = noticed(table := as_table({"v": values}))
    np.testing.assert_array_equal(found, np.where(FIFTH, np.nan, values.astype(float)))
    assert f"{code} is read as missing in 'v'" in notice
    assert np.isnan(Schema.from_json(schema.to_json()).parse(as_table({"v": [code]}))).all()
    np.testing.assert_array_equal(
        Schema.infer(table, keep=["v"]).parse(table), [values.astype(float)]
    )


@pytest.mark.parametrize(
    ("values", "code"),
    [(np.append(MEASURED, -9999), "-9999"), (np.where(FIFTH, 500, MEASURED), "500")],
)
def test_a_possible_code_is_kept_but_announced(values, code):
    _, (found,), (notice,) = noticed(as_table({"v": values}))
    np.testing.assert_array_equal(found, values)
    assert f"--missing {code}," in notice


@pytest.mark.parametrize(
    "values",
    [np.where(FIFTH, 0, 1000 + MEASURED), np.exp(9 * MEASURED), np.arange(100) % 7 - 1, FIFTH * 99],
)
def test_ordinary_columns_are_not_suspected(values):
    assert noticed(as_table({"v": values}))[2] == []


def test_the_tail_of_a_percentage_is_not_suspected():
    assert noticed(as_table({"v": [*range(1, 91), *range(1, 60), 95, 95, 95, 96]}))[2] == []


def test_declared_codes_are_missing_however_spelt_and_are_remembered(read):
    body = "1,5;a;2024-01-01\n-200,0;-200;-200\n-200;b;1900-01-01\nn.r.;n.r.;2024-01-02\n"
    text = "x;k;on\n" + body * 5
    schema, (x, k, on), notices = noticed(read(text, missing=("-200", "n.r.,1900-01-01")))
    assert notices == []
    assert np.isnan(x).tolist() == [False, True, True, True] * 5
    assert k.tolist() == [0, -1, 1, -1] * 5
    assert np.isnan(on).tolist() == [False, True, True, False] * 5

    stored = Schema.from_json(json.loads(json.dumps(schema.to_json())))
    frame = pd.DataFrame({"x": [-200, 2], "k": ["-200", "a"], "on": "2024-01-01"})
    x, k, _ = stored.parse(as_table(frame))
    np.testing.assert_array_equal(x, [np.nan, 2])
    assert k.tolist() == [-1, 0]


def test_a_code_is_found_among_single_precision_numbers(read):
    frame = pd.DataFrame({"v": np.float32([-99.9, 1.5])})
    _, (values,), _ = noticed(read(frame.to_parquet(), missing=("-99.9",)))
    np.testing.assert_array_equal(values, [np.nan, 1.5])


def test_a_column_of_nothing_but_a_code_is_empty(read):
    with pytest.warns(DataWarning, match="left out 'b', for having no values"):
        Schema.infer(read("a,b\n1,-9\n2,-9\n", missing=("-9",)))
