"""Run what the results file lacks, then print the tables."""

import argparse
import itertools
import time
import warnings
from pathlib import Path

from benchmarks.ledger import RESULTS, Ledger
from benchmarks.tables import data, methods
from benchmarks.tables.report import report

LARGE = 5000


def main() -> None:
    names = [*data.UCI, *data.MESSY, *data.CLASSES]
    known = list(methods.REGRESSORS | methods.CLASSIFIERS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uci", type=Path, help="the UCI_Datasets folder")
    parser.add_argument("--tables", nargs="*", choices=names, default=names)
    parser.add_argument("--methods", nargs="+", choices=known, default=known)
    parser.add_argument("--splits", type=int, default=20, help="the most splits of a table")
    parser.add_argument("--large-splits", type=int, default=3, help=f"the same, from {LARGE} rows")
    parser.add_argument("--results", type=Path, default=RESULTS / "tables.jsonl")
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    ledger = Ledger(args.results)
    for name in args.tables:
        table = data.load(name, args.uci)
        splits = table.test_rows[: args.large_splits if len(table.y) >= LARGE else args.splits]
        fits = methods.CLASSIFIERS if name in data.CLASSES else methods.REGRESSORS
        for split, method in itertools.product(range(len(splits)), args.methods):
            run = {"table": name, "method": method, "split": split}
            if method in fits and not ledger.rows(**run):
                x, y, x_test, y_test = table.split(split)
                start = time.process_time()
                score = fits[method](x, y, split)
                seconds = time.process_time() - start
                ledger.add(**run, **score(x_test, y_test), cpu_seconds=seconds)
    print(report(ledger))


if __name__ == "__main__":
    main()
