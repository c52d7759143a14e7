"""Run the cases that have no result yet, and print the tables.

python -m benchmarks.bayesian [CASE ...]
"""

import argparse
from importlib.metadata import version
from pathlib import Path

import jax

from benchmarks.bayesian.models import CASES
from benchmarks.bayesian.runs import run
from benchmarks.ledger import RESULTS, Ledger, markdown


def report(rows):
    def gain(row, label):
        return f"{row['nuts_nll'] - row[f'{label}_nll']:+.3f} ± {row[f'{label}_error']:.3f}"

    def both(row, score, style):
        return ", ".join(format(row[f"{label}_{score}"], style) for label in ("nuts", "chosen"))

    def scores(r):
        gains = gain(r, "first"), gain(r, "default"), gain(r, "chosen")
        return [f"{r['nuts_nll']:.3f}", *gains, r["chosen"] or "none"]

    def units(r):
        pairs = both(r, "crps", ".3g"), both(r, "coverage", ".2f"), both(r, "mean", ".3g")
        warned = any("its mean of" in warning for warning in r["warnings"])
        return [*pairs, f"{r['mean']:.3g}", "yes" if warned else ""]

    def times(r):
        return [f"{r[f'{name}_cpu'] / r['nuts_cpu']:.1f}" for name in ("fit", "compare")]

    tables = {
        ("Case", "NLL of NUTS", "First order", "`fit`", "Chosen", "Which"): scores,
        (
            "Case",
            "CRPS",
            "90% coverage",
            "Predicted mean",
            "Observed mean",
            "Bias warned of",
        ): units,
        ("Case", "`fit`", "`compare`"): times,
    }
    for header, cells in tables.items():
        print(markdown(header, ([row["case"], *cells(row)] for row in rows)), end="\n\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--results", type=Path, default=RESULTS / "bayesian.jsonl")
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")
    ledger = Ledger(options.results)
    versions = {name: version(name) for name in ("jax", "numpyro", "pymc", "bambi")}
    for name in options.cases or CASES:
        if not ledger.rows(case=name):
            print(name, flush=True)
            ledger.add(case=name, **run(CASES[name]), versions=versions)
            jax.clear_caches()
    report([row for name in CASES for row in ledger.rows(case=name)])


if __name__ == "__main__":
    main()
