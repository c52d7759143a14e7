"""Work that is measured in a process of its own: ``python -m benchmarks.scale.jobs JOB ROWS``.

Each runs in the folder that holds the data, and prints JSON.
"""

import json
import sys
import time
from collections.abc import Iterator
from functools import partial

import numpy as np

import pacsquared as p2

COLUMNS = 50
_BLOCK = 100_000


def blocks(rows: int, seed: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A target with two modes, which depend on three of the columns."""
    rng = np.random.default_rng(seed)
    for start in range(0, rows, _BLOCK):
        x = rng.standard_normal((min(_BLOCK, rows - start), COLUMNS), np.float32)
        noise = rng.choice([-1, 1], len(x)) + 0.3 * rng.standard_normal(len(x))
        yield x, np.float32(np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + noise)


def write_arrays(rows: int) -> dict:
    x = np.lib.format.open_memmap(f"x{rows}.npy", "w+", np.float32, (rows, COLUMNS))
    y = np.lib.format.open_memmap(f"y{rows}.npy", "w+", np.float32, (rows,))
    for start, block in zip(range(0, rows, _BLOCK), blocks(rows), strict=True):
        x[start : start + _BLOCK], y[start : start + _BLOCK] = block
    return {}


def epoch(rows: int, source: str) -> dict:
    """One epoch of ``fit`` with its defaults, after a step that compiles."""
    if source == "stream":
        data = p2.Stream(partial(blocks, rows), rows)
    else:
        mode = "r" if source == "mapped" else None
        data = tuple(np.load(f"{name}{rows}.npy", mmap_mode=mode) for name in "xy")
    model = p2.NetworkModel(p2.MLP(COLUMNS), p2.Normal())
    p2.fit(model, data, training=p2.Training(steps=1))
    start = time.perf_counter()
    p2.fit(model, data, training=p2.Training(epochs=1))
    return {"seconds": time.perf_counter() - start}


JOBS = {
    "arrays": write_arrays,
    **{source: partial(epoch, source=source) for source in ("memory", "mapped", "stream")},
}

if __name__ == "__main__":
    print(json.dumps(JOBS[sys.argv[1]](int(sys.argv[2]))))
