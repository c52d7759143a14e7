"""The files of release 0.1.0 (commit 90f6e93)."""

import pandas as pd

from . import writer

SMALL = {"objective": "pac2t", "hidden": (4,), "members": 2, "steps": 120, "learning_rate": 0.03}
PLAIN, MIXED = ["a", "b"], ["a", "gappy", "flag", "colour", "day", "shop"]

# Name: features, target, and arguments beyond SMALL.
ESTIMATORS = {
    "normal-auto": (PLAIN, "real", {"objective": "auto"}),
    "student-t-mean-field": (["a"], "real", {"likelihood": "student-t", "posterior": "mean-field"}),
    "lognormal-low-rank": (["a"], "size", {"likelihood": "lognormal", "posterior": "low-rank"}),
    "gamma-full-rank": (["a"], "size", {"likelihood": "gamma", "posterior": "full-rank"}),
    "poisson-point-exposure": (
        ["a", "hours"],
        "count",
        {"likelihood": "poisson", "posterior": "point", "exposure": "hours"},
    ),
    "negative-binomial": (["a"], "count", {"likelihood": "negative-binomial", "objective": "pac2"}),
    "zero-inflated-poisson": (
        ["a"],
        "sparse",
        {"likelihood": "zero-inflated-poisson", "objective": "pacm"},
    ),
    "zero-inflated-negative-binomial": (
        ["a", "hours"],
        "sparse",
        {"likelihood": "zero-inflated-negative-binomial", "exposure": "hours", "conformal": True},
    ),
    "linear-collinear": (["a", "b", "twin"], "real", {"hidden": (), "objective": "first-order"}),
    "two-layers-unnamed": (PLAIN, "real", {"hidden": (4, 3), "random_state": 3}),
    "several-targets-conformal": (PLAIN, ["real", "size"], {"conformal": True}),
    "regressor": (MIXED, "sales", {"conformal": True, "categorical": ("colour",)}),
    "classifier": (PLAIN, "grade", {"conformal": True}),
    "two-classes": (["a"], "passed", {}),
}

# Name: features, target, and flags.
COMMANDS = {
    "command-by-time": (["a", "day"], "sales", ["--time", "day"]),
    "command-text-labels": (["a", "colour"], "kind", []),
}


def new_rows():
    new = writer.synthetic(8, seed=1)
    new["shop"] = ["s0", "s9", "s8", "s29", "s5", "s17", "unseen", None]
    new.loc[0, "gappy"] = new.loc[1, "b"] = new.loc[2, "colour"] = new.loc[3, "day"] = None
    new.loc[4, ["gappy", "colour"]] = 40.0, "unseen"
    new.loc[5, "day"] = pd.Timestamp("2025-06-01")
    return new


def main():
    writer.write_tables("format-1", "0.1.0", writer.synthetic(150, seed=0), new_rows())
    for case in ("network", "own-model"):
        writer.write_checkpoint(f"format-1/{case}")
    for case, (columns, target, arguments) in ESTIMATORS.items():
        name, folds = f"format-1/{case}", case in ("normal-auto", "classifier")
        estimator = writer.fitted(name, columns, target, SMALL | arguments, folds)
        pickled = case in ("regressor", "classifier")
        writer.write_estimator(name, estimator, columns, target, pickled)
    small = ["--objective=pac2t", "--hidden=4", "--members=2", "--steps=120"]
    for case, (columns, target, flags) in COMMANDS.items():
        flags = [*small, "--learning-rate=0.03", *flags]
        writer.write_command(f"format-1/{case}", columns, target, flags)
    writer.write_certificates("format-1")


if __name__ == "__main__":
    main()
