"""What ``write`` records of a release, and the tests observe again, by public names only.

A record's name, such as "format-2/regressor", is its files' path under ``files`` less the suffix.
"""

import csv
import functools
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pacsquared as p2
from pacsquared.cli import run

FILES = Path(__file__).parent / "files"

# Networks compute in float32, and the targets are of the order of 1 to 10.
FLOAT32 = {"rtol": 5e-5, "atol": 1e-5}

# Arguments, and parts of `selection_`, that were recorded and have since been withdrawn.
WITHDRAWN = {"posterior", "gain", "standard_error"}


def names(suffix):
    found = FILES.glob(f"*/*{suffix}")
    return sorted(path.relative_to(FILES).with_suffix("").as_posix() for path in found)


def beside(name, stem):
    """The path of a record's table: "train" or "new"."""
    return (FILES / name).with_name(f"{stem}.csv")


def table(name, stem="new"):
    rows = pd.read_csv(beside(name, stem))
    return rows.assign(**{c: pd.to_datetime(rows[c]) for c in ("day", "moment") if c in rows})


def expected(name):
    return json.loads((FILES / f"{name}.json").read_text(encoding="utf-8"))


def assert_holds(found, recorded, place="", tolerance=FLOAT32):
    """Every recorded key is found, with its value. Only floats may differ, by rounding."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            if key not in WITHDRAWN:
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


def described(predicted, y):
    """All that a distribution says of the outcomes ``y``."""
    found = {"log_prob": predicted.log_prob(y)}
    if isinstance(predicted, p2.ClassDistribution):
        return found | {
            "classes": predicted.classes,
            "probabilities": predicted.probabilities(),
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


def predictions(estimator, rows, columns, target):
    x, y = features(estimator, rows, columns), rows[target].to_numpy()
    methods = [name for name in ("predict", "predict_proba") if hasattr(estimator, name)]
    found = {name: getattr(estimator, name)(x) for name in methods}
    return found | described(estimator.predict_distribution(x), y)


# A column, its familiar cell (None leaves the column as it is), and its unfamiliar one.
UNFAMILIAR = {
    "beyond the range": ("a", 1.9, 15.0),
    "first gap": ("a", None, np.nan),
    "unseen level": ("colour", None, "unseen"),
}


def widths(estimator, rows, columns):
    """For each way to be unfamiliar, rows' sd or entropy without it and with it."""

    def width(column, cell):
        changed = rows if cell is None else rows.assign(**{column: cell})
        predicted = estimator.predict_distribution(features(estimator, changed, columns))
        if isinstance(predicted, p2.ClassDistribution):
            return stats.entropy(predicted.probabilities(), axis=1)
        return predicted.std()

    return {
        way: [width(column, cell) for cell in cells]
        for way, (column, *cells) in UNFAMILIAR.items()
        if column in columns
    }


def attributes(estimator):
    """An estimator's arguments, and what it holds of its fit."""
    fitted = ("n_features_in_", "feature_names_in_", "classes_")
    found = {name: getattr(estimator, name) for name in fitted if hasattr(estimator, name)}
    if hasattr(estimator, "selection_"):
        found["selection"] = estimator.selection_.to_json()
    return found | {"params": {k: plain(v) for k, v in estimator.get_params().items()}}


def plain(argument):
    """An object, such as a likelihood, is known by its class and its fields."""
    if isinstance(argument, list | tuple) and any(hasattr(x, "__dict__") for x in argument):
        return {str(i): plain(each) for i, each in enumerate(argument)}
    if not hasattr(argument, "__dict__"):
        return argument
    return {"class": type(argument).__name__} | {k: plain(v) for k, v in vars(argument).items()}


def printed(name):
    """What the commands say of the new rows."""
    inputs = FILES / f"{name}.p2", beside(name, "new")
    header, *rows = csv.reader(io.StringIO(output("predict", *inputs, "--level", 0.8)))
    scores = json.loads(output("evaluate", *inputs, "--json"))
    kept = "rows nll crps rmse skill accuracy brier rps coverage_90 calibration_error"
    return {
        "predict": {
            name: cells if name in ("predicted", "set_80") else list(map(float, cells))
            for name, *cells in zip(header, *rows, strict=True)
        },
        "evaluate": {key: scores[key] for key in kept.split() if key in scores},
    }


def certified(name, edges=None):
    """The default bins are free to change, so recorded ones are given."""
    bins = [] if edges is None else [f"--bins={','.join(map(repr, edges))}"]
    found = json.loads(
        output("certify", FILES / f"{name}.p2", beside(name, "new"), "--json", *bins)
    )
    return {k: v for k, v in found.items() if k not in ("loss", "predictor", "assumptions")}


# A checkpoint knows its data by their bytes, so these are exact on any machine. It knows a
# function by its name, so these two keep theirs.
_X = (np.arange(96).reshape(48, 2) * 37 % 64 / 16 - 2).astype(np.float32)
_Y = _X[:, 0] + (np.arange(48) * 11 % 8 / 4 - 1).astype(np.float32)


def init(key):
    return {"slope": jax.random.normal(key, (2,)), "level": jax.numpy.zeros(())}


def log_likelihood(params, batch):
    return -0.5 * (batch["y"] - batch["x"] @ params["slope"] - params["level"]) ** 2


def engine_problem(case):
    """A model, its training rows and its held-out rows."""
    return _problem(own=case.startswith("own-model"))


@functools.cache  # Each new model would be compiled afresh.
def _problem(own):
    if own:
        model = p2.Model(init, log_likelihood, p2.Prior(2.0))
        return model, {"x": _X[:40], "y": _Y[:40]}, {"x": _X[40:], "y": _Y[40:]}
    model = p2.NetworkModel(p2.MLP(2, hidden=(4,)), p2.Normal())
    return model, (_X[:40], _Y[:40]), (_X[40:], _Y[40:])


def engine_fit(case, checkpoint=None, **changes):
    """Fit a network's particles, or a Gaussian over a user's model."""
    model, data, held_out = engine_problem(case)
    settings = {"steps": 40, "batch_size": 16, "checks": 4, "checkpoint": checkpoint}
    if case.startswith("own-model"):
        settings |= {"weight_decay": 0.01, "clip_norm": 1.0}
        options = {"posterior": p2.MeanField(draws=2), "objective": p2.Mixture(), "key": 7}
        options["weights"] = np.arange(40) % 3
    else:
        options = {"posterior": p2.Ensemble(2), "validation": held_out}
    if case.endswith("crps"):
        options["objective"] = p2.CRPS()
    return p2.fit(model, data, training=p2.Training(**settings), **options | changes)


def engine_results(case, fitted):
    history = ("step", "fit", "diversity", "penalty", "loss")
    return {
        "log_prob": fitted.log_prob(engine_problem(case)[2]),
        "penalty": fitted.penalty(),
        "history": {name: getattr(fitted.history, name) for name in history},
    }


def checkpointed_table_fit(name, folder):
    from pacsquared.sklearn import PAC2Regressor

    rows = table(name, "train")
    x, y = rows[["a", "b"]], rows["real"]
    estimator = PAC2Regressor(hidden=(4,), members=2, steps=40, checkpoint=folder)
    return estimator.fit(x[:60], y[:60], X_val=x[60:80], y_val=y[60:80])


def bayesian_problem(name):
    """The integration, a model of the training rows, and the arguments that hold the new ones."""
    from . import users

    case, train, new = Path(name).name, table(name, "train"), table(name)
    if case.startswith("numpyro"):
        from pacsquared import numpyro

        model, y = (users.line, "real") if case == "numpyro" else (users.overdispersed, "count")
        return numpyro, model, (new["a"].to_numpy(), new[y].to_numpy())
    from pacsquared import pymc

    if case == "bambi":
        return pymc, users.by_formula(train), (new,)
    data = {"x": new["a"], "y": new["real"], "code": new["flag"].astype(int)}
    return pymc, users.by_group(train), ({k: v.to_numpy() for k, v in data.items()},)


def bayesian_results(predictor, arguments):
    scores, members = predictor.score(*arguments), predictor.members(*arguments)
    return {
        "nll": scores.nll,
        "member_log_probs": scores.member_log_probs,
        "members": {k: v for k, v in members.items() if k in ("slope", "noise", "Intercept")},
        "objective": plain(predictor.objective),
        "converged": predictor.converged,
    }
