"""Importing is quick and changes nothing. Each test needs a new interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
HEAVY = ("jax", "pandas", "scipy", "sklearn", "torch", "matplotlib")


def python(script):
    result = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        check=False,
        env=os.environ | {"JAX_COMPILATION_CACHE_DIR": ""},
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def loaded_by(script):
    return python(f"{script}\nimport sys; print(*sys.modules)").splitlines()[-1].split()


def test_the_package_loads_no_heavy_library():
    assert set(loaded_by("import pacsquared, pacsquared._storage")).isdisjoint(HEAVY)


def test_help_loads_no_heavy_library():
    script = """
from pacsquared.cli import run
from pacsquared.cli.app import COMMANDS
for line in [["--help"], ["--version"], *([name, "--help"] for name in COMMANDS)]:
    assert run(line) == 0
"""
    assert set(loaded_by(script)).isdisjoint([*HEAVY, "numpy"])


@pytest.mark.parametrize(
    "module", ["pacsquared.objectives", "pacsquared._reading.files", "pacsquared.sklearn"]
)
def test_modules_that_need_no_jax_load_none(module):
    assert "jax" not in loaded_by(f"import {module}")


def test_loading_and_predicting_need_no_jax(tmp_path):
    files = ROOT / "tests/release/files/format-2"
    model, rows = files / "default-blend.p2", files / "new.csv"
    script = f"""
import pickle, pandas
from pacsquared.cli import run
from pacsquared.sklearn import PAC2Regressor
assert run(["predict", "{model}", "{rows}", "--out", "{tmp_path}/out.csv"]) == 0
assert run(["evaluate", "{model}", "{rows}", "--report", "{tmp_path}/page.html"]) == 0
regressor = pickle.loads(pickle.dumps(PAC2Regressor.load("{model}")))
regressor.predict_distribution(pandas.read_csv("{rows}")).interval(0.9)
"""
    assert {"jax", "optax"}.isdisjoint(loaded_by(script))


def test_importing_changes_no_setting():
    # Other libraries add filters and handlers of their own, so they are imported first. The pymc
    # and torch modules are left to their own tests, since those libraries are slow to load.
    python("""
import importlib, logging, os, pkgutil, warnings
import cyclopts, jax, jax.scipy.special, matplotlib.figure, narwhals, numpy, optax, pandas
import numpyro.infer, scipy.optimize, scipy.stats, sklearn.metrics

def settings():
    loggers = [logging.getLogger(name) for name in ("", "jax", "pacsquared")]
    return {
        "jax": dict(jax.config.values),
        "warnings": (list(warnings.filters), warnings.showwarning),
        "logging": [(logger.level, list(logger.handlers)) for logger in loggers],
        "numpy": numpy.geterr(),
        "environment": dict(os.environ),
    }

before = settings()
import pacsquared
for module in pkgutil.walk_packages(pacsquared.__path__, "pacsquared."):
    if module.name.split(".")[1] not in ("pymc", "torch"):
        importlib.import_module(module.name)
changed = [name for name, value in settings().items() if value != before[name]]
assert not changed, changed
""")


def test_jax_is_loaded_before_a_fit_starts_its_threads():
    """SciPy looks into any ``jax`` that it finds loaded, and fails on one that is half loaded."""
    script = """
import sys
import numpy as np
from pacsquared._tables.learners.executor import Executor
from pacsquared.sklearn import PAC2Regressor
Executor.run = lambda self, tasks: sys.exit(print("jax" in sys.modules))
x = np.random.default_rng(0).normal(size=(40, 3))
PAC2Regressor(learners=["network", "linear"], likelihood="normal").fit(x[:, 1:], x[:, 0])
"""
    assert python(script).strip() == "True"
