"""Run the cases that have no result yet, and print the table.

python -m benchmarks.bayesian [CASE ...]
"""

import argparse
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.bayesian.models import CASES
from benchmarks.bayesian.runs import FOLDS, run
from benchmarks.ledger import RESULTS, Ledger, markdown


def report(cases):
    """``cases`` has each case's folds. They part its rows, so their errors are independent."""

    def mean(rows, key):
        return np.mean([row[key] for row in rows])

    def error(rows, key):
        return np.linalg.norm([row[f"{key}_error"] for row in rows]) / len(rows)

    def gain(rows, fit):
        return mean(rows, "nuts_nll") - mean(rows, f"{fit}_nll")

    def ratio(rows, fit, score, power=1.0):
        if f"nuts_{score}" not in rows[0]:
            return ""
        own, nuts = (mean(rows, f"{name}_{score}") for name in (fit, "nuts"))
        doubt = f" ± {power * error(rows, f'auto_{score}') / nuts:.3f}" if fit == "auto" else ""
        return f"{(own / nuts) ** power:.3f}{doubt}"

    def cells(name, rows):
        yield from (name, f"{gain(rows, 'first_order'):+.3f}")
        yield f"{gain(rows, 'auto'):+.3f} ± {error(rows, 'auto_nll'):.3f}"
        yield from (ratio(rows, "auto", "crps"), ratio(rows, "auto", "mse", 0.5))
        yield f"{rows[0]['auto_cpu'] / rows[0]['nuts_cpu']:.1f}"
        yield f"{gain(rows, 'mixture'):+.3f}"
        yield from (ratio(rows, "mixture", "crps"), ratio(rows, "mixture", "mse", 0.5))

    header = "Case", "First order: gain", "Default: gain", "CRPS", "RMSE", "CPU"
    header += "`Mixture()`: gain", "CRPS", "RMSE"
    print(markdown(header, (cells(*each) for each in cases.items())))
    print("\nR-hat of NUTS:", {n: max(row["r_hat"] for row in x) for n, x in cases.items()})
    for fit in ("first_order", "auto", "mixture"):
        print(f"Summed gain of {fit}: {sum(gain(rows, fit) for rows in cases.values()):.2f}")
    for fit in ("nuts", "auto"):
        print(f"CPU seconds of {fit}: {sum(rows[0][f'{fit}_cpu'] for rows in cases.values()):.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--results", type=Path, default=RESULTS / "bayesian.jsonl")
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")
    ledger = Ledger(options.results)
    versions = {name: version(name) for name in ("jax", "numpyro", "pymc", "bambi")}
    for fold in range(FOLDS):
        for name in options.cases or CASES:
            if not ledger.rows(case=name, fold=fold):
                print(name, fold, flush=True)
                ledger.add(case=name, fold=fold, **run(name, fold), versions=versions)
    report({name: rows for name in CASES if (rows := ledger.rows(case=name))})


if __name__ == "__main__":
    main()
