"""The times, and their ratios beside the targets."""

import statistics
from collections import defaultdict
from typing import Any

from benchmarks.ledger import markdown, mean_and_error
from benchmarks.speed.contenders import RATIOS, Ratio


def report(runs: list[dict[str, Any]]) -> str:
    times, losses = defaultdict(list), defaultdict(list)
    for run in runs:
        times[run["name"]].append(run["microseconds"])
        losses[run["name"]] += [] if run["nll"] is None else [run["nll"]]
    median = {name: statistics.median(values) for name, values in times.items()}
    steps = [
        [
            name,
            f"{median[name]:,.0f}",
            f"{min(t):,.0f} to {max(t):,.0f}",
            mean_and_error(losses[name], 3),
        ]
        for name, t in times.items()
    ]
    ratios = [
        _line(ratio, median[ratio.slower] / median[ratio.faster])
        for ratio in RATIOS
        if {ratio.slower, ratio.faster} <= median.keys()
    ]
    return "\n\n".join(
        [
            markdown(["Step", "Median, µs", "Range", "Test log loss"], steps),
            markdown(["Time of", "Over that of", "Ratio", "Target"], ratios),
        ]
    )


def _line(ratio: Ratio, value: float) -> list[str]:
    target = ""
    if ratio.least is not None:
        target = f"≥ {ratio.least:g}" + ("" if value >= ratio.least else ": missed")
    if ratio.most is not None:
        target = f"≤ {ratio.most:g}" + ("" if value <= ratio.most else ": missed")
    return [ratio.slower, ratio.faster, f"{value:.2f}", target]
