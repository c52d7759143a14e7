"""What users of tables wait for: fitting and predicting, beside boosted quantile models.

    python -m benchmarks.serving DATA

Every contender runs in a new process, in turn, on 2,400 rows of kin8nm's 8 columns. The machine
must be idle.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.ledger import RESULTS, Ledger, markdown
from benchmarks.tables.data import scoringbench

CORES = len(os.sched_getaffinity(0))
ROWS, FEW_ROWS = 20_000, 1000
THREE, MANY = [0.05, 0.5, 0.95], np.arange(1, 100) / 100
Answers = dict[str, Callable[[pd.DataFrame], Any]]


def ours(x: pd.DataFrame, y: np.ndarray, **options: Any) -> Answers:
    from pacsquared.sklearn import PAC2Regressor

    return _answers(PAC2Regressor(**options).fit(x, y))


def _answers(model: Any) -> Answers:
    def interval(x: pd.DataFrame) -> Any:
        d = model.predict_distribution(x)
        return d.mean(), d.interval(0.9)

    def quantiles(levels: Any) -> Any:
        return lambda x: model.predict_distribution(x).quantile(levels)

    return {"interval": interval, "many": quantiles(MANY), "model": model}


def lightgbm(x: pd.DataFrame, y: np.ndarray) -> Answers:
    from lightgbm import LGBMRegressor

    options = {"objective": "quantile", "verbose": -1, "n_jobs": CORES}
    models = [LGBMRegressor(alpha=level, **options).fit(x, y) for level in THREE]
    return {"interval": lambda x: [model.predict(x) for model in models]}


def catboost(x: pd.DataFrame, y: np.ndarray) -> Answers:
    from catboost import CatBoostRegressor

    loss = "MultiQuantile:alpha=" + ",".join(f"{level:.6f}" for level in THREE)
    model = CatBoostRegressor(
        loss_function=loss, thread_count=CORES, verbose=False, allow_writing_files=False
    )
    model.fit(x, y)
    return {"interval": model.predict}


def ngboost(x: pd.DataFrame, y: np.ndarray) -> Answers:
    from ngboost import NGBRegressor

    model = NGBRegressor(verbose=False).fit(x, y)
    return {"interval": lambda x: model.pred_dist(x).dist.interval(0.9)}


CONTENDERS = {
    "ours": ours,
    "lightgbm": lightgbm,
    "catboost": catboost,
    "ngboost": ngboost,
}


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(repeats))


def serve(answers: Answers, x: pd.DataFrame) -> dict[str, float]:
    many, one, interval = x.sample(ROWS, replace=True, random_state=0), x[:1], answers["interval"]
    interval(many[:FEW_ROWS])
    found = {
        "rows_a_second": ROWS / seconds(lambda: interval(many), 3),
        "one_row_ms": 1e3 * seconds(lambda: interval(one), 101),
    }
    if "many" in answers:
        found["many_a_second"] = FEW_ROWS / seconds(lambda: answers["many"](many[:FEW_ROWS]), 3)
    return found


def contend(name: str, data: Path) -> dict[str, dict[str, float]]:
    """A first fit includes its imports."""
    x, y, x_test, _ = scoringbench("kin8nm", data).split(2)
    start, answers = time.perf_counter(), CONTENDERS[name](x, y)
    found = {name: {"first_fit": time.perf_counter() - start} | serve(answers, x_test)}
    if "model" in answers:
        found[name]["cold_predict"] = _from_cold(answers["model"], x_test)
    if name == "ours":
        start, small = time.perf_counter(), answers["model"].distill(x)
        found["distilled"] = {"first_fit": time.perf_counter() - start} | serve(
            _answers(small), x_test
        )
        found["distilled"]["cold_predict"] = _from_cold(small, x_test)
    return found


def _from_cold(model: Any, x: pd.DataFrame) -> float:
    """The `predict` command on 100 rows, over importing NumPy and pandas."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(f"{folder}/m.p2")
        x[:100].to_csv(f"{folder}/x.csv", index=False)

        def run(*line: str) -> float:
            return seconds(
                lambda: subprocess.run([sys.executable, *line], check=True, capture_output=True)
            )

        predict = ("-m", "pacsquared", "predict", f"{folder}/m.p2", f"{folder}/x.csv")
        return statistics.median(
            run(*predict) / run("-c", "import numpy, pandas") for _ in range(3)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds scoringbench/")
    parser.add_argument("--results", type=Path, default=RESULTS / "serving.jsonl")
    parser.add_argument("--contender", help=argparse.SUPPRESS)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.contender:
        print(json.dumps(contend(args.contender, args.data)))
        return
    ledger = Ledger(args.results)
    for name in (name for name in CONTENDERS if not ledger.rows(method=name)):
        line = [sys.executable, "-m", "benchmarks.serving", args.data, "--contender", name]
        out = subprocess.run(line, stdout=subprocess.PIPE, check=True)
        for method, found in json.loads(out.stdout.splitlines()[-1]).items():
            ledger.add(method=method, **found)
    keys = {
        "first_fit": "First fit, s",
        "rows_a_second": "Mean and interval, rows/s",
        "many_a_second": "99 quantiles, rows/s",
        "one_row_ms": "One row, ms",
        "cold_predict": "`predict` over importing pandas",
    }

    def cell(value: float | None) -> str:
        return "" if value is None else f"{float(f'{value:.3g}'):,g}"

    print(
        markdown(
            ["", *keys.values()],
            ([row["method"], *(cell(row.get(k)) for k in keys)] for row in ledger.rows()),
        )
    )


if __name__ == "__main__":
    main()
