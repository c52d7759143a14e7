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


class Case(NamedTuple):
    """A shell command, and those that must have run before it."""

    name: str
    rows: int
    command: str
    needs: tuple[str, ...] = ()


def cases() -> list[Case]:
    def case(name: str, job: str, rows: int) -> Case:
        return Case(name, rows, f"{_JOB} {job} {rows}", (f"{_JOB} arrays {rows}",))

    sources = {"memory": "in memory", "mapped": "memory-mapped", "stream": "from a stream"}
    return [case(f"an epoch, {title}", job, n) for job, title in sources.items() for n in _SIZES]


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
    args = parser.parse_args()
    ledger, done = Ledger(args.results), set()
    with tempfile.TemporaryDirectory() as folder:
        for case in cases():
            if ledger.rows(name=case.name, rows=case.rows) or not re.search(args.only, case.name):
                continue
            for command in (need for need in case.needs if need not in done):
                measure(command, folder)
                done.add(command)
            ledger.add(name=case.name, rows=case.rows, **measure(case.command, folder))

    lines = [
        [run["name"], f"{run['rows']:,}", f"{run['seconds']:.3g}", f"{run['gigabytes']:.2f}"]
        for run in ledger.rows()
    ]
    print(markdown(["Case", "Rows", "Seconds", "Peak memory, GB"], lines))


if __name__ == "__main__":
    main()
