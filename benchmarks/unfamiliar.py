"""Rows unlike the training rows, on real tables, and what an explanation costs."""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.ledger import RESULTS, Ledger, markdown
from benchmarks.tables.data import scoringbench
from pacsquared import DataWarning
from pacsquared.sklearn import PAC2Regressor

TUNED_ON = ("AIRFOIL", "concrete_compressive_strength", "diamonds", "houses", "kin8nm")
TABLES = (*TUNED_ON, "218_house_8L", "Bike_Sharing_Demand", "CPS1988", "space_ga", "wine_quality")
CASES = ("blanked", "withheld")
TRAINING_ROWS = 1200
EXPLAINED, COMPARED_ROWS, LARGE_BACKGROUND = "cpu_act", 5, 128


def most_important(x: pd.DataFrame, y: np.ndarray) -> str:
    """By LightGBM's gain, so that the library does not choose its own test."""
    from lightgbm import LGBMRegressor

    numbers = x.select_dtypes("number")
    trees = LGBMRegressor(importance_type="gain", n_jobs=1, verbose=-1).fit(numbers.to_numpy(), y)
    return numbers.columns[trees.feature_importances_.argmax()]


def scores(model: PAC2Regressor, x: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
    predicted = model.predict_distribution(x)
    low, high = predicted.interval(0.9)
    coverage, crps = np.mean((low <= y) & (y <= high)), predicted.crps(y).mean()
    return {"rows": len(y), "coverage": float(coverage), "crps": float(crps)}


def unfamiliar(name: str, case: str, data: Path) -> dict[str, Any]:
    x, y, test_x, test_y = scoringbench(name, data).split(0)
    some = np.random.default_rng(0).permutation(len(y))[:TRAINING_ROWS]
    x, y = x.iloc[some], y[some]
    column = most_important(x, y)
    if case == "blanked":
        model = PAC2Regressor().fit(x, y)
        whole = {f"whole_{key}": value for key, value in scores(model, test_x, test_y).items()}
        return {"column": column} | scores(model, test_x.assign(**{column: np.nan}), test_y) | whole
    limit = x[column].quantile(0.9)
    model = PAC2Regressor().fit(x[x[column] < limit], y[x[column] < limit])
    x, y = pd.concat([x, test_x]), np.r_[y, test_y]
    return {"column": column} | scores(model, x[x[column] >= limit], y[x[column] >= limit])


def explaining(data: Path) -> dict[str, float]:
    """Time 100 rows of 20 columns, and compare a few with the values from many training rows."""
    x, y, new, _ = scoringbench(EXPLAINED, data).split(0)
    x, new, start = x.iloc[:, :20], new.iloc[:100, :20], time.process_time()
    model = PAC2Regressor().fit(x, y)
    fitted = time.process_time()
    model.explain(new)
    found = {"share_of_fit": (time.process_time() - fitted) / (fitted - start)}
    few, background = new[:COMPARED_ROWS], x.sample(LARGE_BACKGROUND, random_state=0)
    for of in ("mean", "sd"):
        closer = model.explain(few, of, background=background).values
        gap = model.explain(few, of).values - closer
        found[f"{of}_error"] = float(np.linalg.norm(gap) / np.linalg.norm(closer))
    return found


def report(ledger: Ledger) -> str:
    def cells(run: dict[str, Any], whole: float) -> list[str]:
        return [f"{run['coverage']:.2f}", f"{run['crps'] / whole:.1f}"]

    header = [f"{case}: {figure}" for case in CASES for figure in ("coverage", "CRPS ratio")]
    lines = []
    for name in TABLES:
        blanked, withheld = (ledger.rows(table=name, case=case)[0] for case in CASES)
        whole = blanked["whole_crps"]
        lines.append([name, blanked["column"], *cells(blanked, whole), *cells(withheld, whole)])
    table = markdown(["table", "column", *header], lines)
    return "\n\n".join([table, *map(str, ledger.rows(case="explained"))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the folder scoringbench")
    parser.add_argument("--results", type=Path, default=RESULTS / "unfamiliar.jsonl")
    args = parser.parse_args()
    ledger = Ledger(args.results)
    warnings.simplefilter("ignore", DataWarning)
    for name in TABLES:
        for case in CASES:
            if not ledger.rows(**(run := {"table": name, "case": case})):
                ledger.add(**run, **unfamiliar(name, case, args.data))
    run = {"table": EXPLAINED, "case": "explained"}
    if not ledger.rows(**run):
        ledger.add(**run, **explaining(args.data))
    print(report(ledger))


if __name__ == "__main__":
    main()
