"""Measure the cases that the results file lacks, each in a new process, and print them all.

It needs Linux, an idle machine, and 3 GB in the temporary folder.
"""

import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.ledger import RESULTS, Ledger, markdown

_ROOT = Path(__file__).parents[2]
_PYTHON = shlex.quote(sys.executable)
_JOB, _P2 = f"{_PYTHON} -m benchmarks.scale.jobs", f"{_PYTHON} -m pacsquared"
_SIZES = (100_000, 1_000_000, 10_000_000)


class Case(NamedTuple):
    """A shell command, and those that must have run before it."""

    name: str
    rows: int | None
    command: str
    needs: tuple[str, ...] = ()
    repeats: int = 1


def cases() -> list[Case]:
    def fit(rows: int) -> str:
        return f"{_P2} fit {rows}.csv --target y --out {rows}.p2"

    def predict(rows: int) -> str:
        table = f"{_SIZES[0]}.csv"
        copies = f"for _ in $(seq {rows // _SIZES[0]}); do tail -n +2 {table}; done"
        return f"{{ head -n 1 {table}; {copies}; }} | {_P2} predict 1000.p2 - --out out.csv"

    small, million = f"{_JOB} table 1000", _SIZES[1]
    sources = {"memory": "in memory", "mapped": "memory-mapped", "stream": "from a stream"}
    return [
        *(
            Case(f"an epoch, {title}", n, f"{_JOB} {source} {n}", (f"{_JOB} arrays {n}",))
            for source, title in sources.items()
            for n in _SIZES
        ),
        Case(
            "PAC2Regressor", million, f"{_JOB} estimator {million}", (f"{_JOB} arrays {million}",)
        ),
        Case("fit", million, fit(million), (f"{_JOB} table {million}",)),
        *(
            Case("predict", n, predict(n), (small, fit(1000), f"{_JOB} table {_SIZES[0]}"))
            for n in _SIZES
        ),
        Case("fit, no cache", 1000, f"JAX_COMPILATION_CACHE_DIR= {fit(1000)}", (small,), 3),
        Case("fit, cached", 1000, fit(1000), (small, fit(1000)), 3),
        Case("--help", None, f"{_P2} --help", repeats=9),
        Case("fit --help", None, f"{_P2} fit --help", repeats=9),
    ]


def measure(command: str, folder: str) -> dict[str, float]:
    """Return the seconds and peak resident memory, or what a job itself reports."""
    environment = os.environ | {"XDG_CACHE_HOME": folder, "PYTHONPATH": str(_ROOT)}
    start = time.perf_counter()
    with subprocess.Popen(
        command, shell=True, cwd=folder, env=environment, stdout=subprocess.PIPE
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    found = {"seconds": time.perf_counter() - start, "gigabytes": usage.ru_maxrss * 1024 / 1e9}
    return found | (json.loads(output) if command.startswith(_JOB) else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern that cases' names must contain")
    parser.add_argument("--results", type=Path, default=RESULTS / "scale.jsonl")
    args = parser.parse_args()
    ledger, done = Ledger(args.results), set()
    with tempfile.TemporaryDirectory() as folder:
        for case in cases():
            if ledger.rows(name=case.name, rows=case.rows) or not re.search(args.only, case.name):
                continue
            for command in (need for need in case.needs if need not in done):
                measure(command, folder)
                done.add(command)
            runs = [measure(case.command, folder) for _ in range(case.repeats)]
            medians = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
            ledger.add(name=case.name, rows=case.rows, **medians)
    lines = [
        [
            case.name,
            f"{case.rows:,}" if case.rows else "",
            f"{run['seconds']:,.{2 if run['seconds'] < 10 else 0}f}",
            f"{run['gigabytes']:.2f}",
        ]
        for case in cases()
        for run in ledger.rows(name=case.name, rows=case.rows)
    ]
    print(markdown(["Case", "Rows", "Seconds", "Peak memory, GB"], lines))


if __name__ == "__main__":
    main()
