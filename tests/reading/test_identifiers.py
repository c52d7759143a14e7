"""Columns that name rows are left out. Measurements and free text are told from them."""

import numpy as np
import pytest

from pacsquared._reading.schema import Schema
from pacsquared._reading.table import as_table
from pacsquared._reading.values import kinds
from pacsquared.errors import DataWarning

RNG = np.random.default_rng(0)
ROWS = 200
COUNTER, NOISE = np.arange(1, ROWS + 1), RNG.normal(size=ROWS)
SHUFFLE = RNG.permutation(ROWS)
DENSE = 1000 + RNG.permutation(2 * ROWS)[:ROWS]
SPARSE = 10**6 + RNG.choice(10**6, ROWS, replace=False)
SKEWED = np.exp(RNG.normal(13, 1, ROWS)).round()
SORTED = np.sort(RNG.normal(size=ROWS))


def infer(name, cells, y, **roles):
    table = as_table({name: cells, "other": NOISE})
    return Schema.infer(table, **roles, **({} if y is None else {"y": y[:, None]}))


@pytest.mark.parametrize(
    ("name", "cells", "y"),
    [
        ("id", SPARSE, None),
        ("PassengerId", SPARSE, None),
        ("order_id", [str(2**62 + n) for n in range(ROWS)], None),
        ("Unnamed: 0", SPARSE, None),
        ("email", [f"u{n}@example.org" for n in COUNTER], None),
        ("policy_number", SPARSE, None),
        ("Kundennummer", SPARSE, None),
        ("保单", COUNTER, None),
        ("lfd", 10 * COUNTER[::-1], NOISE),
        ("lfd", COUNTER, COUNTER + 50 * NOISE),
        ("ticket", [f"{n:,}.0" for n in DENSE], None),
        ("ticket", np.append(DENSE[1:], DENSE[-1]), RNG.normal(size=ROWS)),
        ("policy", np.sort(SPARSE), SORTED),
        ("policy", np.sort(SPARSE)[SHUFFLE], -SORTED[SHUFFLE]),
        ("policy", np.sort(SPARSE), np.repeat([1, 0, 3, 2], 50)),
        ("flower", COUNTER[SHUFFLE], np.repeat([1, 0, 3, 2], 50)[SHUFFLE]),
        ("x0", COUNTER, SORTED),
    ],
)
def test_identifiers_are_left_out_unless_kept(name, cells, y):
    with pytest.warns(DataWarning, match=f"left out '{name}'.*identifier"):
        assert infer(name, cells, y).skipped == {name: "row identifier"}
    assert len(infer(name, cells, y, keep=[name.upper()]).columns) == 2


@pytest.mark.parametrize(
    ("name", "cells", "y"),
    [
        ("x0", COUNTER, None),
        ("t", COUNTER, COUNTER + NOISE),
        ("day_number", COUNTER, SORTED),
        ("Jahr", COUNTER + 1820, SORTED),
        ("paid", SPARSE, NOISE),
        ("population", SKEWED, None),
        ("price", np.sort(SKEWED), SORTED),
        ("income", SPARSE, SPARSE > 1.5e6),
        ("area", DENSE, DENSE + 100 * NOISE),
        ("area", DENSE, (DENSE - 1200) ** 2 + 5000 * NOISE),
        ("number_of_staff", SKEWED, None),
        ("store_id", COUNTER % 4, None),
        ("id", COUNTER / 7, None),
        ("sold", np.datetime64("2024-01-01") + COUNTER, SORTED),
    ],
)
def test_measurements_that_differ_in_every_row_are_kept(name, cells, y):
    assert infer(name, cells, y).skipped == {}


def test_a_counter_stays_if_there_is_nothing_else_to_predict_from():
    assert Schema.infer(as_table({"价格": COUNTER})).skipped == {}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("The parcel came {} days late, and wet.", True),
        ("Посылка пришла на {} дней позже", True),
        ("包裹晚了{}天才到，而且是湿的", True),
        ("荷物は{}日遅れて届きました", True),
        ("พัสดุมาช้าไป{}วันและเปียก", True),
        ("पार्सल {} दिन देर से आया", True),
        ("user{}@example.org", False),
        ("https://example.org/some/long/path/{}", False),
        ("GB29 NWBK 6016 1331 9268 {}", False),
        ("Room {}", False),
        ("客户{}", False),
        ("Neither agree nor disagree", False),
    ],
)
def test_free_text_is_told_from_codes_and_labels(pattern, expected):
    cells = as_table([pattern.format(n) for n in range(40)] + [""] * 60).cells("x0")
    assert kinds.is_free_text(cells) == expected
