"""Guarantees within groups, from the command line."""

import numpy as np

from benchmarks.conformal import people


def test_naming_the_target_covers_each_class_within_each_group(cli, tmp_path):
    rng, model = np.random.default_rng(0), tmp_path / "m.p2"
    old, new = (people(rng, rows).assign(label=lambda x: x["label"] > 0) for rows in (3000, 2000))
    flags = "--target label --drop amount,band --learners trees --conformal-by label,region"
    fitted = cli("fit", "-", "--out", model, *flags.split(), stdin=old.to_csv(index=False).encode())
    assert "for each class in each group of 'region'" in fitted.out
    rows = cli("predict", model, "-", "--level", 0.9, stdin=new.to_csv(index=False).encode()).rows
    held = [str(y) in row["set_90"] for y, row in zip(new["label"], rows, strict=True)]
    assert new.assign(held=held).groupby(["label", "region"])["held"].mean().min() > 0.78
