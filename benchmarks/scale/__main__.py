"""Measure the cases that the results file lacks, each in a new process, and print them all.

It needs Linux, an idle machine, and 3 GB in the temporary folder.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.ledger import RESULTS, Ledger, markdown

_ROOT = Path(__file__).parents[2]
_PYTHON = shlex.quote(sys.executable)
_JOB = f"{_PYTHON} -m benchmarks.scale.jobs"
_SIZES = (100_000, 1_000_000, 10_000_000)
_TABLE_SIZES = (10_000, 100_000, 1_000_000)


class Case(NamedTuple):
    """A shell command, and those that must have run before it."""

    name: str
    rows: int
    command: str
    needs: tuple[str, ...] = ()


def cases(release: Path | None) -> list[Case]:
    def table(name: str, rows: int, prefix: str = "") -> Case:
        return Case(name, rows, f"{prefix}{_JOB} estimator {rows}", (f"{_JOB} arrays {rows}",))

    older = f"PYTHONPATH={shlex.quote(f'{release}:{_ROOT}')} "
    sources = {"memory": "in memory", "mapped": "memory-mapped", "stream": "from a stream"}
    return [
        *(
            Case(f"an epoch, {title}", n, f"{_JOB} {source} {n}", (f"{_JOB} arrays {n}",))
            for source, title in sources.items()
            for n in _SIZES
        ),
        *(table("a default table", n) for n in _TABLE_SIZES),
        *([table("a default table, 0.1", _TABLE_SIZES[-1], older)] if release else []),
    ]


def measure(command: str, folder: str) -> dict[str, float]:
    """Return the seconds and peak resident memory, or what a job itself reports."""
    environment = os.environ | {"XDG_CACHE_HOME": folder, "PYTHONPATH": f"{_ROOT}:{_ROOT / 'src'}"}
    start = time.perf_counter()
    with subprocess.Popen(
        command, shell=True, cwd=folder, env=environment, stdout=subprocess.PIPE
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    found = {"seconds": time.perf_counter() - start, "gigabytes": usage.ru_maxrss * 1024 / 1e9}
    return found | json.loads(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern that cases' names must contain")
    parser.add_argument("--results", type=Path, default=RESULTS / "scale.jsonl")
    parser.add_argument("--release", type=Path, help="the src folder of version 0.1")
    args = parser.parse_args()
    ledger, done = Ledger(args.results), set()
    with tempfile.TemporaryDirectory() as folder:
        for case in cases(args.release):
            if ledger.rows(name=case.name, rows=case.rows) or not re.search(args.only, case.name):
                continue
            for command in (need for need in case.needs if need not in done):
                measure(command, folder)
                done.add(command)
            ledger.add(name=case.name, rows=case.rows, **measure(case.command, folder))

    def seconds(value: float | None) -> str:
        return "" if value is None else f"{value:,.{2 if value < 10 else 0}f}"

    lines = [
        [
            run["name"],
            f"{run['rows']:,}",
            seconds(run["seconds"]),
            seconds(run.get("predict_seconds")),
            f"{run['gigabytes']:.2f}",
        ]
        for run in ledger.rows()
    ]
    print(markdown(["Case", "Rows", "Fit, s", "Predict, s", "Peak memory, GB"], lines))


if __name__ == "__main__":
    main()
