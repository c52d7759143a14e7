"""Run what the results file lacks, then print the tables."""

import argparse
import time
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from benchmarks.ledger import RESULTS, Ledger
from benchmarks.tables.data import SUITES
from benchmarks.tables.methods import METHODS
from benchmarks.tables.report import report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds scoringbench/, uci/ and more-tables/")
    parser.add_argument("--suites", nargs="*", choices=SUITES, default=list(SUITES))
    parser.add_argument("--tables", nargs="+", help="only these")
    parser.add_argument("--methods", nargs="+", help="only these")
    parser.add_argument("--splits", nargs="+", type=int, help="only these, counted from 0")
    parser.add_argument("--name", default="ours", help="for the installed pacsquared's runs")
    parser.add_argument("--results", type=Path, default=RESULTS / "tables.jsonl")
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    ledger = Ledger(args.results)
    for suite in args.suites:
        load, names = SUITES[suite]
        for name in _chosen(names, args.tables):
            table = load(name, args.data)
            for split in _chosen(range(len(table.splits)), args.splits):
                for method in _chosen(METHODS[suite], args.methods):
                    label = args.name if method == "ours" else method
                    run = {"suite": suite, "table": name, "method": label, "split": split}
                    if ledger.rows(**run):
                        continue
                    x, y, x_test, y_test = table.split(split)
                    start = time.process_time()
                    score = METHODS[suite][method](x, y, split)
                    seconds = time.process_time() - start
                    ledger.add(**run, **score(x_test, y_test), cpu_seconds=seconds)
    print(report(ledger, args.data))


def _chosen(known: Iterable[Any], asked: Collection[Any] | None) -> list[Any]:
    return [each for each in known if asked is None or each in asked]


if __name__ == "__main__":
    main()
