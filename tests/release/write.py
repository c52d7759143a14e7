"""Write ``files/`` with release 0.1.0. The tests do not run this.

The files stand for those that users hold, so never write them again with later code. From the
folder ``tests``, with the release (commit 90f6e93) checked out in RELEASE:

    PYTHONPATH=RELEASE/src python -m release.write
"""

import json
import os
import pickle
from contextlib import suppress
from unittest import mock

import joblib
import numpy as np
import pandas as pd

import pacsquared as p2
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

from . import recorded
from .recorded import FILES, NEW, TRAIN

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
CLASS_TARGETS = ("grade", "passed", "kind")
PICKLED = ("regressor", "classifier")

# Name: features, target, and flags. These files lack what an estimator adds.
COMMANDS = {
    "command-by-time": (["a", "day"], "sales", ["--time", "day"]),
    "command-text-labels": (["a", "colour"], "kind", []),
}


def synthetic(rows, seed):
    rng = np.random.default_rng(seed)
    a, b, gappy, noise = rng.normal(size=(4, rows))
    shop, days = rng.permutation(rows) % 30, rng.integers(0, 700, rows)
    colour, flag, hours = rng.integers(0, 3, rows), rng.random(rows) < 0.5, rng.uniform(1, 4, rows)
    count = rng.poisson(hours * np.exp(0.7 * a) * rng.gamma(8, 1 / 8, rows))
    level = np.digitize(a + 0.5 * b + 0.4 * noise, [-0.5, 0.5])
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "twin": a + 0.02 * rng.normal(size=rows),
            "gappy": np.where(rng.random(rows) < 0.2, np.nan, gappy),
            "flag": flag,
            "colour": np.array(["red", "green", "blå"])[colour],
            "day": pd.Timestamp("2022-01-01") + pd.to_timedelta(days, "D"),
            "shop": [f"s{i}" for i in shop],
            "hours": hours,
            "real": 5 + 2 * a - b + 0.5 * noise,
            "size": np.exp(0.6 * a + 0.3 * rng.normal(size=rows)),
            "count": count,
            "sparse": count * (rng.random(rows) < 0.7),
            "sales": 2 * a + gappy + flag + colour + shop % 3 + np.sin(days / 58) + 0.3 * noise,
            # Neither their order as text nor their frequency is their order as numbers.
            "grade": np.array([10, -1, 2])[level],
            "passed": level > 0,
            "kind": np.array(["small", "médium", "Large"])[level],
        }
    ).round(2)


def write_tables():
    train, new = synthetic(150, seed=0), synthetic(8, seed=1)
    new["shop"] = ["s0", "s9", "s8", "s29", "s5", "s17", "unseen", None]
    new.loc[0, "gappy"] = new.loc[1, "b"] = new.loc[2, "colour"] = new.loc[3, "day"] = None
    new.loc[4, ["gappy", "colour"]] = 40.0, "unseen"
    new.loc[5, "day"] = pd.Timestamp("2025-06-01")
    train.to_csv(TRAIN, index=False)
    new.to_csv(NEW, index=False)


def record(name, values):
    def plain(value):
        return value.tolist()

    lines = (f" {json.dumps(k)}: {json.dumps(v, default=plain)}" for k, v in values.items())
    (FILES / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def record_model(name, kind, columns, target, **more):
    path = FILES / f"{name}.p2"
    estimator = kind.load(path)
    check_every_column_counts(estimator, columns)
    values = {"estimator": kind.__name__, "columns": columns, "target": target}
    values["attributes"] = recorded.attributes(estimator)
    values["predictions"] = recorded.predictions(estimator, columns, target)
    if hasattr(estimator, "feature_names_in_"):
        values["printed"] = recorded.printed(path)
    record(name, values | more)


def check_every_column_counts(estimator, columns):
    """A blend that fell back on its featureless member would pin nothing."""
    rows, predict = recorded.table(NEW), getattr(estimator, "predict_proba", estimator.predict)
    before = predict(recorded.features(estimator, rows, columns))
    for column in columns:
        moved = rows.assign(**{column: np.roll(rows[column], 1)})
        after = predict(recorded.features(estimator, moved, columns))
        assert np.abs(after - before).max() > 0.01, column


def kind_for(target):
    return PAC2Classifier if target in CLASS_TARGETS else PAC2Regressor


def write_estimator(name, columns, target, arguments):
    train = recorded.table(TRAIN)
    x, y = train[columns], train[target]
    if name.endswith("unnamed"):
        x, y = x.to_numpy(), y.to_numpy()
    estimator = kind_for(target)(**SMALL | arguments)
    if name in ("normal-auto", "classifier"):
        estimator.fit(x, y)
    else:  # One fold, for a third of the members.
        estimator.fit(x[:120], y[:120], X_val=x[120:], y_val=y[120:])
    estimator.save(FILES / f"{name}.p2")
    more = {}
    if name in PICKLED:
        # Under protocol 5, NumPy writes arrays in ways that vary with its version.
        (FILES / f"{name}.pickle").write_bytes(pickle.dumps(estimator, protocol=4))
        joblib.dump(estimator, FILES / f"{name}.joblib", protocol=4)
        more["pickled"] = recorded.attributes(estimator)
    record_model(name, type(estimator), columns, target, **more)


def write_command(name, columns, target, flags):
    drop = ",".join(c for c in recorded.table(TRAIN) if c not in (*columns, target))
    small = ["--objective=pac2t", "--hidden=4", "--members=2", "--steps=120"]
    small += ["--learning-rate=0.03"]
    out = FILES / f"{name}.p2"
    recorded.output("fit", TRAIN, "--target", target, "--drop", drop, "--out", out, *small, *flags)
    record_model(name, kind_for(target), columns, target)


def write_certificates():
    def certified(name):
        found = json.loads(recorded.output("certify", FILES / f"{name}.p2", NEW, "--json"))
        return {k: v for k, v in found.items() if k not in ("loss", "predictor", "assumptions")}

    record("certificates", {name: certified(name) for name in PICKLED})


def write_checkpoint(name):
    """Stop the fit once the second of its four checks is saved."""
    path, replace, saves = FILES / f"{name}.checkpoint", os.replace, []

    def replace_then_interrupt(*arguments, **options):
        replace(*arguments, **options)
        saves.append(arguments)
        if len(saves) == 2:
            raise KeyboardInterrupt

    path.unlink(missing_ok=True)
    with mock.patch("os.replace", replace_then_interrupt), suppress(KeyboardInterrupt):
        recorded.engine_fit(name, path)
    assert len(saves) == 2
    record(name, recorded.engine_fit(name, None))


def main():
    assert p2.__version__ == "0.1.0"
    FILES.mkdir(exist_ok=True)
    write_tables()
    for name in ("network", "own-model"):
        write_checkpoint(name)
    for name, case in ESTIMATORS.items():
        write_estimator(name, *case)
    for name, case in COMMANDS.items():
        write_command(name, *case)
    write_certificates()


if __name__ == "__main__":
    main()
