"""--missing on the commands that read a table."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def files(tmp_path):
    """One table with -200 in its gaps, and the same with empty cells."""
    x, noise = np.random.default_rng(0).uniform(1, 3, (2, 60)).round(2)
    frame = pd.DataFrame({"x": np.where(np.arange(60) % 5, x, np.nan), "y": 3 * x + noise})
    frame.loc[1, "y"] = np.nan
    frame.to_csv(coded := tmp_path / "coded.csv", index=False, na_rep="-200")
    frame.to_csv(empty := tmp_path / "empty.csv", index=False)
    return coded, empty


def test_inspect_finds_the_code_and_obeys_the_flag(cli, files):
    assert "-200 is read as missing in 'x'" in cli("inspect", files[0]).err
    result = cli("inspect", "--missing", "-200", files[0])
    assert (result.status, result.err) == (0, "")
    assert result.out.splitlines()[-2].split()[:3] == ["x", "number", "12"]
    assert result.out.rstrip().endswith("missing '-200'")


def test_a_model_remembers_the_codes(cli, files, tmp_path):
    (coded, empty), model = files, tmp_path / "m.p2"
    flags = "--target y --missing -200 --steps 20 --objective first-order --hidden none"
    assert cli("fit", coded, "--out", model, *flags.split()).status == 0
    assert cli("predict", model, coded).rows == cli("predict", model, empty).rows
    scores = cli("evaluate", model, empty, "--json").json
    assert cli("evaluate", model, coded, "--json").json == scores

    (other := tmp_path / "other.csv").write_text(coded.read_text().replace("-200", "999"))
    assert cli("evaluate", model, other, "--json", "--missing", "999").json == scores


@pytest.mark.parametrize("flags", [(), ("--votes", "b")])
def test_combine_takes_no_code_for_a_score_or_a_vote(cli, flags):
    content = pd.DataFrame({"a": [-1, -200] * 9, "b": [-1, -2] * 9, "c": -2}).to_parquet()
    error = cli("combine", "-", "--missing", "-200", *flags, stdin=content).error
    assert "row 2: column 'a' has '-200'" in error
