"""`predict --novelty --exceed`, `explain` and `recalibrate`."""

import numpy as np
import pandas as pd
import pytest

from pacsquared.sklearn import PAC2Regressor


@pytest.fixture(scope="module")
def folder(tmp_path_factory, cli):
    folder, rng = tmp_path_factory.mktemp("after"), np.random.default_rng(0)
    rows = pd.DataFrame(rng.uniform(-1, 1, (300, 2)).round(3), columns=["base", "=sum"])
    rows["y"] = (3 * rows.base + 0.5 * rng.normal(size=300)).round(3)
    rows[:200].to_csv(folder / "train.csv", index=False)
    rows[200:].assign(y=rows.y + 2).to_csv(folder / "later.csv", index=False)
    (folder / "new.csv").write_text("base,=sum\n0.1,0\n,0.2\n9,0\n")
    flags = ["--target", "y", "--learners", "gaussian-process", "--likelihood", "normal"]
    assert cli("fit", folder / "train.csv", *flags, "--out", folder / "m.p2").status == 0
    return folder


def test_predict_writes_novelty_and_chances_with_one_notice(cli, folder):
    done = cli("predict", folder / "m.p2", folder / "new.csv", "--novelty", "--exceed", "-1,0.5")
    with pytest.warns(UserWarning, match="far outside"):
        d = PAC2Regressor.load(folder / "m.p2").predict_distribution(
            pd.read_csv(folder / "new.csv")
        )
    written = pd.DataFrame(done.rows).astype(float)
    assert list(written)[4:] == ["p_above_-1", "p_above_0.5", "novelty"]
    assert written["p_above_0.5"].to_numpy() == pytest.approx(d.sf(0.5), abs=1e-6)
    assert written.novelty.round(0).tolist() == [0, 1, 1]
    assert len(done.err.splitlines()) == 1
    assert "finite" in cli("predict", folder / "m.p2", folder / "new.csv", "--exceed", "nan").error


def test_predict_writes_totals_by_label_in_the_labels_order(cli, folder):
    rows = pd.read_csv(folder / "later.csv").assign(week=[10, 9] * 50)
    d = PAC2Regressor.load(folder / "m.p2").predict_distribution(rows)

    def total(rows, *flags):
        text = rows.to_csv(index=False).encode()
        return cli("predict", folder / "m.p2", "-", "--total", *flags, stdin=text)

    (whole,) = total(rows).rows
    assert float(whole["sd"]) == pytest.approx(d.total().std()[0], rel=0.05)
    weeks = pd.DataFrame(total(rows, "--by", "Week").rows).astype(float)
    assert weeks.week.tolist() == [9, 10]
    assert weeks["mean"].tolist() == pytest.approx(d.total(rows.week).mean(), abs=0.5)
    spelt = total(rows.assign(week=["b", "=a", " B", "b"] * 25), "--by", "week").rows
    assert [row["week"].lower() for row in spelt] == ["'=a", "b"]
    assert "line 3" in total(rows.assign(week=["a", ""] * 50), "--by", "week").error
    assert "no rows" in total(rows[:0]).error
    assert "add --total" in cli("predict", folder / "m.p2", "-", "--by", "week").error


def test_explain_adds_up_to_what_predict_writes(cli, folder):
    files = folder / "m.p2", folder / "new.csv"
    written = pd.DataFrame(cli("explain", *files, "--of", "0.9").rows).astype(float)
    assert list(written) == ["input_base", "'=sum", "base", "prediction"]
    expected = [float(row["q0.9"]) for row in cli("predict", *files, "--quantiles", "0.9").rows]
    assert written.iloc[:, :3].sum(axis=1).tolist() == pytest.approx(expected, rel=1e-5)
    assert written.prediction.tolist() == pytest.approx(expected, rel=1e-5)
    assert "ask for mean" in cli("explain", *files, "--of", "mode").error
    assert cli("explain", files[0], "-", stdin=b"base,=sum\n").rows == []


def test_recalibrate_writes_another_model_and_spares_the_first(cli, folder):
    old, new, later = folder / "m.p2", folder / "new.p2", folder / "later.csv"
    assert "overwrite the input" in cli("recalibrate", old, later, "--out", old).error
    said = cli("recalibrate", old, later, "--out", new, "--json").json
    assert (said["rows"], said["nll_after"] < 1 < said["nll_before"]) == (100, True)
    before, after = (float(cli("predict", m, later).rows[0]["mean"]) for m in (old, new))
    assert after - before == pytest.approx(2, abs=0.2)


def test_update_moves_a_file_on_in_place_and_only_once(cli, tmp_path):
    rows = pd.DataFrame({"week": np.arange(120) // 3, "shop": list("abc") * 40})
    rows["y"] = (
        np.tile([10, 20, 30], 40) + np.random.default_rng(0).normal(size=(40, 3)).cumsum(0).ravel()
    )
    model, flags = tmp_path / "m.p2", ["--time", "week", "--entity", "shop", "--learners", "linear"]
    past, recent = (part.to_csv(index=False).encode() for part in (rows[:90], rows[90:]))
    assert cli("fit", "-", "--target", "y", *flags, "--out", model, stdin=past).status == 0
    expected = PAC2Regressor.load(model).update(rows[90:], rows.y[90:])
    assert (expected.time, expected.entity) == ("week", "shop")
    for new in (30, 0):
        assert cli("update", model, "-", "--out", model, "--json", stdin=recent).json["rows"] == new
        (row,) = cli("predict", model, "-", stdin=b"week,shop\n40,b\n").rows
        assert float(row["mean"]) == pytest.approx(expected.predict([[40, "b"]])[0], rel=1e-6)
