"""Run the paper's experiments that the results file lacks, then print its tables."""

import argparse
import itertools
import sys
import time
from pathlib import Path

from benchmarks.ledger import RESULTS, Ledger
from benchmarks.paper import tasks
from benchmarks.paper.columns import COLUMNS
from benchmarks.paper.report import report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fashion", type=Path, help="the folder of Fashion-MNIST's IDX files")
    parser.add_argument("--cifar", type=Path, help="the folder cifar-10-batches-bin")
    parser.add_argument(
        "--tasks",
        nargs="*",
        choices=[*tasks.TOYS, *tasks.IMAGES],
        help="by default the toys, and the images whose folder is given; none only prints",
    )
    parser.add_argument("--columns", nargs="+", choices=list(COLUMNS), default=list(COLUMNS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--length", type=float, default=1.0, help="share of the paper's steps")
    parser.add_argument("--toy-batch", type=int, help="rows a step, instead of the paper's all")
    parser.add_argument("--results", type=Path, default=RESULTS / "paper.jsonl")
    args = parser.parse_args()
    folders = {name: getattr(args, name.split("-")[0]) for name in tasks.IMAGES}
    available = [*tasks.TOYS, *(name for name in tasks.IMAGES if folders[name])]
    names = available if args.tasks is None else args.tasks
    if lacking := [name for name in names if name not in available]:
        parser.error(f"{lacking[0]} needs --{lacking[0].split('-')[0]} FOLDER")

    def setting(name: str) -> dict[str, object]:
        """What a run is recorded with, so that a shortened one never stands for a full one."""
        batch = args.toy_batch if name in tasks.TOYS else None
        return {"task": name, "length": float(f"{args.length:.6g}"), "toy_batch": batch}

    ledger = Ledger(args.results)
    for name, column, seed in itertools.product(names, args.columns, args.seeds):
        run = {**setting(name), "column": column, "seed": seed}
        if not COLUMNS[column].applies(name) or ledger.rows(**run):
            continue
        if name in tasks.TOYS:
            task = tasks.toy(name, seed, args.length, args.toy_batch)
        else:
            task = tasks.image_task(name, folders[name], args.length)
        start = time.process_time()
        nll = COLUMNS[column].score(task, seed)
        ledger.add(**run, nll=nll, cpu_seconds=time.process_time() - start)
        print(f"{name} {column} seed {seed}: {nll:.6g}", file=sys.stderr)
    every = (*tasks.TOYS, *tasks.IMAGES)
    print(report([run for name in every for run in ledger.rows(**setting(name))]))


if __name__ == "__main__":
    main()
