"""Where a compiled step's time goes, from JAX's profiler."""

import gzip
import json
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import jax
import numpy as np

from benchmarks.ledger import markdown
from benchmarks.speed.workload import Contender

# By XLA's names for CPU kernels; the first match counts. YNNPACK runs both products and sums.
_KINDS = {"Products and sums": r"^(dot|ynn)", "Gathering rows": "gather", "Elementwise": ""}
_CONTROL_FLOW = ("while", "call", "cond", "end:")


def profile(contenders: dict[str, Contender], steps: int) -> str:
    """A table of shares, as the profiler itself slows a step. PyTorch's contenders are left out."""
    lines = []
    for name, train in contenders.items():
        if "torch" in name.lower():
            continue
        kernels, kinds = _kernels(train, steps), Counter()
        for kernel, time in kernels.items():
            kinds[next(kind for kind in _KINDS if re.search(_KINDS[kind], kernel))] += time
        shares = (f"{kinds[kind] / kinds.total():.0%}" for kind in _KINDS)
        lines.append([name, len(kernels), *shares])
    return markdown(["Step", "Kernels", *_KINDS], lines)


def _kernels(train: Contender, steps: int) -> dict[str, float]:
    """The median time of each kernel that runs at every step."""
    train(0)
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, create_perfetto_trace=True):
            train(1)
        with gzip.open(next(Path(folder).rglob("perfetto_trace.json.gz"))) as file:
            events = json.load(file)["traceEvents"]
    times = defaultdict(list)
    for event in events:
        if "hlo_op" in event.get("args", {}) and not event["name"].startswith(_CONTROL_FLOW):
            times[event["name"]].append(event["dur"])
    return {name: float(np.median(each)) for name, each in times.items() if len(each) >= steps}
