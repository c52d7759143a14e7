"""What does it cost to keep your own model, or to obey constraints?

    python -m benchmarks.kept base --data DATA
    python -m benchmarks.kept monotone --data DATA

DATA is as for ``benchmarks.tables``. Each split has at most 1,500 training and 3,000 test rows.
LightGBM is tuned on each training set, by a random search with early stopping in three folds.
"""

import argparse
import statistics
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, ParameterSampler, cross_val_predict

from benchmarks.ledger import RESULTS, Ledger, markdown
from pacsquared.sklearn import PAC2Regressor

# Each table's file, and the signs that its subject dictates, by the start of a column's name.
TABLES = {
    "abalone": ("scoringbench/abalone", {"Shell weight": 1}),
    "concrete": (
        "scoringbench/concrete_compressive_strength",
        {"Cement": 1, "Blast": 1, "Water": -1, "Age": 1},
    ),
    "diamonds": ("scoringbench/diamonds", {"carat": 1}),
    "fish toxicity": ("scoringbench/QsarFishToxicity", {"MLOGP": 1}),
    "houses": ("scoringbench/houses", {"medianIncome": 1}),
    "insurance": ("more-tables/insurance", {"age": 1, "bmi": 1, "children": 1}),
    "wages": ("scoringbench/CPS1988", {"education": 1}),
}
LOGGED = ("diamonds", "houses")  # The files hold the logarithms of these prices.
ROWS, TRIALS = 1500, 10
SPACE = {
    "num_leaves": [4, 8, 16, 32],
    "min_child_samples": [5, 10, 20, 40],
    "colsample_bytree": [0.6, 0.8, 1.0],
    "subsample": [0.7, 1.0],
    "reg_lambda": [0, 1, 10],
    "objective": ["l2", "tweedie"],
}
FIXED = {"learning_rate": 0.05, "subsample_freq": 1, "verbose": -1, "n_jobs": 1, "random_state": 0}
LEVELS = [0.001, 0.05, 0.5, 0.95, 0.999]

Split = tuple[pd.DataFrame, np.ndarray, pd.DataFrame, np.ndarray]


def split(name: str, seed: int, data: Path) -> Split:
    x = pd.read_csv(data / f"{TABLES[name][0]}.csv.gz").sample(frac=1, random_state=seed)
    y = x.pop(x.columns[-1]).to_numpy(float)
    x = x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category"))
    x.columns = [c.split("(")[0].strip() for c in x]
    y, n = np.exp(y) if name in LOGGED else y, min(ROWS, len(y) * 7 // 10)
    return x[:n], y[:n], x[n : n + 2 * ROWS], y[n : n + 2 * ROWS]


def tuned(x: pd.DataFrame, y: np.ndarray, **fixed: object) -> lightgbm.LGBMRegressor:
    found = []
    for trial in ParameterSampler(SPACE, TRIALS, random_state=0):
        trial |= FIXED | fixed
        stop = [lightgbm.early_stopping(30, verbose=False)]
        errors = lightgbm.cv(
            trial | {"metric": "l2"}, lightgbm.Dataset(x, y), 1000, KFold(3), callbacks=stop
        )["valid l2-mean"]
        found.append((errors[-1], trial | {"n_estimators": len(errors)}))
    return lightgbm.LGBMRegressor(**min(found, key=lambda each: each[0])[1])


def crps(centre: np.ndarray, scale: np.ndarray, errors: np.ndarray, y: np.ndarray) -> float:
    """Of the distributions ``centre + scale * errors``, exactly."""
    errors, n = np.sort(errors), len(errors)
    misses = np.abs(errors - ((y - centre) / scale)[:, None]).mean(axis=1)
    return float(np.mean(scale * (misses - errors @ (2 * np.arange(n) - n + 1) / n**2)))


def around_base(
    name: str, x: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, seen: np.ndarray
) -> dict[str, float]:
    """The peers use the out-of-fold errors of all training rows, as the library does."""
    base, folds = tuned(x, y), KFold(5)
    ours = PAC2Regressor(base=base, n_jobs=1).fit(x, y)
    d = ours.predict_distribution(new)
    held, mean = cross_val_predict(base, x, y, cv=folds), base.fit(x, y).predict(new)
    errors, least = y - held, 0.05 * y.mean()
    sizer = tuned(sized := x.assign(base=held), np.abs(errors), objective="tweedie")
    sizes = cross_val_predict(sizer, sized, np.abs(errors), cv=folds)
    size = sizer.fit(sized, np.abs(errors)).predict(new.assign(base=mean))
    low, high = d.interval(0.9)
    return {
        "ours": float(d.crps(seen).mean()),
        "absolute": crps(mean, np.ones(len(mean)), errors, seen),
        "ratio": crps(mean, np.maximum(mean, least), errors / np.maximum(held, least), seen),
        "normalised": crps(mean, size, errors / sizes, seen),
        "difference": float(np.abs(ours.predict(new) / mean - 1).max()),
        "same_mean": float(np.isclose(d.mean(), mean, rtol=1e-9, atol=0).mean()),
        "coverage": float(np.mean((low <= seen) & (seen <= high))),
    }


def reversals(
    model: PAC2Regressor, rows: pd.DataFrame, signs: dict[str, int], y: np.ndarray
) -> float:
    """The share of sweeps, to a range beyond either end, in which the mean or a quantile turns."""
    turned = []
    for column, sign in signs.items():
        low, high = rows[column].min(), rows[column].max()
        grid = np.r_[np.linspace(low, high, 100), np.linspace(2 * low - high, 2 * high - low, 20)]
        some = rows[:20]
        swept = some.iloc[np.arange(len(some)).repeat(len(grid))]
        d = model.predict_distribution(swept.assign(**{column: np.tile(np.sort(grid), len(some))}))
        curves = np.vstack([d.mean(), d.quantile(LEVELS)]).reshape(-1, len(some), len(grid))
        turned.append((sign * np.diff(curves) < -1e-5 * y.std()).any(axis=(0, 2)))
    return float(np.mean(turned))


def constrained(
    name: str, x: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, seen: np.ndarray
) -> dict[str, float]:
    signs = {c: sign for start, sign in TABLES[name][1].items() for c in x if c.startswith(start)}
    ours, free = (PAC2Regressor(monotonic_cst=c, n_jobs=1).fit(x, y) for c in (signs, None))
    peer = tuned(
        x,
        y,
        monotone_constraints=[signs.get(c, 0) for c in x],
        monotone_constraints_method="advanced",
    ).fit(x, y)
    return {
        "ours": float(ours.predict_distribution(new).crps(seen).mean()),
        "free": float(free.predict_distribution(new).crps(seen).mean()),
        "rmse": float(np.sqrt(np.mean((ours.predict(new) - seen) ** 2))),
        "lightgbm": float(np.sqrt(np.mean((peer.predict(new) - seen) ** 2))),
        "reversals": reversals(ours, new, signs, y),
        "free_reversals": reversals(free, new, signs, y),
    }


def report(ledger: Ledger, job: str) -> str:
    def ratio(rows: list[dict[str, float]], ours: str, *peers: str) -> float:
        """Against the peer that is best on this table."""
        return max(statistics.geometric_mean(r[ours] / r[peer] for r in rows) for peer in peers)

    conformal = ("absolute", "ratio", "normalised")
    columns = {
        "base": {
            "CRPS, over the best conformal one's": lambda rows: ratio(rows, "ours", *conformal),
            "90% intervals hold": lambda rows: np.mean([r["coverage"] for r in rows]),
            "Greatest relative change of predict": lambda rows: max(r["difference"] for r in rows),
            "Distributions with that mean": lambda rows: np.mean([r["same_mean"] for r in rows]),
        },
        "monotone": {
            "CRPS, over the free fit's": lambda rows: ratio(rows, "ours", "free"),
            "RMSE, over monotone LightGBM's": lambda rows: ratio(rows, "rmse", "lightgbm"),
            "Sweeps that turn": lambda rows: np.mean([r["reversals"] for r in rows]),
            "The same, of the free fit": lambda rows: np.mean([r["free_reversals"] for r in rows]),
        },
    }[job]
    found = {
        n: [f(rows) for f in columns.values()]
        for n in TABLES
        if (rows := ledger.rows(job=job, table=n))
    }
    ratios = np.array(list(found.values()))[:, : 1 if job == "base" else 2]
    found["Geometric mean"] = list(np.exp(np.log(ratios).mean(axis=0)))
    return markdown(
        ["Table", *columns], ([n, *(f"{x:.4g}" for x in own)] for n, own in found.items())
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["base", "monotone"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--splits", type=int, default=2)
    parser.add_argument("--results", type=Path, default=RESULTS / "kept.jsonl")
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    ledger, run = Ledger(args.results), around_base if args.job == "base" else constrained
    for seed in range(1, 1 + args.splits):
        for name in TABLES:
            if not ledger.rows(**(key := {"job": args.job, "table": name, "seed": seed})):
                ledger.add(**key, **run(name, *split(name, seed, args.data)))
    print(report(ledger, args.job))


if __name__ == "__main__":
    main()
