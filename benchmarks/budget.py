"""CRPS against the seconds that a fit takes, beside boosted quantile models.

    python -m benchmarks.budget DATA --plot docs/figures/crps_seconds.png

Fold 2 of each ScoringBench table is fitted by every contender in turn, in one process. Ours is
timed once it has compiled. Each peer's three quantiles become a normal with an sd on each side.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from benchmarks.ledger import RESULTS, Ledger, markdown
from benchmarks.serving import catboost, lightgbm
from benchmarks.tables.data import SCORINGBENCH, scoringbench
from pacsquared._arrays import cores
from pacsquared.sklearn import PAC2Regressor

SPLIT, BUDGETS = 2, (1, 2, 4)
CURVES = SCORINGBENCH[::3]
SCORES = special.ndtri((np.arange(200) + 0.5) / 200)[:, None]
MATCHED = "ours, in CatBoost's time"
Crps = Callable[[pd.DataFrame, np.ndarray], float]


def ours(x: pd.DataFrame, y: np.ndarray, budget: float | None) -> Crps:
    model = PAC2Regressor(time_budget=budget).fit(x, y)
    return lambda x, y: model.predict_distribution(x).crps(y).mean()


def ngboost(x: np.ndarray, y: np.ndarray, threads: int) -> Callable[[np.ndarray], Any]:
    from ngboost import NGBRegressor

    model = NGBRegressor(verbose=False).fit(x, y)
    return lambda x: model.pred_dist(x).dist.interval(0.9)


def peer(fit: Callable[..., Any], x: pd.DataFrame, y: np.ndarray) -> Crps:
    """Levels are one-hot, and gaps at the median, so that every peer takes the table."""
    names = pd.get_dummies(x).columns

    def numbers(x: pd.DataFrame) -> np.ndarray:
        wide = pd.get_dummies(x).reindex(columns=names, fill_value=0).astype(float)
        return wide.fillna(wide.median()).to_numpy()

    predict = fit(numbers(x), y, cores())

    def crps(x: pd.DataFrame, y: np.ndarray) -> float:
        found = np.array(predict(numbers(x)))
        ends = np.sort(found.T if len(found) == len(y) else found, axis=0)
        middle = np.median(ends, axis=0)
        sds = np.where(SCORES < 0, middle - ends[0], ends[-1] - middle) / special.ndtri(0.95)
        errors = y - (middle + sds * SCORES)
        return 2 * float(np.mean(errors * (special.ndtr(SCORES) - (errors < 0))))

    return crps


def measure(name: str, data: Path, ledger: Ledger) -> None:
    x, y, x_test, y_test = scoringbench(name, data).split(SPLIT)

    def timed(method: str, fit: Callable[..., Crps]) -> dict[str, Any]:
        start, crps = time.perf_counter(), fit(x, y)
        seconds = time.perf_counter() - start
        return {"method": method, "seconds": seconds, "crps": float(crps(x_test, y_test))}

    PAC2Regressor(learners="network", steps=8).fit(x, y)  # It compiles.
    runs = [timed("CatBoost", partial(peer, catboost))]
    runs.append(timed(MATCHED, partial(ours, budget=runs[0]["seconds"])))
    runs.append(timed("LightGBM", partial(peer, lightgbm)))
    if name in CURVES:
        runs.append(timed("NGBoost", partial(peer, ngboost)))
        runs += [timed(f"ours, {each} s", partial(ours, budget=each)) for each in BUDGETS]
        runs.append(timed("ours, no budget", partial(ours, budget=None)))
    for run in runs:
        ledger.add(table=name, cores=cores(), **run)


def curve(runs: pd.DataFrame) -> pd.DataFrame:
    """Geometric means, over the tables on which every contender ran."""
    seconds, crps = (
        runs.pivot(index="table", columns="method", values=of).dropna()
        for of in ("seconds", "crps")
    )
    means = {"seconds": seconds, "crps": crps.div(crps.CatBoost, axis=0)}
    found = pd.DataFrame({of: np.exp(np.log(each).mean()) for of, each in means.items()})
    return found.sort_values("seconds")


def report(runs: pd.DataFrame) -> str:
    wide = runs.pivot(index="table", columns="method")
    crps, seconds = (wide[of][MATCHED] / wide[of].CatBoost for of in ("crps", "seconds"))
    lines = ([name, f"{r.seconds:.1f}", f"{r.crps:.3f}"] for name, r in curve(runs).iterrows())
    return (
        markdown(["Fit", "Seconds", "CRPS over CatBoost's"], lines)
        + f"\n\nGiven CatBoost's time, the CRPS is lower on {(crps < 1).sum()} of {len(crps)} "
        f"tables, and is {np.exp(np.log(crps).mean()):.2f} of CatBoost's. Those fits took a median "
        f"of {seconds.median():.2f} of that time, and at most {seconds.max():.2f}."
    )


def plot(points: pd.DataFrame, path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
    points = points.drop(MATCHED)
    own = points.index.str.startswith("ours")
    axes.plot(points.seconds[own], points.crps[own], "o-", label="pacsquared, by time_budget")
    axes.plot(points.seconds[~own], points.crps[~own], "s", color="0.35", label="peers")
    for name, point in points.iterrows():
        label, lift = name.removeprefix("ours, "), -12 if name.endswith("no budget") else 6
        axes.annotate(label, point, (0, lift), textcoords="offset points", ha="center", size=8)
    axes.set(xscale="log", xlabel="seconds that the fit took", ylabel="CRPS over CatBoost's")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.12)
    axes.legend(loc="lower left")
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds scoringbench/")
    parser.add_argument("--tables", nargs="*", default=SCORINGBENCH, help="only these")
    parser.add_argument("--results", type=Path, default=RESULTS / "budget.jsonl")
    parser.add_argument("--plot", type=Path, help="where to draw the figure")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    ledger = Ledger(args.results)
    for name in args.tables:
        if not ledger.rows(table=name):
            measure(name, args.data, ledger)
    runs = pd.DataFrame(ledger.rows())
    print(report(runs))
    if args.plot:
        plot(curve(runs), args.plot)


if __name__ == "__main__":
    main()
