"""What users of tables wait for: fitting and predicting, beside boosted quantile models.

    python -m benchmarks.serving DATA

Each contender is fitted in a new process, on 2,400 rows. Then they predict in turn, in one. All
run on one core, and times are the processor's.
"""

import argparse
import os
import pickle
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.ledger import RESULTS, Ledger, markdown
from benchmarks.tables.data import scoringbench

TABLES, CONTENDERS = ("numeric", "mixed", "gamma"), ("ours", "distilled", "lightgbm", "catboost")
TRAINING_ROWS, ROWS, ROUNDS, CALLS = 2400, 20_000, 5, 50
THREE, MANY = [0.05, 0.5, 0.95], np.arange(1, 100) / 100
RATIOS = {
    "Default: rows a second, over LightGBM's": ("lightgbm batch", "ours batch"),
    "Default: one row's time, over LightGBM's": ("ours row", "lightgbm row"),
    "Default: one dict's time, over LightGBM's row": ("ours record", "lightgbm row"),
    "Default: 99 quantiles' time, over an interval's": ("ours quantiles", "ours batch"),
    "Default: `evaluate`'s time, over an interval's": ("ours evaluate", "ours batch"),
    "Default: `evaluate`'s time, over `predict`'s": ("ours evaluate", "ours mean"),
    "Default: first fit's time, over CatBoost's": ("ours fit", "catboost fit"),
    "Distilled: rows a second, over CatBoost's": ("catboost batch", "distilled batch"),
    "Distilled: one row's time, over CatBoost's": ("distilled row", "catboost row"),
    "Distilled: one dict's time, over CatBoost's row": ("distilled record", "catboost row"),
}


def orders(rows: int, seed: int, zeros: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """Made-up spending, from numbers, categories of 4, 12 and 60 levels, a flag and a date."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(0)
    x = pd.DataFrame({"age": rng.integers(18, 80, rows), "income": rng.lognormal(10, 0.5, rows)})
    x["visits"], x["member"] = rng.poisson(3, rows), rng.random(rows) < 0.3
    x["day"] = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 1000, rows), "D")
    signal = np.log(x["income"]) - 10 + 0.1 * x["visits"] * x["member"] - (x["age"] / 40 - 1) ** 2
    signal += 0.4 * (x["day"].dt.dayofweek > 4) + 0.3 * np.sin(x["day"].dt.dayofyear / 58)
    for name, levels in {"channel": 4, "region": 12, "store": 60}.items():
        codes = rng.integers(levels, size=rows)
        x[name] = pd.Categorical.from_codes(codes, [f"{name} {k}" for k in range(levels)])
        signal += effects.normal(0, 0.3, levels)[codes]
    spends = (signal + rng.logistic(size=rows) > 1.4) | (not zeros)
    return x, np.asarray(spends * rng.gamma(2, 30 * np.exp(signal)))


def table(name: str, data: Path) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame, np.ndarray]:
    if name != "numeric":
        return *orders(TRAINING_ROWS, 1, name == "mixed"), *orders(ROWS, 2, name == "mixed")
    x, y, x_new, y_new = scoringbench("kin8nm", data).split(2)
    again = np.random.default_rng(0).integers(len(x_new), size=ROWS)
    return x, y, x_new.iloc[again], y_new[again]


def for_trees(x: pd.DataFrame) -> pd.DataFrame:
    """They read no dates, so those are made numbers, outside their time."""
    if "day" not in x:
        return x
    day = x["day"].dt
    return x.assign(day=x["day"].astype("int64") / 1e14, weekday=day.dayofweek, of=day.dayofyear)


def lightgbm(x: Any, y: np.ndarray, threads: int = 1) -> Callable[[Any], Any]:
    from lightgbm import LGBMRegressor

    each = partial(LGBMRegressor, objective="quantile", verbose=-1, n_jobs=threads)
    return partial(_in_turn, [each(alpha=level).fit(x, y) for level in THREE])


def _in_turn(models: list[Any], x: Any) -> list[np.ndarray]:
    return [model.predict(x) for model in models]


def catboost(x: Any, y: np.ndarray, threads: int = 1) -> Callable[[Any], Any]:
    from catboost import CatBoostRegressor

    loss = "MultiQuantile:alpha=" + ",".join(f"{level:.6f}" for level in THREE)
    model = CatBoostRegressor(
        loss_function=loss, thread_count=threads, verbose=False, allow_writing_files=False
    )
    categories = list(x.select_dtypes("category")) if isinstance(x, pd.DataFrame) else None
    return partial(model.fit(x, y, categories).predict, thread_count=threads)


def fit(name: str, kind: str, x: pd.DataFrame, y: np.ndarray, folder: Path) -> Any:
    if name == "ours":
        from pacsquared.sklearn import PAC2Regressor

        return PAC2Regressor(likelihood="gamma" if kind == "gamma" else "auto").fit(x, y)
    if name == "distilled":
        return pickle.loads((folder / f"{kind} ours").read_bytes())[0].distill(x)
    return (lightgbm if name == "lightgbm" else catboost)(for_trees(x), y)


def jobs(name: str, model: Any, x: pd.DataFrame, y: np.ndarray) -> dict[str, Callable[[], Any]]:
    def answer(rows: Any) -> Any:
        d = model.predict_distribution(rows)
        return d.mean(), d.interval(0.9)

    if name in ("lightgbm", "catboost"):
        return {"batch": partial(model, x := for_trees(x)), "row": partial(model, x[:1])}
    found = {"batch": x, "row": x[:1], "record": x[:1].to_dict("records")[0]}
    found = {job: partial(answer, rows) for job, rows in found.items()}
    found["quantiles"] = lambda: model.predict_distribution(x).quantile(MANY)
    if name == "ours":
        found |= {"mean": partial(model.predict, x), "evaluate": partial(model.evaluate, x, y)}
    return found


def seconds(work: Callable[[], Any], calls: int = 1) -> float:
    start = time.process_time()
    for _ in range(calls):
        work()
    return (time.process_time() - start) / calls


def quantile_error(model: Any, x: pd.DataFrame) -> float:
    """The worst of 99 quantiles in each of 200 rows, in sds, against a bisection of the cdf."""
    d, worst = model.predict_distribution(x[:200]), 0.0
    for level, found in zip(MANY, d.quantile(MANY), strict=True):
        low, high = found - d.std(), found + d.std()
        for _ in range(30):
            below = d.cdf(middle := (low + high) / 2) < level
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        worst = max(worst, np.max(np.abs(found - high) / d.std()))
    return float(worst)


def cold_start(model: Any, x: pd.DataFrame, folder: Path) -> float:
    """The `predict` command on 100 rows, over importing NumPy and pandas."""
    model.save(folder / "m.p2")
    x[:100].to_csv(folder / "x.csv", index=False)

    def run(*line: Any) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, *line], check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    predict = ("-m", "pacsquared", "predict", folder / "m.p2", folder / "x.csv")
    return statistics.median(run(*predict) / run("-c", "import numpy, pandas") for _ in range(3))


def measure(kind: str, data: Path, folder: Path) -> dict[str, float]:
    (*_, x, y), found, work, models = table(kind, data), {}, {}, {}
    for name in CONTENDERS[: 1 if kind == "gamma" else None]:
        if not (path := folder / f"{kind} {name}").exists():
            line = ["-m", "benchmarks.serving", data, "--models", folder, "--fit", kind, name]
            subprocess.run([sys.executable, *line], check=True)
        models[name], found[f"{name} fit"] = pickle.loads(path.read_bytes())
        work |= {f"{name} {job}": run for job, run in jobs(name, models[name], x, y).items()}
    rounds = [
        {
            job: seconds(run, CALLS if job.endswith(("row", "record")) else 1)
            for job, run in work.items()
        }
        for _ in range(ROUNDS)
    ]
    found |= {job: statistics.median(each[job] for each in rounds) for job in work}
    ours = models["ours"]
    return found | {"error": quantile_error(ours, x), "cold": cold_start(ours, x, folder)}


def report(rows: list[dict[str, Any]]) -> str:
    def line(title: str, value: Callable[[dict[str, Any]], float], *needs: str) -> list[str]:
        cells = (value(row) if all(key in row for key in needs) else None for row in rows)
        return [title, *("" if x is None else f"{float(f'{x:.2g}'):,g}" for x in cells)]

    lines = [
        line("Default: rows a second", lambda row: ROWS / row["ours batch"]),
        line("Default: one dict, ms", lambda row: 1e3 * row["ours record"]),
        line("Default: first fit, s", lambda row: row["ours fit"]),
        *(line(title, lambda r, a=a, b=b: r[a] / r[b], a, b) for title, (a, b) in RATIOS.items()),
        line("The `predict` command from cold, over importing pandas", lambda row: row["cold"]),
        line("The worst quantile's error, in sds", lambda row: row["error"]),
    ]
    return markdown(["", *(row["table"].title() for row in rows)], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds scoringbench/")
    parser.add_argument("--results", type=Path, default=RESULTS / "serving.jsonl")
    parser.add_argument("--models", type=Path, help="a folder in which to keep the fitted models")
    parser.add_argument("--fit", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.fit:  # A first fit includes its imports, and compiling.
        (kind, name), (x, y, *_) = args.fit, table(args.fit[0], args.data)
        start, model = time.process_time(), fit(name, kind, x, y, args.models)
        spent = time.process_time() - start
        (args.models / f"{kind} {name}").write_bytes(pickle.dumps((model, spent)))
        return
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    ledger = Ledger(args.results)
    with tempfile.TemporaryDirectory() as folder:
        for kind in (kind for kind in TABLES if not ledger.rows(table=kind)):
            ledger.add(table=kind, **measure(kind, args.data, args.models or Path(folder)))
    print(report(ledger.rows()))


if __name__ == "__main__":
    main()
