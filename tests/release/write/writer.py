"""The tables, and the ways to write and record a file, that all formats share."""

import json
import os
import pickle
import warnings
from contextlib import suppress
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pandas as pd

import pacsquared as p2
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

from .. import recorded
from ..recorded import FILES

CLASS_TARGETS = ("grade", "passed", "kind", "stars")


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


def write_tables(folder, release, train, new):
    assert p2.__version__ == release
    warnings.simplefilter("ignore", p2.DataWarning)
    (FILES / folder).mkdir(exist_ok=True)
    train.to_csv(FILES / folder / "train.csv", index=False)
    new.to_csv(FILES / folder / "new.csv", index=False)


def record(name, values):
    def listed(value):
        return value.tolist()

    lines = (f" {json.dumps(k)}: {json.dumps(v, default=listed)}" for k, v in values.items())
    (FILES / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def kind_for(target):
    return PAC2Classifier if target in CLASS_TARGETS else PAC2Regressor


def record_model(name, columns, target, commands=True, **more):
    """Record what the file of this name does once it is loaded."""
    kind, rows = kind_for(target), recorded.table(name)
    estimator = kind.load(FILES / f"{name}.p2")
    check_every_column_counts(estimator, rows, columns)
    values = {"estimator": kind.__name__, "columns": columns, "target": target}
    values["attributes"] = recorded.attributes(estimator)
    values["predictions"] = recorded.predictions(estimator, rows, columns, target)
    if commands and hasattr(estimator, "feature_names_in_"):
        values["printed"] = recorded.printed(name)
    record(name, values | more)


def check_every_column_counts(estimator, rows, columns):
    """A blend that fell back on its featureless member would pin nothing."""
    predict = getattr(estimator, "predict_proba", estimator.predict)
    before = predict(recorded.features(estimator, rows, columns))
    for column in columns:
        moved = rows.assign(**{column: np.roll(rows[column], 1)})
        after = predict(recorded.features(estimator, moved, columns))
        assert np.abs(after - before).max() > 0.01, column


def fitted(name, columns, target, arguments, folds=False, **given):
    """``given`` names the column for each of ``fit``'s further arguments."""
    train = recorded.table(name, "train")
    x, y = train[columns], train[target]
    if name.endswith("unnamed"):
        x, y = x.to_numpy(), y.to_numpy()
    estimator = kind_for(target)(**arguments)
    if folds:
        return estimator.fit(x, y, **{key: train[column] for key, column in given.items()})
    return estimator.fit(x[:120], y[:120], X_val=x[120:], y_val=y[120:])  # Far fewer members.


def write_pickles(name, value):
    # Under protocol 5, NumPy writes arrays in ways that vary with its version.
    (FILES / f"{name}.pickle").write_bytes(pickle.dumps(value, protocol=4))
    joblib.dump(value, FILES / f"{name}.joblib", protocol=4)


def write_estimator(name, estimator, columns, target, pickled=False, **more):
    estimator.save(FILES / f"{name}.p2")
    if pickled:
        write_pickles(name, estimator)
        more["pickled"] = recorded.attributes(estimator)
    record_model(name, columns, target, **more)


def write_command(name, columns, target, flags, roles=()):
    """Fit on the command line. Such a file lacks what an estimator adds."""
    drop = ",".join(c for c in recorded.table(name) if c not in (*columns, target, *roles))
    data, out = recorded.beside(name, "train"), FILES / f"{name}.p2"
    recorded.output("fit", data, "--target", target, "--drop", drop, "--out", out, *flags)
    record_model(name, columns, target)


def write_certificates(folder):
    cases = ("regressor", "classifier")
    record(f"{folder}/certificates", {c: recorded.certified(f"{folder}/{c}") for c in cases})


def write_checkpoint(name, in_folder=False):
    """Stop the fit once the second of its four checks is saved."""
    path, case, replace, saves = FILES / f"{name}.checkpoint", Path(name).name, os.replace, []

    def replace_then_interrupt(*arguments, **options):
        replace(*arguments, **options)
        saves.append(arguments)
        if len(saves) == 2:
            raise KeyboardInterrupt

    if in_folder:
        path.mkdir()
    with mock.patch("os.replace", replace_then_interrupt), suppress(KeyboardInterrupt):
        recorded.engine_fit(case, path)
    assert len(saves) == 2
    record(name, recorded.engine_results(case, recorded.engine_fit(case)))
