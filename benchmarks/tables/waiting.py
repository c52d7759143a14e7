"""How long a first fit takes by the clock, imports and compilation included.

Run it once for each table, on an idle machine: every run must be a new process.
"""

import argparse
import time
from pathlib import Path

from benchmarks.tables import data, methods


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=[*data.UCI, *data.MESSY])
    parser.add_argument("--uci", type=Path, help="the UCI_Datasets folder")
    parser.add_argument("--methods", nargs="+", choices=methods.REGRESSORS, default=["ours"])
    args = parser.parse_args()
    x, y, _, _ = data.load(args.table, args.uci).split(0)
    for method in args.methods:
        start = time.perf_counter()
        methods.REGRESSORS[method](x, y, 0)
        print(f"{args.table}, {len(y):,} rows, {method}: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
