"""How often the default table diagnosis raises an alarm, on data whose truth is known.

python -m benchmarks.diagnosis [--sets 40] [--first-seed 1000] [--rows 1000] [--kinds ...]
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import pacsquared as p2
from benchmarks.ledger import RESULTS, Ledger, markdown

ROWS = 1000
FEATURES = 5


class Kind(NamedTuple):
    likelihood: str
    wrong: bool
    draw: Callable[[np.ndarray, np.random.Generator], np.ndarray]


def plane(x, rng):
    """A linear function of unit variance, in a random direction."""
    direction = rng.normal(size=x.shape[1])
    return x @ direction / np.linalg.norm(direction)


def curve(x, rng):
    return plane(x, rng) + np.sin(2 * x[:, 0])


def friedman(x, rng):
    """Friedman's first function, whose noise is only 4% of its variance."""
    a, b, c, d, e = (x / np.sqrt(12) + 0.5).T
    signal = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return signal + rng.normal(size=len(x))


def heteroscedastic(x, rng):
    return rng.normal(curve(x, rng), np.exp(0.6 * plane(x, rng)))


def two_modes(x, rng):
    return rng.normal(curve(x, rng) + rng.choice([-1.5, 1.5], len(x)), 0.5)


def rate(x, rng):
    return np.exp(1.5 + 0.4 * curve(x, rng))


def over_dispersed(x, rng):
    return rng.poisson(rate(x, rng) * rng.gamma(3, 1 / 3, len(x)))


KINDS = {
    "linear": Kind("normal", False, lambda x, rng: rng.normal(plane(x, rng))),
    "nonlinear": Kind("normal", False, friedman),
    "heteroscedastic": Kind("normal", False, heteroscedastic),
    "Poisson": Kind("poisson", False, lambda x, rng: rng.poisson(rate(x, rng))),
    "two modes": Kind("normal", True, two_modes),
    "heavy tails": Kind("normal", True, lambda x, rng: curve(x, rng) + rng.standard_t(3, len(x))),
    "over-dispersion": Kind("poisson", True, over_dispersed),
}


def data_set(name, seed, rows=ROWS):
    """Uniform features of unit variance, and a target named y."""
    rng = np.random.default_rng([seed, list(KINDS).index(name)])
    x = rng.uniform(-np.sqrt(3), np.sqrt(3), (rows, FEATURES))
    return {f"x{i}": column for i, column in enumerate(x.T)} | {"y": KINDS[name].draw(x, rng)}


def run(ledger, names, seeds, rows):
    for seed in seeds:
        for name in names:
            if ledger.rows(kind=name, seed=seed):
                continue
            started = time.process_time()
            found = p2.diagnose(data_set(name, seed, rows), "y", likelihood=KINDS[name].likelihood)
            ledger.add(
                kind=name,
                seed=seed,
                misspecified=found.misspecified,
                gain=found.gain,
                standard_error=found.standard_error,
                coverage_first=found.first_order.coverage_90,
                coverage_second=found.second_order.coverage_90,
                symptom=found.symptom,
                cpu_seconds=time.process_time() - started,
            )


def summary(ledger, names, seeds):
    header = ["Data", "Model", "Alarms", "Median gain", "Median standard error", "CPU seconds"]
    lines = []
    for name in names:
        rows = [row for row in ledger.rows(kind=name) if row["seed"] in seeds]
        gain, error, seconds = (
            statistics.median(row[key] for row in rows)
            for key in ("gain", "standard_error", "cpu_seconds")
        )
        alarms = f"{sum(row['misspecified'] for row in rows)} of {len(rows)}"
        verdict = "wrong" if KINDS[name].wrong else "right"
        lines.append([name, verdict, alarms, f"{gain:.3f}", f"{error:.3f}", f"{seconds:.1f}"])
    return markdown(header, lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=40, help="data sets of each kind")
    parser.add_argument("--first-seed", type=int, default=1000, help="develop on seeds below 1000")
    parser.add_argument("--rows", type=int, default=ROWS)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.sets)
    ledger = Ledger(RESULTS / f"diagnosis-{arguments.rows}.jsonl")
    run(ledger, arguments.kinds, seeds, arguments.rows)
    print(summary(ledger, arguments.kinds, seeds))


if __name__ == "__main__":
    main()
