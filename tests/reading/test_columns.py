"""What cells mean: numbers, dates, truth values and labels, at training and afterwards."""

import json

import numpy as np
import pandas as pd
import pytest

from pacsquared._reading.column import match_labels
from pacsquared._reading.schema import Column, infer_column
from pacsquared._reading.table import as_table
from pacsquared.errors import DataWarning, InputError

NAN = np.nan


def parsed(cells, kind=None):
    table = as_table({"v": cells})
    column = infer_column(table, "v", kind)
    return column, column.parse(table)


def stored(table, name="v"):
    return Column.from_json(json.loads(json.dumps(infer_column(table, name).to_json())))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", " 2 ", "+3", "-4", "1e3", ".5", "5."], [1, 2, 3, -4, 1000, 0.5, 5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1,5", "1,234", "-0,25", "1,5E-2"], [1.5, 1.234, -0.25, 0.015]),
        (["0,234", "1,234"], [0.234, 1.234]),
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", "7"], [1234.5, 1234, 7]),
        (["1\u202f234,5", "1\xa0234", "1 234 567"], [1234.5, 1234, 1234567]),
        (["1’234.5", "12'000"], [1234.5, 12000]),
        (["$1,200.50", "-$3", "$-4", "($5.00)", "6"], [1200.5, -3, -4, -5, 6]),
        (["12,5 €", "3€"], [12.5, 3]),
        (["12%", "0.5 %"], [12, 0.5]),
        (["12 kg", "3.5kg"], [12, 3.5]),
        (["−1.5", "2-", "(3)", "１２"], [-1.5, -2, -3, 12]),
        (["1", "", "NA", "n/a", "NULL", "-", "?", ".", "None", "#N/A", "nan"], [1] + [NAN] * 10),
        (["1e308", "5e-324", "0.30000000000000004"], [1e308, 5e-324, 0.1 + 0.2]),
    ],
)
def test_numbers(cells, expected):
    column, values = parsed(cells)
    assert column.kind == "number"
    np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1970-02-01", "1970/2/1", "1970-02", "01.02.1970", "NaT"], [31, 31, 31, 31, NAN]),
        (["1 Feb 1970", "February 1st, 1970", "Sun, 01-Feb-70", "01FEB1970"], [31] * 4),
        (["1970-01-01T06:00:00Z", "1970-01-01 06:00+0530", "1970-01-01 06:00 UTC"], [0.25] * 3),
        (["13/01/1970", "01/02/1970", "1970-01-02"], [12, 31, 1]),
        (["1/13/70 6:00 PM", "1/2/70 12:00 AM"], [12.75, 1]),
        (["01/01/1970", "02/02/1970"], [0, 32]),
        (["0001-01-01", "9999-12-31"], [-719162, 2932896]),
    ],
)
def test_dates(cells, expected):
    column, values = parsed(cells)
    assert column.kind == "date"
    np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize(
    "pair", [("TRUE", "False"), ("yes", " No"), ("Y", "n"), ("WAHR", "FALSCH")]
)
def test_truth_values(pair):
    column, values = parsed([*pair, "NA"])
    assert column.kind == "boolean"
    np.testing.assert_array_equal(values, [1, 0, NAN])
    np.testing.assert_array_equal(column.parse(as_table({"v": [0, 1]})), [0, 1])


@pytest.mark.parametrize(
    "cells",
    [
        ["F", "M"],
        ["F", "F"],
        ["yes", "no", "maybe"],
        ["1st", "2nd", "3rd"],
        ["2020_1", "2020_2"],
        ["1.2.10", "1.3.11"],
        ["18-25", "26-35"],
        ["1", "2", "3", "4+"] * 5,
        ["none", "-", "Na"],
        ["NA", "EU", "AS"],
    ],
)
def test_labels_that_resemble_values_stay_labels(cells):
    column, codes = parsed(cells)
    assert column.kind == "category"
    assert [column.levels[code] for code in codes] == cells
    assert codes.min() == 0


def test_levels_are_ranked_and_matched_loosely():
    column, codes = parsed(["b", "Café ", "CAFÉ", "Cafe\u0301.", "Café", "a", "NA", None])
    assert column.levels == ("Café", "a", "b")
    assert codes.dtype == np.int32
    assert codes.tolist() == [2, 0, 0, 0, 0, 1, -1, -1]
    with pytest.warns(DataWarning, match=r"1 cell with a label not seen.*'z\\x1b' \(row 1\)"):
        assert column.parse(as_table({"V": [" A", "z\x1b"]})).tolist() == [1, -2]


def test_labels_are_matched_to_classes_as_they_were_when_read():
    classes = parsed([" yes", "no ", "no ", "3"], "category")[0].levels
    labels = pd.Series([" yes", "No\xa0", None, 3.0, "maybe"], index=range(5, 10))
    assert match_labels(labels, classes).tolist() == [2, 0, -1, 1, -2]


def test_forced_labels_keep_their_spelling_and_match_numbers():
    assert parsed(["no", "yes", "yes"], "category")[0].levels == ("yes", "no")
    column, _ = parsed(["3", "3.0", "03", "1", "2.50"], "category")
    assert column.levels == ("3", "1", "2.50")
    assert column.parse(as_table({"v": [1.0, 2.5, 3.0, NAN]})).tolist() == [1, 2, 0, -1]
    assert parsed(["1.1", "1.10"], "category")[1].tolist() == [0, 1]
    assert parsed(pd.Categorical([7, 5, 7]))[0].levels == ("7", "5")


def test_stray_words_are_reported_with_their_lines(read):
    table = read("k,v\na,1.5\na,ca. 3\nb,2\nb,#DIV/0!\nb,4\n")
    with pytest.warns(DataWarning, match=r"'ca. 3' \(line 3\), '#DIV/0!' \(line 5\)$"):
        np.testing.assert_array_equal(stored(table).parse(table), [1.5, NAN, 2, NAN, 4])


def test_a_word_met_in_training_is_missing_even_when_alone():
    column = stored(as_table({"v": [*map(str, range(12)), *["unknown"] * 20]}))
    with pytest.warns(DataWarning, match="'unknown'"):
        assert np.isnan(column.parse(as_table({"v": ["unknown"]}))).all()
    with pytest.raises(InputError, match=r"where a number is expected: 'red' \(row 0\)"):
        column.parse(as_table({"v": ["red", "blue"]}))


@pytest.mark.parametrize("cells", [[1.0, np.inf, -np.inf], ["1", "-Infinity", "1e999"]])
def test_infinities_are_missing(cells):
    with pytest.warns(DataWarning, match="2 cells of infinite size"):
        np.testing.assert_array_equal(parsed(cells)[1], [1, NAN, NAN])


def test_words_cannot_be_forced_into_numbers():
    with pytest.raises(InputError, match="where a number is expected"):
        parsed(["red", "blue"], "number")


def test_dates_and_numbers_are_never_taken_for_each_other():
    dates, numbers = as_table({"v": pd.to_datetime(["2024-01-31"])}), as_table({"v": [2024]})
    for fitted, new in [(dates, numbers), (numbers, dates), (dates, as_table({"v": ["2024"]}))]:
        with pytest.raises(InputError, match="expected"):
            stored(fitted).parse(new)


def test_units_are_not_mixed_silently():
    dollars, percent, bare = (stored(as_table({"v": [x]})) for x in ("$5", "5%", "5"))
    with pytest.raises(InputError, match=r"a number in '\$' is expected: '€5'"):
        dollars.parse(as_table({"v": ["€5"]}))
    for cell in (0.05, "0.05"):
        with pytest.warns(DataWarning, match="had percent signs at training"):
            percent.parse(as_table({"v": [cell]}))
    with pytest.warns(DataWarning, match="had no percent signs at training"):
        bare.parse(as_table({"v": ["5%"]}))
    with pytest.warns(DataWarning, match="had no unit at training"):
        bare.parse(as_table({"v": ["5 kg"]}))


def test_an_ambiguous_number_needs_evidence_or_a_flag(read):
    def value(content, **options):
        table = read(content, **options)
        return stored(table).parse(table)[0]

    with pytest.raises(InputError, match=r"line 2: '1,234' .* could be 1234 or 1.234.*--decimal"):
        value("k;v\n7;1,234\n")
    assert value("k;v\n7;1,234\n", decimal=",") == value("k;v\n7,5;1,234\n") == 1.234
    assert value("k;v\n7;1,234\n", decimal=".") == value("k;v\n7.5;1,234\n") == 1234
    with pytest.warns(DataWarning, match="is read as 1234; if its comma is decimal"):
        assert value('k,v\n7,"1,234"\n') == 1234
    with pytest.warns(DataWarning, match="is read as 1234; if its point is decimal"):
        assert value("v\n" + "1.234\n" * 20 + "1,5\n") == 1234
    with pytest.warns(DataWarning, match="'3,5' .* is read with a decimal comma, unlike"):
        assert value("k;v\n1;3,5\n1;1.5\n1;2.5\n") == 3.5


COMMA, GROUPED, POINT = "k;v\n1;2,5\n", "k;v\n1;1.002,5\n", "k,v\n1,2.5\n"


@pytest.mark.parametrize(
    ("training", "new", "expected"),
    [
        (COMMA, "k;v\n1;1,234\n", 1.234),
        (COMMA, "k,v\n1,1.25\n", 1.25),
        (COMMA, "k,v\n0.5,1.234\n", 1.234),
        (COMMA, "k,v\n1,1.234\n", None),
        (COMMA, "k;v\n1;1.234\n", None),
        (COMMA, 'k,v\n1,"1,234"\n', None),
        (GROUPED, "k;v\n1;1.234\n", 1234),
        (GROUPED, "k,v\n1,1.234\n", None),
        (GROUPED, "k\tv\n1\t1.234\n", None),
        (POINT, "k;v\n1;1,25\n", 1.25),
        (POINT, "k;v\n1;1.234\n", 1.234),
        (POINT, "k;v\n1;1,234\n", None),
    ],
)
def test_another_decimal_mark_at_prediction_is_right_or_refused(read, training, new, expected):
    column = stored(read(training))
    assert column.parse(as_table({"v": [1.234]})) == [1.234]
    if expected is None:
        with pytest.raises(InputError, match="--decimal"):
            column.parse(read(new))
    else:
        assert column.parse(read(new)) == [expected]


def test_an_ambiguous_date_needs_evidence_or_a_flag(read):
    doubtful = "k,v\n1,01/02/1970\n"
    with pytest.raises(InputError, match=r"line 2: '01/02/1970' .*--date-order"):
        stored(read(doubtful))
    assert stored(read(doubtful, date_order="mdy")).parse(read(doubtful)) == [1]
    day_first = stored(read("k,v\n1,13/02/1970\n"))
    assert day_first.parse(read(doubtful)) == [31]
    assert day_first.parse(read(doubtful + "1,01/13/1970\n")).tolist() == [1, 12]
    assert day_first.parse(read("k,v\n01/13/1970,01/02/1970\n")) == [1]
    with pytest.warns(DataWarning, match="--date-order ymd"):
        assert stored(read("k,v\n1,15/03/24\n")).style.date_order == "dmy"
