"""Times keep their local hour, and a spreadsheet's serial numbers are dates."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pacsquared._reading.schema import Column, infer_column
from pacsquared._reading.table import as_table
from pacsquared.errors import DataWarning, InputError

NAIVE = pd.Series(pd.to_datetime(["2024-01-15 09:00", "2024-02-01 00:00", "2024-07-15 09:00"]))
ZONED = NAIVE.dt.tz_localize("Europe/Oslo")
LOCAL_DAYS = [19737.375, 19754, 19919.375]
FORMS = {
    "naive": NAIVE,
    "zoned": ZONED,
    "polars": pl.from_pandas(ZONED),
    "arrow": ZONED.convert_dtypes(dtype_backend="pyarrow"),
    "objects": list(ZONED),
    "text": ZONED.astype(str),
    "mail": ZONED.dt.strftime("%a, %d %b %Y %H:%M:%S %z"),
    "abbreviated": ZONED.dt.strftime("%Y-%m-%d %H:%M %Z"),
}


def table(cells):
    return as_table({"v": cells})


def fitted(cells):
    return Column.from_json(infer_column(table(cells), "v").to_json())


@pytest.mark.parametrize("training", FORMS)
def test_the_local_hour_is_kept_in_winter_and_summer(training):
    column = fitted(FORMS[training])
    for cells in FORMS.values():
        assert column.parse(table(cells)).tolist() == LOCAL_DAYS


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_the_same_instants_in_another_zone_are_brought_to_that_of_training(zone, read):
    moved, file = ZONED.dt.tz_convert(zone), io.BytesIO()
    moved.to_frame("v").to_parquet(file)
    for new in (table(moved), table(moved.astype(str)), read(file.getvalue())):
        assert fitted(ZONED).parse(new).tolist() == LOCAL_DAYS
    assert fitted(moved).parse(table(ZONED)).tolist() == fitted(moved).parse(table(moved)).tolist()


def test_utc_is_brought_to_the_usual_offset_when_training_named_no_zone():
    with pytest.warns(DataWarning, match=r"in UTC.*\+01:00"):
        days = fitted(FORMS["text"]).parse(table(ZONED.dt.tz_convert("UTC")))
    assert days[:2].tolist() == LOCAL_DAYS[:2]


def test_a_column_stored_under_the_second_rules_reads_utc():
    column = fitted(NAIVE)
    column = replace(column, style=replace(column.style, rules=2))
    for form in ("zoned", "polars", "text", "mail"):
        hours = 24 * (column.parse(table(FORMS[form])) - LOCAL_DAYS)
        np.testing.assert_allclose(hours, [-1, -1, -2])


@pytest.mark.parametrize(
    "cells", [[44884, 44884.25], ["44884", "44884,25"], ["2022-11-19", "44884.25"]]
)
def test_serial_numbers_are_dates(cells):
    with pytest.warns(DataWarning, match="serial numbers.* is 2022-11-19"):
        assert fitted(NAIVE).parse(table(cells)).tolist() == [19315, 19315.25]


@pytest.mark.parametrize("cell", ["1970 Q2", "1970Q2", "1970 Apr"])
def test_a_quarter_or_a_month_is_its_first_day(cell):
    assert fitted([cell]).parse(table([cell])) == [90]


@pytest.mark.parametrize("cells", [[2024], ["2024"], [1.7e9]])
def test_other_numbers_are_not_dates(cells):
    with pytest.raises(InputError, match="expected"):
        fitted(NAIVE).parse(table(cells))
