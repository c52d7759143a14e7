"""A default fit to a Parquet file larger than memory, against one to a million rows in memory.

    python -m benchmarks.out_of_core

Each fit is a process of its own, and `pacsquared fit` is killed if it passes the cap. It needs
Linux, and about 10 GB in the temporary folder.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.ledger import RESULTS, Ledger, markdown
from pacsquared.sklearn import PAC2Regressor

CAP, PART, TEST_ROWS = 2e9, 250_000, 100_000
CASES = [("streamed", 2_000_000), ("in memory", 1_000_000), ("streamed", 20_000_000)]
_IN_MEMORY = """
import sys, pandas
from pacsquared.sklearn import PAC2Regressor
x = pandas.read_parquet(sys.argv[1])
y = x.pop("y")
PAC2Regressor().fit(x, y).save(sys.argv[2])
"""


def draw(rows: int, seed: int) -> pd.DataFrame:
    """Eighteen numbers and two categories, with many small interactions, and skewed noise."""
    rng, fixed = np.random.default_rng([1, seed]), np.random.default_rng(0)
    x, shop, kind = (
        rng.normal(size=(rows, 18)),
        rng.integers(300, size=rows),
        rng.integers(4, size=rows),
    )
    turns = fixed.normal(size=(18, 30)) * (fixed.random((18, 30)) < 0.15)
    mean = np.sin(x @ turns + fixed.uniform(0, 6, 30)).sum(axis=1) / 3 + (x[:, 0] > 1) * (kind == 1)
    mean += 0.5 * fixed.normal(size=300)[shop] + x[:, 1] * fixed.normal(size=4)[kind]
    y = mean + np.exp(0.3 * x[:, 2]) * (rng.gamma(4, 0.4, rows) - 1.6)
    labels = {"shop": np.char.add("shop ", shop.astype(str)), "kind": np.array([*"abcd"])[kind]}
    return pd.DataFrame(x.astype(np.float32)).add_prefix("x").assign(**labels, y=y)


def write(path: Path, rows: int) -> None:
    with pq.ParquetWriter(path, pa.table(draw(1, 0)).schema) as file:
        for part in range(rows // PART):
            file.write_table(pa.table(draw(PART, 1 + part)))


def measure(arguments: list[str], cap: float) -> dict[str, float]:
    """Return a process's CPU time and peak resident memory."""
    process, peak = subprocess.Popen([sys.executable, *arguments]), 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        # The peak that wait4 reports would start from this process's own.
        status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
        if (peak := max(peak, 1024 * int(status.split()[0] if status else 0))) > cap:
            process.kill()
        time.sleep(0.1)
    if ended[1]:
        sys.exit(f"the fit failed, at {peak / 1e9:.2f} GB")
    return {"cpu_seconds": ended[2].ru_utime + ended[2].ru_stime, "gigabytes": peak / 1e9}


def main() -> None:
    ledger, test = Ledger(RESULTS / "out_of_core.jsonl"), draw(TEST_ROWS, 0)
    for way, rows in (case for case in CASES if not ledger.rows(way=case[0], rows=case[1])):
        with tempfile.TemporaryDirectory() as folder:
            write(data := Path(folder, "rows.parquet"), rows)
            model = f"{folder}/model.p2"
            if way == "streamed":
                command = ["-m", "pacsquared", "fit", str(data), "--target", "y", "--out", model]
                found = measure(command, CAP)
            else:
                found = measure(["-c", _IN_MEMORY, str(data), model], np.inf)
            crps = PAC2Regressor.load(model).predict_distribution(test).crps(test["y"])
        ledger.add(way=way, rows=rows, crps=crps.mean(), **found)
    lines = (
        [
            x["way"],
            f"{x['rows']:,}",
            f"{x['crps']:.4f}",
            f"{x['gigabytes']:.2f}",
            round(x["cpu_seconds"]),
        ]
        for x in ledger.rows()
    )
    print(markdown(["Fit", "Rows", "CRPS", "Peak memory, GB", "CPU seconds"], lines))


if __name__ == "__main__":
    main()
