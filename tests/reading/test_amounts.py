"""Durations, magnitudes, bounds and related units are numbers."""

import datetime as dt
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pacsquared._reading.schema import Column, infer_column
from pacsquared._reading.table import as_table
from pacsquared.errors import DataWarning


def table(cells):
    return as_table({"v": cells})


def fitted(cells):
    return Column.from_json(infer_column(table(cells), "v").to_json())


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2h 30m", "1h15m", "3h", "45m"], [2.5, 1.25, 3, 0.75]),
        (["1 hr 30 mins", "2 hours, 6 minutes", "1,5 hrs", "2 hrs"], [1.5, 2.1, 1.5, 2]),
        (["25:33:00", "03:30:00", "24:30:00", "125:00"], [25.55, 3.5, 24.5, 125]),
        (["59:30", "45:00", "1:02:30"], [59.5, 45, 62.5]),
        (["1:23.4", "2:00.0"], [1.39, 2]),
        (["0 days 06:00:00", "1 day, 12:00:00", "-1 days +18:00:00"], [0.25, 1.5, -0.25]),
        (["PT2H30M", "PT1H", "PT45M", "P1DT1H"], [2.5, 1, 0.75, 25]),
        (["2 years", "1 year", "6 months", "3 years", "1y 3m"], [2, 1, 0.5, 3, 1.25]),
        (["2 rooms", "1 room", "3 rooms"], [2, 1, 3]),
        (["1.5 kg", "500 g", "2kg"], [1.5, 0.5, 2]),
        (["19M", "66.71K", "950", "1.2B", "3 million"], [19e6, 66710, 950, 1.2e9, 3e6]),
        (["£1.2m", "£500k", "£2bn"], [1.2e6, 5e5, 2e9]),
        (["1,5 Mio. €", "2 M€", "300 k€"], [1.5e6, 2e6, 3e5]),
        (["1.5万", "3亿", "800"], [15000, 3e8, 800]),
        (["10,000+", "1,000,000+", "500+", "5K+"], [1e4, 1e6, 500, 5000]),
        (["1.8m", "1.65 m"], [1.8, 1.65]),
        (["300 K", "310 K"], [300, 310]),
        (["<0.6", "≥ 7", *map(str, range(10))], [0.6, 7, *range(10)]),
        (["< 1 year", "10+ years", *(f"{n} years" for n in range(1, 10))], [1, 10, *range(1, 10)]),
    ],
)
def test_amounts_are_numbers_together_and_alone(cells, expected):
    column = fitted(cells)
    assert column.kind == "number"
    np.testing.assert_allclose(column.parse(table(cells)), expected)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        alone = [column.parse(table([cell]))[0] for cell in cells]
    np.testing.assert_allclose(alone, expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["<=50K", ">50K"],
        ["<18", "18-64", "65+"],
        [f"{row}{seat}" for row in range(1, 30) for seat in "AKM"],
        ["2D", "3D"],
        ["3M", "6M", "1Y", "5Y"],
        ["P1", "P2", "PM"],
    ],
)
def test_labels_that_resemble_amounts_stay_labels(cells):
    assert set(fitted(cells * 3).levels) == set(cells)


@pytest.mark.parametrize("spans", [pd.to_timedelta(["36h"]), ["36:00:00"], ["1 days 12:00:00"]])
def test_a_duration_is_brought_to_the_unit_of_training(spans):
    assert fitted(["2h 30m"]).parse(table(spans)) == [36]
    assert fitted(pd.to_timedelta(["1h"])).parse(table(spans)) == [1.5]
    assert fitted(["90 min"]).parse(table([dt.timedelta(hours=36), "1 min"]))[0] == 2160


def test_a_target_gives_the_ends_of_its_bounds():
    cells = ["<0.6", ">25", "20+", "≤ 3", "1.5", "", ">= -2"]
    column = infer_column(table(cells), "v", "number")
    with pytest.warns(DataWarning, match=r"5 cells read as censored.*'<0.6' \(row 0\)"):
        lower, upper = column.parse_ends(table(cells))
    np.testing.assert_array_equal(lower, [-np.inf, 25, 20, -np.inf, 1.5, np.nan, -2])
    np.testing.assert_array_equal(upper, [0.6, np.inf, np.inf, 3, 1.5, np.nan, np.inf])
    np.testing.assert_array_equal(column.parse_ends(table([2.5, np.nan])), [[2.5, np.nan]] * 2)


def test_a_column_stored_under_the_second_rules_reads_no_amounts():
    column = fitted(["2 years"])
    column = replace(column, style=replace(column.style, rules=2))
    with pytest.warns(DataWarning, match="2 cells read as missing"):
        values = column.parse(table(["2 years", "3 years", "4 years", "1 year", "<5 years"]))
    np.testing.assert_array_equal(values, [2, 3, 4, np.nan, np.nan])
    old = replace(column, style=replace(column.style, rules=2, unit=""))
    assert old.parse(table([dt.timedelta(hours=3), "2", "5"])).tolist() == [0.125, 2, 5]


PERCENTS = np.array([8.0, 12, 20, 35, 50])


@pytest.mark.parametrize("new", [[0.12], ["0.12"], [12], ["12"]])
def test_a_percentage_that_lost_its_sign_keeps_its_size(new):
    with pytest.warns(DataWarning, match="percent signs"):
        assert fitted([f"{x}%" for x in PERCENTS]).parse(table(new)) == pytest.approx([12])


@pytest.mark.parametrize("scale", [1, 0.01])
def test_a_percentage_that_gained_its_sign_keeps_its_size(scale):
    with pytest.warns(DataWarning, match="percent signs"):
        assert fitted(scale * PERCENTS).parse(table(["12%"])) == pytest.approx([12 * scale])
