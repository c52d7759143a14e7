"""What a frame declares about its columns is kept."""

import datetime as dt

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pacsquared._reading.schema import Schema
from pacsquared._reading.table import as_table
from pacsquared.errors import DataWarning

LEVELS = ["low", "mid", "unused", "high"]
CELLS = ["high", "low", None, "mid"]
RATING = pd.Categorical(CELLS, LEVELS, ordered=True)


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"r": RATING, "unordered": pd.Categorical(CELLS)}),
        pd.Series(RATING, name="r"),
        {"r": RATING},
        pl.DataFrame({"r": pl.Series(CELLS, dtype=pl.Enum(LEVELS))}),
        pa.table(pd.DataFrame({"r": RATING})),
    ],
)
def test_the_declared_order_of_levels_is_kept(data):
    table = as_table(data)
    assert table.ordered == table.take([1]).ordered == {"r": tuple(LEVELS)}
    assert table.text("r") == ["high", "low", "", "mid"]


@pytest.mark.parametrize(
    "values", [pd.Categorical([3, None, 10], [10, 3], ordered=True), pd.cut([1, 9], [0, 5, 10])]
)
def test_ordered_levels_are_spelt_as_the_cells_are(values):
    table = as_table(values)
    assert table.ordered["x0"] == tuple(map(str, values.categories))
    assert set(table.text("x0")) - {""} == set(table.ordered["x0"])


RECORD = {"x": 1.5, "kind": "ab", "on": dt.date(1970, 1, 3), "gap": None}


@pytest.mark.parametrize("data", [RECORD, [RECORD], pd.DataFrame([RECORD]).to_dict()])
def test_one_record_is_one_row(data):
    table = as_table(data)
    assert [table.text(name) for name in RECORD] == [["1.5"], ["ab"], ["1970-01-03"], [""]]


@pytest.mark.parametrize("dtype", [pl.Int128, pl.UInt64, pl.Int8, pl.Decimal(10, 0), pl.Float32])
def test_every_polars_number_is_read(dtype):
    table = as_table(pl.DataFrame({"n": pl.Series([1, 7, 3]).cast(dtype)}))
    assert Schema.infer(table).parse(table)[0].tolist() == [1, 7, 3]


GENOTYPES = ["AA"] * 6 + ["Aa"] * 5 + ["aa"] * 5


@pytest.mark.parametrize(
    "data", [GENOTYPES, pd.Categorical(GENOTYPES), pl.Series(GENOTYPES).cast(pl.Categorical)]
)
def test_levels_stay_apart_if_declared_or_if_only_case_parts_them(data):
    schema = Schema.from_json(Schema.infer(as_table(data)).to_json())
    assert schema.columns[0].levels == ("AA", "Aa", "aa")
    with pytest.warns(DataWarning, match="not seen in training: 'aA'"):
        assert schema.parse(as_table(["aa", "Aa ", "AA", "aA"]))[0].tolist() == [2, 1, 0, -2]


def test_text_that_merges_common_levels_is_announced():
    with pytest.warns(DataWarning, match="'OSLO' = 'Oslo'"):
        schema = Schema.infer(as_table(["Oslo", "OSLO", "Rome"] * 5))
    assert schema.columns[0].levels == ("OSLO", "Rome")


TIMES = [dt.time(n // 2, 30 * (n % 2)) for n in range(48)]


@pytest.mark.parametrize(
    "data",
    [TIMES, pl.Series(TIMES), pa.array(TIMES), [time.strftime("%I:%M %p") for time in TIMES]],
)
def test_a_time_of_day_is_a_number_of_hours(data):
    table = as_table(data)
    assert Schema.infer(table).parse(table)[0].tolist() == [n / 2 for n in range(48)]
