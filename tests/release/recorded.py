"""What ``write.py`` records of the release, and the tests observe again, by public names only."""

import csv
import io
import json
import tomllib
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

import pacsquared as p2
from pacsquared.cli import run

SURFACE = tomllib.loads((Path(__file__).parent / "surface.toml").read_text(encoding="utf-8"))
FILES = Path(__file__).parent / "files"
TRAIN, NEW = FILES / "train.csv", FILES / "new.csv"

# Networks compute in float32, and the targets are of the order of 1 to 10.
FLOAT32 = {"rtol": 5e-5, "atol": 1e-5}


def table(path):
    return pd.read_csv(path, parse_dates=["day"])


def expected(name):
    return json.loads((FILES / f"{name}.json").read_text(encoding="utf-8"))


def assert_holds(found, recorded, place="", tolerance=FLOAT32):
    """Every recorded key is found, with its value. Only floats may differ, by rounding."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert key in found, f"{place}/{key} is gone"
            assert_holds(found[key], value, f"{place}/{key}", tolerance)
        return
    found, recorded = np.asarray(found), np.asarray(recorded)
    assert found.shape == recorded.shape, place
    if recorded.dtype.kind == "f":
        assert_allclose(found, recorded, **tolerance, err_msg=place)
    else:
        assert_array_equal(found, recorded, err_msg=place)


def command(*arguments):
    """Run a command in this process, for its status, standard output and standard error."""
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = run(list(map(str, arguments)))
    out.flush()
    return status, out.buffer.getvalue().decode(), err.getvalue()


def output(*arguments):
    status, out, err = command(*arguments)
    assert status == 0, err
    return out


def features(estimator, rows, columns):
    return rows[columns] if hasattr(estimator, "feature_names_in_") else rows[columns].to_numpy()


def predictions(estimator, columns, target):
    """All that an estimator says of the new rows."""
    rows = table(NEW)
    x, y = features(estimator, rows, columns), rows[target].to_numpy()
    predicted = estimator.predict_distribution(x)
    found = {"predict": estimator.predict(x), "log_prob": predicted.log_prob(y)}
    if isinstance(predicted, p2.ClassDistribution):
        return found | {
            "classes": predicted.classes,
            "probabilities": predicted.probabilities(),
            "predict_proba": estimator.predict_proba(x),
            "sets_60": predicted.sets(0.6),
            "sets_90": predicted.sets(0.9),
        }
    return found | {
        "mean": predicted.mean(),
        "sd": predicted.std(),
        "variance_between": predicted.variance_between(),
        "quantiles": predicted.quantile([0.1, 0.5, 0.95]),
        "interval": predicted.interval(0.8),
        "cdf": predicted.cdf(y),
        "crps": predicted.crps(y),
    }


def attributes(estimator):
    """An estimator's arguments, and what it holds of its fit."""
    fitted = ("n_features_in_", "feature_names_in_", "classes_")
    return {
        "params": estimator.get_params(),
        "selection": estimator.selection_.to_json(),
        **{name: getattr(estimator, name) for name in fitted if hasattr(estimator, name)},
    }


def printed(path):
    """What the commands say of the new rows."""
    header, *rows = csv.reader(io.StringIO(output("predict", path, NEW, "--level", 0.8)))
    return {
        "predict": {
            name: cells if name in ("predicted", "set_80") else list(map(float, cells))
            for name, *cells in zip(header, *rows, strict=True)
        },
        "evaluate": json.loads(output("evaluate", path, NEW, "--json")),
    }


# A checkpoint knows its data by their bytes, so these are exact on any machine. It knows a
# function by its name, so these two keep theirs.
_X = (np.arange(96).reshape(48, 2) * 37 % 64 / 16 - 2).astype(np.float32)
_Y = _X[:, 0] + (np.arange(48) * 11 % 8 / 4 - 1).astype(np.float32)


def init(key):
    return {"slope": jax.random.normal(key, (2,)), "level": jax.numpy.zeros(())}


def log_likelihood(params, batch):
    return -0.5 * (batch["y"] - batch["x"] @ params["slope"] - params["level"]) ** 2


def engine_fit(name, checkpoint):
    """Fit a network's particles, or a Gaussian over a user's model. Return what came of it."""
    settings = {"steps": 40, "batch_size": 16, "checks": 4, "checkpoint": checkpoint}
    if name == "network":
        held_out = _X[40:], _Y[40:]
        fitted = p2.fit(
            p2.NetworkModel(p2.MLP(2, hidden=(4,)), p2.Normal()),
            (_X[:40], _Y[:40]),
            posterior=p2.Ensemble(2),
            training=p2.Training(**settings),
            validation=held_out,
        )
    else:
        held_out = {"x": _X[40:], "y": _Y[40:]}
        fitted = p2.fit(
            p2.Model(init, log_likelihood, p2.Prior(2.0)),
            {"x": _X[:40], "y": _Y[:40]},
            posterior=p2.MeanField(draws=2),
            objective=p2.Mixture(),
            training=p2.Training(**settings, weight_decay=0.01, clip_norm=1.0),
            weights=np.arange(40) % 3,
            key=7,
        )
    history = ("step", "fit", "diversity", "penalty", "loss")
    return {
        "log_prob": fitted.log_prob(held_out),
        "penalty": fitted.penalty(),
        "history": {name: getattr(fitted.history, name) for name in history},
    }
