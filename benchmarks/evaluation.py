"""How often `evaluate` finds a fault that is not there, and names one that is.

Outcomes are drawn from a fitted model's own predictions, so that it is right by construction.
Then those of one segment are drawn as if its rows had a larger `size`, which plants a bias.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.ledger import RESULTS, Ledger, markdown
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

TARGETS = (
    *("number", "heavy tail", "zero-heavy", "count"),
    *("censored", "rare class", "ordered", "in time"),
)
TRAINING_ROWS, SIZES = 1000, (200, 1000)
PLANTED, SHIFT = "region = 'east'", 1.0


def features(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "size": rng.normal(size=rows),
            "age": rng.integers(18, 80, rows),
            "region": rng.choice(["north", "south", "east", "west", "centre"], rows),
            "urban": rng.random(rows) < 0.4,
            "other": rng.exponential(size=rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, rows), "D"),
        }
    )


def truth(target: str, x: pd.DataFrame, rng: np.random.Generator) -> Any:
    signal, noise = (x["size"] + (x["age"] - 50) / 50).to_numpy(), rng.normal(size=len(x))
    match target:
        case "heavy tail":
            return np.exp(signal + 1.5 * noise)
        case "zero-heavy":
            return (signal + noise > 1.5) * rng.gamma(2, 500, len(x))
        case "count":
            return rng.poisson(np.exp(0.6 * signal))
        case "censored":
            return np.exp(2 + 0.7 * (signal + noise))
        case "rare class":
            return signal + noise > 2.3
        case "ordered":
            return np.digitize(signal + noise, [-1.5, 0, 1.5])
    return signal + noise


def observed(target: str, y: Any, rng: np.random.Generator) -> dict[str, Any]:
    """The arguments that give outcomes, after any censoring."""
    if target != "censored":
        return {"y": y}
    followed = rng.uniform(0, 30, len(y))
    return {"y": np.minimum(y, followed), "event": y <= followed}


def fitted(target: str, learners: str) -> Any:
    rng = np.random.default_rng(0)
    x = features(TRAINING_ROWS, rng)
    if target in ("rare class", "ordered"):
        model = PAC2Classifier(ordered=range(4) if target == "ordered" else None)
    else:
        model = PAC2Regressor(time="day" if target == "in time" else None)
    model.set_params(learners=learners)
    return model.fit(x, **observed(target, truth(target, x, rng), rng))


def count(model: Any, target: str, rows: int, planted: bool, trials: int) -> int:
    """In how many trials any fault is found; or if one is planted, it is the worst segment."""
    rng = np.random.default_rng([rows, planted])
    x = features(rows, rng)
    moved = x.assign(size=x["size"] + SHIFT * planted * (x["region"] == "east"))
    draws = model.predict_distribution(moved).sample(trials, rng, joint=False)
    results = (model.evaluate(x, **observed(target, y, rng)) for y in draws)
    if not planted:
        return sum(bool(found.faults) for found in results)
    worst = (each for found in results for each in found.segments[:1])
    return sum(each["segment"] == PLANTED and each["fault"] is not None for each in worst)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="*", choices=TARGETS, default=TARGETS)
    parser.add_argument("--trials", type=int, default=100, help="a quarter as many are planted")
    parser.add_argument("--learners", default="trees")
    parser.add_argument("--results", type=Path, default=RESULTS / "evaluation.jsonl")
    args = parser.parse_args()
    ledger, lines = Ledger(args.results), []
    for target in args.targets:
        model, line = None, [target]
        for planted in (False, True):
            for rows in SIZES:
                trials = args.trials // 4 if planted else args.trials
                case = {"target": target, "rows": rows, "planted": planted, "trials": trials}
                if not ledger.rows(**case, learners=args.learners):
                    model = model or fitted(target, args.learners)
                    found = count(model, target, rows, planted, trials)
                    ledger.add(**case, learners=args.learners, found=found)
                found = ledger.rows(**case, learners=args.learners)[0]["found"]
                line.append(f"{found} of {trials}")
        lines.append(line)
    headings = [f"{what}, {rows:,} rows" for what in ("False alarms", "Named") for rows in SIZES]
    print(markdown(["Target", *headings], lines))


if __name__ == "__main__":
    main()
