"""python -m benchmarks.forecasts [--only NAME ...]

A name is a panel's, a method's or a simulation's. Finished runs are kept, and not made again.
"""

import argparse
import statistics
import time
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.forecasts.panels import LEVELS, PANELS, Panel, crps
from benchmarks.forecasts.peers import PEERS
from benchmarks.forecasts.simulations import SIMULATIONS, held
from benchmarks.ledger import RESULTS, Ledger, markdown
from pacsquared.sklearn import PAC2Regressor

OURS = "pacsquared"
LEDGER = Ledger(RESULTS / "forecasts.jsonl")
COVERAGES = ("nearest", "farthest", "over time", "over series")


def ours(panel: Panel) -> Iterator[dict[str, np.ndarray]]:
    """It is fitted again whenever the rows have grown by a tenth, and otherwise only updated."""
    model, known, fitted = PAC2Regressor(time="time", entity="series", n_jobs=1), 0, 0
    for past, future in panel.splits():
        if len(past) >= 1.1 * fitted:
            model, fitted = model.fit(past[["series", "time"]], past.y), len(past)
        else:
            model.update(past[["series", "time"]][known:], past.y[known:])
        known, d = len(past), model.predict_distribution(future[["series", "time"]])
        inside, edge = held(d, future.y), max(panel.horizon // 6, 1)
        totals = {
            name: held(d.total(by), future.y.groupby(by).sum())
            for name, by in (("over time", future.series), ("over series", future.time))
        }
        yield totals | {
            "crps": crps(d.quantile(LEVELS), past, future),
            "nearest": inside[future.ahead <= edge],
            "farthest": inside[future.ahead > panel.horizon - edge],
        }


def run(name: str, method: str) -> dict[str, float]:
    panel = PANELS[name]
    peer = ({"crps": crps(PEERS[method](panel, *each), *each)} for each in panel.splits())
    found = list(ours(panel) if method == OURS else peer)
    return {key: float(np.concatenate([x[key] for x in found]).mean()) for key in found[0]}


def report() -> None:
    rows = pd.DataFrame([row for row in LEDGER.rows() if "panel" in row])
    scores = rows.pivot(index="panel", columns="method", values="crps").loc[list(PANELS)]
    table = pd.DataFrame({f"CRPS over {peer}'s": scores[OURS] / scores[peer] for peer in PEERS})
    means = table.apply(statistics.geometric_mean)
    table = table.join(rows[rows.method == OURS].set_index("panel")[list(COVERAGES)])
    table.loc["mean"] = table.mean().to_dict() | means.to_dict()
    print(markdown(["panel", *table], table.map("{:.2f}".format).itertuples()))
    for row in LEDGER.rows():
        if "simulation" in row:
            print(row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+")
    only = parser.parse_args().only
    warnings.simplefilter("ignore")
    for name in PANELS:
        for method in (*PEERS, OURS):
            if (not only or {name, method} & {*only}) and not LEDGER.rows(
                panel=name, method=method
            ):
                start, found = time.process_time(), run(name, method)
                LEDGER.add(panel=name, method=method, **found, seconds=time.process_time() - start)
    for name, simulation in SIMULATIONS.items():
        if (not only or name in only) and not LEDGER.rows(simulation=name):
            LEDGER.add(simulation=name, **simulation())
    if not only:
        report()


if __name__ == "__main__":
    main()
