"""What a batch job needs: bad rows set aside, notices that count, Parquet, and a model's facts."""

import csv
import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pacsquared as p2
from pacsquared._tables.model import TableModel
from pacsquared.sklearn import PAC2Regressor

HEADER = "id,size,day,shop,years"
GOOD = [f"{i:03},{i / 7:.2f},2024-03-{1 + i % 28:02},{'abc'[i % 3]},1.5" for i in range(40)]
BAD = {
    5: ("x1,2.5,2024-03-02,a,b,1.5", "it has 6 cells where 5 are expected"),
    9: ("x2,=oops,2024-03-02,a,1.5", "'size' has '=oops' where a number is expected"),
    10: ("x3,2.5,2024-03-02,a,", "'years' has '' where a number above 0 is needed"),
    26: ("x4,2.5,01/02/2024,a,1.5", "'day' could have the day or the month first"),
    44: ("x5,2.5,soon,a,-1", "'day' has 'soon' where a date is expected"),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("batch") / "claims.p2"
    x = pd.DataFrame({"size": rng.uniform(0, 6, 150), "shop": rng.choice(list("abc"), 150)})
    x["day"] = pd.Timestamp("2024-02-01") + pd.to_timedelta(rng.integers(90, size=150), "D")
    x["years"] = rng.uniform(1, 2, 150)
    y = pd.Series(rng.poisson(x["size"] * x["years"]), name="claims")
    PAC2Regressor(learners="trees", exposure="years", likelihood="poisson").fit(x, y).save(path)
    return path


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch, tmp_path):
    monkeypatch.setattr(TableModel, "block_rows", 8)
    monkeypatch.chdir(tmp_path)


def piped(lines):
    return "\n".join([HEADER, *lines, ""]).encode()


def mixed():
    lines = list(GOOD)
    for line, (text, _) in BAD.items():
        lines.insert(line - 2, text)
    return piped(lines)


def test_bad_rows_are_set_aside_with_their_reasons_and_the_others_predicted(cli, model, tmp_path):
    result = cli("predict", model, "-", "--carry", "id", "--rejects", "bad.csv", stdin=mixed())
    places = [int(row.pop("input_line")) for row in result.rows]
    assert places == [line for line in range(2, 47) if line not in BAD]
    alone = cli("predict", model, "-", "--carry", "id", stdin=piped(GOOD)).rows
    assert [{name: row[name] for name in alone[0]} for row in result.rows] == alone
    assert result.err == "note: set aside 5 rows in bad.csv\n"
    with (tmp_path / "bad.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["line", "reason", *HEADER.split(",")]
    assert [int(row[0]) for row in rows] == list(BAD)
    for row, (text, reason) in zip(rows, BAD.values(), strict=True):
        assert reason in row[1]
        assert (len(row), ",".join(row[2:])) == (7, text.replace("=", "'="))


@pytest.mark.parametrize("broken", [[3], [3, 4, 30], [39]])
def test_a_stray_quote_takes_no_other_row_with_it(cli, model, broken):
    lines = [x.replace(",", ',"', 1) if i in broken else x for i, x in enumerate(GOOD)]
    lines[20] = '"two\nlines"' + lines[20][3:]
    rows = cli("predict", model, "-", "--rejects", "bad.csv", stdin=piped(lines)).rows
    places, bad = np.arange(40) + 2 + (np.arange(40) > 20), pd.read_csv("bad.csv")
    assert [int(row["input_line"]) for row in rows] == np.delete(places, broken).tolist()
    assert bad[["line", "id"]].to_numpy().tolist() == [[places[i], lines[i]] for i in broken]


def test_a_total_leaves_them_out_and_says_so(cli, model):
    result = cli("predict", model, "-", "--total", "--rejects", "bad.csv", stdin=mixed())
    whole = cli("predict", model, "-", "--total", stdin=piped(GOOD))
    assert float(result.rows[0]["mean"]) == pytest.approx(float(whole.rows[0]["mean"]), rel=0.01)
    assert "5 rows in bad.csv, and out of totals" in result.err


@pytest.mark.parametrize("line", [5, 10])
def test_without_the_flag_the_error_names_it(cli, model, line):
    result = cli("predict", model, "-", "--out", "p.csv", stdin=piped([*GOOD, BAD[line][0]]))
    assert "line 42" in result.error
    assert "--rejects" in result.error


def test_a_run_without_bad_rows_empties_the_last_runs_file(cli, model, tmp_path):
    (tmp_path / "bad.csv").write_text("old")
    assert len(cli("predict", model, "-", "--rejects", "bad.csv", stdin=piped(GOOD)).rows) == 40
    assert (tmp_path / "bad.csv").read_text() == f"line,reason,{HEADER}\n"


@pytest.mark.parametrize(
    ("data", "rejects", "message"),
    [
        (piped([BAD[9][0]] * 20), "bad.csv", "none of 20 rows can be predicted; standard input, l"),
        (piped(GOOD).replace(b"shop", b"other"), "bad.csv", "no column 'shop'"),
        (piped(GOOD), "./p.csv", "the same file"),
        (piped(GOOD), "bad.parquet", "set aside as CSV"),
    ],
)
def test_a_fault_of_the_whole_job_still_fails_it(cli, model, tmp_path, data, rejects, message):
    (tmp_path / "p.csv").write_text("old")
    result = cli("predict", model, "-", "--out", "p.csv", "--rejects", rejects, stdin=data)
    assert message in result.error
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("p.csv", "old")]


@pytest.mark.parametrize("flags", [["--novelty"], ["--total"], ["--rejects", "bad.csv"]])
def test_a_notice_counts_the_rows_of_all_chunks_once(cli, model, flags):
    lines = [x.replace(",b,", ",z,") for x in GOOD] + ["y,900,2024-03-02,a,1"] * 11
    label, far = cli("predict", model, "-", *flags, stdin=piped(lines)).err.splitlines()
    assert "'shop' has 13 cells with a label not seen in training: 'z' (line 3)" in label
    assert label.endswith("and 10 more")
    assert "far outside the training range in 'size'; for 11 rows" in far


def test_parquet_has_the_numbers_of_csv_and_keeps_text_as_it_was(cli, model):
    lines = ["=1" + GOOD[0][3:], *GOOD[1:]]
    line = ["predict", model, "-", "--carry", "id", "--exceed", "3"]
    assert cli(*line, "--out", "p.parquet", stdin=piped(lines)).status == 0
    found, text = pd.read_parquet("p.parquet"), pd.DataFrame(cli(*line, stdin=piped(lines)).rows)
    assert list(found) == list(text)
    assert list(found["id"][:2]) == ["=1", "001"]
    assert np.allclose(found.iloc[:, 1:], text.iloc[:, 1:].astype(float), rtol=1e-6)
    assert cli(*line, "--out", "none.parquet", stdin=piped([])).status == 0
    assert pq.read_schema("none.parquet") == pq.read_schema("p.parquet")


def test_columns_carried_from_parquet_keep_their_types_in_every_chunk(cli, model):
    given = {"key": [2**62 + i for i in range(19)] + [None], "day": [dt.date(2024, 3, 2)] * 20}
    given |= {"price": [Decimal("0.10")] * 20, "years": [1.0] * 10 + [0.0] + [1.0] * 9}
    table = pa.table(given | {"size": [1.0] * 20, "shop": ["a"] * 20})
    pq.write_table(table, "in.parquet")
    flags = ["--carry", ",".join(given), "--rejects", "bad.csv", "--out", "p.parquet"]
    assert cli("predict", model, "in.parquet", *flags).status == 0
    kept = table.select(list(given)).filter([i != 10 for i in range(20)])
    assert pq.read_table("p.parquet", columns=list(given)) == kept


def test_inspect_shows_what_a_model_is_and_when_it_was_fitted(cli, model, examples):
    found = cli("inspect", model, "--json").json
    age = dt.datetime.now(dt.UTC).date() - dt.date.fromisoformat(found["fitted"])
    assert (age.days in (0, 1), found["version"]) == (True, p2.__version__)
    kinds = {column["name"]: column["type"] for column in found["columns"]}
    assert kinds == {"size": "number", "shop": "category", "day": "date", "years": "number"}
    assert (found["settings"]["learners"], found["roles"]) == (["trees"], {"exposure": "years"})
    shown = cli("inspect", model).out
    assert all(x in shown for x in (found["fitted"], "likelihood=poisson", "3 levels"))
    for old in (examples.parent / "tests/release/files").glob("format-*/regressor.p2"):
        assert "0.2 or earlier" in cli("inspect", old).out
