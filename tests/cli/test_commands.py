"""fit, predict and evaluate, on tiny models of the penguins."""

import csv
import io
import shutil
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from pacsquared._reading.files import read_table
from pacsquared._tables import fitting
from pacsquared._tables.evaluating import evaluate_table
from pacsquared._tables.model import TableModel
from pacsquared._tables.saving import load_model
from pacsquared._tables.settings import Execution, Roles, Settings
from pacsquared.cli.writers import format_numbers
from pacsquared.errors import InputError

TINY = ["--steps", 60, "--hidden", 8, "--members", 2]


def fit_tiny(cli, folders, data, *flags):
    path = folders.mktemp("fit") / "model.p2"
    result = cli("fit", data, "--out", path, *TINY, *flags)
    assert result.status == 0, result.err
    return SimpleNamespace(path=path, result=result, model=load_model(path))


@pytest.fixture(scope="module")
def train(examples):
    return examples / "penguins-train.csv"


@pytest.fixture(scope="module")
def unseen(examples):
    return examples / "penguins-test.csv"


@pytest.fixture(scope="module")
def mass(cli, tmp_path_factory, train):
    return fit_tiny(cli, tmp_path_factory, train, "--target", "Body Mass G")


@pytest.fixture(scope="module")
def species(cli, tmp_path_factory, train):
    """A classifier, one of whose labels is a formula."""
    data = tmp_path_factory.mktemp("data") / "train.csv"
    data.write_text(train.read_text().replace("Gentoo", "=Gentoo"))
    return fit_tiny(cli, tmp_path_factory, data, "--target", "species", "--json", "--quiet")


@pytest.fixture
def training(monkeypatch):
    """Stands in for training, and records what it was asked."""
    stand_in = mock.Mock(side_effect=InputError("training started"))
    monkeypatch.setattr(fitting, "fit_table", stand_in)
    return stand_in


def numbers(rows, *names):
    return np.array([[float(row[name]) for row in rows] for name in names])


def test_fit_says_which_task_it_chose_and_what_it_set_aside(mass):
    assert f"regression: {mass.model.task_reason}" in mass.result.out
    assert "2 rows" in mass.result.err
    assert "note:" not in mass.result.out


def test_fit_summarises_as_json(species):
    summary = species.result.json
    assert (summary["task"], summary["targets"]) == ("classification", ["species"])
    assert sorted(summary["classes"]) == ["=Gentoo", "Adelie", "Chinstrap"]
    assert species.result.err == ""


def test_every_flag_reaches_the_fit(cli, training, tmp_path):
    data = b'y,z,w,e,g,"a,b",c,d,k\n' + b"1,2,3,4,5,6,7,8,9\n" * 3
    (tmp_path / "held.csv").write_bytes(data[:-18])
    flags = """--target Y,z --task regression --weight w --exposure e --group g --drop a,b --drop c
        --categorical d --keep k --conformal --objective pacm --members 3
        --likelihood poisson --hidden 5,6 --steps 7 --learning-rate 0.5 --batch-size 8 --seed 9
        --time-budget 1.5 --checkpoint saved --devices 2"""
    paths = ["--out", tmp_path / "m.p2", "--validation", tmp_path / "held.csv"]
    assert "training started" in cli("fit", "-", *paths, *flags.split(), stdin=data).error
    (table, roles, settings), keywords = training.call_args
    assert roles == Roles(
        ("y", "z"), "regression", "w", "e", "g", None, ("a,b", "c"), ("d",), ("k",)
    )
    assert settings == Settings("pacm", "poisson", 3, (5, 6), 7, 0.5, 8, 1.5, True, 9)
    assert keywords["execution"] == Execution(False, "saved", 2)
    assert (len(table), len(keywords["validation"])) == (3, 2)

    cli("fit", "-", *paths, "--target", "y", "--time", "d", "--hidden", "none", stdin=data)
    assert training.call_args.args[1:] == (Roles(("y",), time="d"), Settings(hidden=()))


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        ("--target body_mas --out m.p2", "did you mean 'body_mass_g'?"),
        ("--target sex --out absent/m.p2", "no folder"),
        ("--target sex --out ./train.csv", "overwrite the input"),
        ("--target sex --out held.csv --validation held.csv", "overwrite the input"),
        ("--target sex --out -", "give --out a file"),
        ("--target sex --out m.p2 --hidden 8x8", "like 64,64"),
        ("--target sex --out m.p2 --members 0", "members"),
        ("--target sex --out m.p2 --devices most", 'a number or "all"'),
        ("--target sex --out m.p2 --devices 0", "at least 1"),
        ("--target sex --out m.p2 --hosts 2", "give all three"),
        ("--target sex --out m.p2 --coordinator 127.0.0.1 --hosts 2 --host 0", "ADDRESS:PORT"),
        ("--target sex --out m.p2 --coordinator 127.0.0.1:1 --hosts 2 --host 2", "from 0 to 1"),
    ],
)
def test_slips_are_found_before_training(
    cli, training, train, tmp_path, monkeypatch, flags, remedy
):
    monkeypatch.chdir(tmp_path)
    copies = {tmp_path / "train.csv", tmp_path / "held.csv"}
    for copy in copies:
        shutil.copy(train, copy)
    assert remedy in cli("fit", "train.csv", *flags.split()).error
    assert not training.called
    assert set(tmp_path.iterdir()) == copies


def test_progress_is_for_terminals_unless_quiet(cli, training, train, tmp_path):
    line = ["fit", train, "--target", "sex", "--out", tmp_path / "m.p2"]
    for terminal, flags, shown in [
        (True, [], True),
        (True, ["--quiet"], False),
        (False, [], False),
    ]:
        cli(*line, *flags, terminal=terminal)
        assert training.call_args.kwargs["execution"].progress is shown


def test_an_interrupted_fit_replaces_nothing(cli, training, train, tmp_path):
    training.side_effect = KeyboardInterrupt
    (tmp_path / "m.p2").write_text("the last good model")
    assert cli("fit", train, "--target", "body_mass_g", "--out", tmp_path / "m.p2").status == 130
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the last good model"]


def test_predict_writes_the_model_s_distribution(cli, mass, unseen):
    rows = cli("predict", mass.path, unseen).rows
    d = mass.model.predict_distribution(read_table(unseen))
    assert list(rows[0]) == ["mean", "sd", "lower_90", "upper_90"]
    expected = [d.mean(), np.sqrt(d.variance()), d.quantile(0.05), d.quantile(0.95)]
    np.testing.assert_allclose(numbers(rows, *rows[0]), expected, rtol=1e-6)


def test_predict_writes_chosen_quantiles_and_levels(cli, mass, unseen):
    rows = cli("predict", mass.path, unseen, "--quantiles", "0.75,0.25").rows
    assert list(rows[0]) == ["mean", "sd", "q0.75", "q0.25"]
    halves = cli("predict", mass.path, unseen, "--level", 0.5).rows
    np.testing.assert_allclose(
        numbers(rows, "q0.25", "q0.75"), numbers(halves, "lower_50", "upper_50"), rtol=1e-6
    )


def test_several_targets_get_columns_of_their_own(cli, tmp_path_factory, train, unseen):
    both = fit_tiny(cli, tmp_path_factory, train, "--target", "body_mass_g,bill_depth_mm")
    rows = cli("predict", both.path, unseen, "--quantiles", "0.2,0.5,0.7").rows
    d = both.model.predict_distribution(read_table(unseen))
    for statistic, expected in [("mean", d.mean()), ("q0.7", d.quantile(0.7))]:
        found = numbers(rows, f"body_mass_g_{statistic}", f"bill_depth_mm_{statistic}")
        np.testing.assert_allclose(found.T, expected, rtol=1e-6)


def test_predict_writes_classes_and_sets(cli, species, unseen):
    rows = cli("predict", species.path, unseen, "--level", 0.95).rows
    d, labels = (
        species.model.predict_distribution(read_table(unseen)),
        np.array(species.model.classes),
    )
    probabilities = numbers(rows, *(f"p_{label}" for label in labels)).T
    np.testing.assert_allclose(probabilities, d.probabilities(), rtol=1e-6)
    predicted = [row["predicted"].replace("'=", "=") for row in rows]
    assert predicted == list(labels[probabilities.argmax(axis=1)])
    sets = [row["set_95"].replace("'=", "=").split("|") for row in rows]
    assert sets == [list(labels[inside]) for inside in d.sets(0.95)]
    assert "'=Gentoo" in {row["predicted"] for row in rows}
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    assert "set_90" not in cli("predict", species.path, unseen).rows[0]


def test_chunks_keep_rows_in_order_with_their_carried_cells(cli, mass, unseen, monkeypatch):
    whole = cli("predict", mass.path, unseen).rows
    header, *records = csv.reader(unseen.read_text().splitlines())
    ids = ["=1+1", "-5", 'a "b",\nc', *(f"{row:04}" for row in range(3, len(records)))]
    file = io.StringIO()
    csv.writer(file, delimiter=";").writerows(
        [["mean", *header[::-1]], *([i, *row[::-1]] for i, row in zip(ids, records, strict=True))]
    )
    monkeypatch.setattr(TableModel, "block_rows", 43)
    monkeypatch.setattr(
        TableModel, "predict_distribution", spy := mock.Mock(wraps=mass.model.predict_distribution)
    )
    result = cli("predict", mass.path, "-", "--carry", "mean,SEX", stdin=file.getvalue().encode())
    assert [len(call.args[0]) for call in spy.call_args_list] == [43, 43]
    assert list(result.rows[0])[:3] == ["input_mean", "sex", "mean"]
    assert [row["input_mean"] for row in result.rows] == ["'=1+1", *ids[1:]]
    np.testing.assert_allclose(numbers(result.rows, "mean"), numbers(whole, "mean"), rtol=1e-6)


def test_a_row_of_missing_values_is_still_a_row(cli, mass, examples):
    rows = cli("predict", mass.path, examples / "penguins.csv").rows
    assert len(rows) == 344
    assert np.isfinite(numbers(rows, *rows[0])).all()


def test_a_header_alone_gives_a_header_alone(cli, mass, unseen):
    header = unseen.read_bytes().splitlines(keepends=True)[0]
    assert cli("predict", mass.path, "-", stdin=header).out == "mean,sd,lower_90,upper_90\n"


def test_out_gets_what_stdout_would(cli, mass, unseen, tmp_path):
    result = cli("predict", mass.path, unseen, "--out", tmp_path / "p.csv")
    assert (result.status, result.out) == (0, "")
    assert (tmp_path / "p.csv").read_text() == cli("predict", mass.path, unseen).out


def test_a_failure_midway_keeps_the_previous_output(cli, mass, unseen, tmp_path, monkeypatch):
    out = tmp_path / "p.csv"
    out.write_text("previous")
    first = mass.model.predict_distribution(read_table(unseen).take(slice(43)))
    monkeypatch.setattr(TableModel, "block_rows", 43)
    monkeypatch.setattr(
        TableModel, "predict_distribution", mock.Mock(side_effect=[first, MemoryError])
    )
    assert "memory" in cli("predict", mass.path, unseen, "--out", out).error
    assert list(tmp_path.iterdir()) == [out]
    assert out.read_text() == "previous"


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("mass.p2 new.csv --out new.csv", "overwrite the input new.csv"),
        ("mass.p2 new.csv --out mass.p2", "overwrite the input mass.p2"),
        ("mass.p2 new.csv --out p.xlsx", ".csv"),
        ("mass.p2 new.csv --level 90", "pass 0.9"),
        ("mass.p2 new.csv --quantiles 0.5,nan", "between 0 and 1"),
        ("mass.p2 new.csv --quantiles median", "like 0.05"),
        ("mass.p2 new.csv --carry iland", "did you mean 'island'?"),
        ("species.p2 new.csv --quantiles 0.5", "--level"),
        ("new.csv mass.p2", "not a pacsquared model"),
        ("mass.p2 narrow.csv", "island"),
    ],
)
def test_predict_refuses_clearly(cli, mass, species, unseen, tmp_path, monkeypatch, line, remedy):
    monkeypatch.chdir(tmp_path)
    for source, name in [(mass.path, "mass.p2"), (species.path, "species.p2"), (unseen, "new.csv")]:
        shutil.copy(source, name)
    (tmp_path / "narrow.csv").write_text("species,sex\nAdelie,male\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert remedy in cli("predict", *line.split()).error
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("value", "sd", "text"),
    [
        (1 / 3, 1.0, "0.3333333"),
        (-3.0, 2.0, "-3"),
        (0.0, 0.0, "0"),
        (1.23456789e-9, 1e9, "1.234568e-09"),
        (123456789.4, 1e9, "123456789"),
        (1e9 + 0.125, 0.01, "1000000000.125"),
        (2.5, np.inf, "2.5"),
        (np.inf, np.inf, "inf"),
    ],
)
def test_numbers_keep_the_digits_that_matter(value, sd, text):
    assert format_numbers(np.array([value]), np.array([sd])) == [text]


def test_evaluate_scores_a_regression(cli, mass, unseen):
    scores = cli("evaluate", mass.path, unseen, "--json").json
    assert scores == evaluate_table(mass.model, read_table(unseen)).to_json()
    rows = cli("predict", mass.path, unseen, "--carry", "body_mass_g").rows
    y, mean, low, high = numbers(rows, "body_mass_g", "mean", "lower_90", "upper_90")
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean((y - mean) ** 2)))
    assert scores["coverage_90"] == pytest.approx(np.mean((low <= y) & (y <= high)))
    assert scores["rmse"] < 0.7 * y.std()


def test_evaluate_prints_a_classifier_s_scores(cli, species, unseen):
    data = unseen.read_bytes().replace(b"Gentoo", b"=Gentoo")
    lines = cli("evaluate", species.path, "-", stdin=data).out.split("\n\n")[0].splitlines()
    scores = {name: float(value) for name, value, *_ in map(str.split, lines)}
    assert scores.keys() >= {"rows", "nll", "accuracy", "calibration_error"}
    assert scores["rows"] == 86
    assert scores["accuracy"] > 0.8
