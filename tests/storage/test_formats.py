"""Model files of every format go on predicting what they did when they were written.

The pair of files for a format N and a TARGET was made by:

    pacsquared fit examples/penguins-train.csv --target TARGET --out formats/N-TARGET.p2 \
        --objective pac2t --hidden 8 --members 2 --steps 60 --conformal
    head examples/penguins.csv | pacsquared predict formats/N-TARGET.p2 - --out formats/N-TARGET.csv

From format 2 the fit has `--learners network,trees,gaussian-process` in place of the objective.
"""

from pathlib import Path

import pandas as pd
import pytest

from pacsquared._storage import FORMAT_VERSION
from pacsquared.cli import run

FORMATS = Path(__file__).parent / "formats"
PENGUINS = Path(__file__).parents[2] / "examples/penguins.csv"


@pytest.mark.parametrize("target", ["body_mass_g", "species"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_model_predicts_as_it_did(version, target, tmp_path):
    model, out = FORMATS / f"{version}-{target}.p2", tmp_path / "out.csv"
    assert run(["predict", str(model), str(PENGUINS), "--out", str(out)]) == 0
    expected = pd.read_csv(model.with_suffix(".csv"))
    assert len(expected) == 9
    pd.testing.assert_frame_equal(pd.read_csv(out, nrows=9)[expected.columns], expected, rtol=1e-4)
