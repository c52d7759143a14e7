"""The times, and their ratios."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.ledger import markdown, mean_and_error
from benchmarks.speed.contenders import RATIOS, Ratio


def report(runs: list[dict[str, Any]]) -> str:
    times, losses = defaultdict(list), defaultdict(list)
    for run in runs:
        times[run["name"]].append(run["microseconds"])
        losses[run["name"]] += [] if run["nll"] is None else [run["nll"]]
    steps = [
        [name, *_summary(values, ",.0f"), mean_and_error(losses[name], 3)]
        for name, values in times.items()
    ]
    ratios = [
        _line(ratio, np.divide(times[ratio.slower], times[ratio.faster]))
        for ratio in RATIOS
        if {ratio.slower, ratio.faster} <= times.keys()
    ]
    return "\n\n".join(
        [
            markdown(["Step", "Median, µs", "Quartiles", "Test log loss"], steps),
            markdown(["Time of", "Over that of", "Median ratio", "Quartiles"], ratios),
        ]
    )


def _summary(values: Sequence[float] | np.ndarray, style: str) -> list[str]:
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    return [f"{median:{style}}", f"{low:{style}} to {high:{style}}"]


def _line(ratio: Ratio, rounds: np.ndarray) -> list[str]:
    """Each round has its own ratio, so that a slow spell of the machine cancels."""
    return [ratio.slower, ratio.faster, *_summary(rounds, ".2f")]
