"""Time whole fits in turn, round after round, and print the median time of a step."""

import argparse
import re
import sys
import time
from pathlib import Path

from benchmarks.ledger import RESULTS, Ledger
from benchmarks.speed import workload
from benchmarks.speed.contenders import CONTENDERS
from benchmarks.speed.profile import profile
from benchmarks.speed.report import report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fashion", type=Path, help="Fashion-MNIST's folder; without it, print")
    parser.add_argument("--only", default="", help="a pattern that contenders' names must contain")
    parser.add_argument("--epochs", type=int, default=2, help="of each fit")
    parser.add_argument("--rounds", type=int, default=15, help="after one that compiles")
    parser.add_argument("--results", type=Path, default=RESULTS / "speed.jsonl")
    parser.add_argument("--profile", action="store_true", help="split JAX steps' time instead")
    args = parser.parse_args()
    if args.profile and not args.fashion:
        parser.error("--profile needs --fashion")
    ledger = Ledger(args.results)
    if args.fashion:
        work = workload.load(args.fashion, args.epochs)
        names = [name for name in CONTENDERS if re.search(args.only, name)]
        contenders = {name: CONTENDERS[name](work) for name in names}
        if args.profile:
            print(profile(contenders, work.steps))
            return
        runs = race(contenders, work.steps, args.rounds)
        # Times compare only within a run, so a run replaces the last instead of resuming it.
        ledger.path.unlink(missing_ok=True)
        for run in runs:
            ledger.add(**run)
    print(report(ledger.rows()))


def race(contenders: dict[str, workload.Contender], steps: int, rounds: int) -> list[dict]:
    """Taking turns spreads the machine's changes of pace over all contenders alike."""
    runs = []
    for seed in range(rounds + 1):
        for name, train in contenders.items():
            time.sleep(0.2)  # The last contender's threads spin for a while.
            start = time.perf_counter()
            score = train(seed)
            each = (time.perf_counter() - start) / steps * 1e6
            runs.append({"name": name, "seed": seed, "microseconds": each, "nll": score()})
        print(f"round {seed} of {rounds}", file=sys.stderr)
    return runs[len(contenders) :]


if __name__ == "__main__":
    main()
