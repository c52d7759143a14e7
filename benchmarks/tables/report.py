"""The recorded runs as Markdown tables. Ratios are over the splits that both methods ran."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.ledger import Ledger, markdown

# The best test NLL of MC dropout, Deep Ensembles, NGBoost, Wasserstein boosting and CARD.
PUBLISHED = {
    "boston": 2.32,
    "concrete": 2.83,
    "energy": 0.53,
    "yacht": 0.16,
    "kin8nm": -1.31,
    "naval": -6.49,
    "power": 2.60,
    "protein": 2.47,
}
REFERENCE = "TabICL v2"


def report(ledger: Ledger, data: Path) -> str:
    runs = pd.DataFrame(ledger.rows()).drop_duplicates(["suite", "table", "split", "method"])
    published = pd.read_csv(data / "scoringbench" / "published.csv").rename(
        columns={"fold": "split"}
    )
    runs = pd.concat([runs, published.assign(suite="scoringbench")])
    parts = []
    for suite, table in SECTIONS.items():
        own = runs[runs.suite == suite].set_index(["table", "split", "method"]).unstack("method")
        if ("cpu_seconds", "ours") in own:
            parts.append(f"### {suite}\n\n{table(own[own.cpu_seconds.ours.notna()])}")
    return "\n\n".join(parts)


def _scoringbench(runs: pd.DataFrame) -> str:
    crps, rmse = runs.crps, runs.rmse
    columns = {
        f"CRPS over {REFERENCE}'s": _ratio(crps, "ours", REFERENCE),
        "RMSE over LightGBM's": _ratio(rmse, "ours", "lightgbm"),
        "Distilled CRPS over the blend's": _ratio(crps, "distilled", "ours"),
    }
    table = pd.DataFrame({name: _with_mean(each) for name, each in columns.items()})
    table["Coverage"] = pd.concat(
        [runs.coverage.ours.groupby("table").mean(), pd.Series({"All": runs.coverage.ours.mean()})]
    )
    others = [
        name for name in crps if name not in (REFERENCE, "lightgbm") and crps[name].notna().any()
    ]
    lines = [
        [name, crps[name].count(), f"{_with_mean(_ratio(crps, name, REFERENCE))['All']:.3f}"]
        for name in others
    ]
    notes = [f"Largest sd, over the target's range: {runs.largest_sd.ours.max():.2f}"]
    if "strength 0" in crps:
        gains = (runs.nll["strength 0"] - runs.nll["strength 1"]).dropna()
        ratios = _ratio(crps, "strength 1", "strength 0").dropna()
        notes.append(
            f"Strength 1 over strength 0: CRPS {_with_mean(ratios)['All']:.3f}, "
            f"lower on {(ratios < 1).sum()} of "
            f"{len(ratios)}; NLL lower by a median of {gains.median():.3f}, on {(gains > 0).sum()}"
        )
    return "\n\n".join(
        [_markdown(table), markdown(["Method", "Runs", "CRPS ratio"], lines), *notes]
    )


def _uci(runs: pd.DataFrame) -> str:
    nll = runs.nll[["ours"]].groupby("table", sort=False).mean()
    return _markdown(nll.assign(published=pd.Series(PUBLISHED)).reindex(PUBLISHED).dropna(), 2)


def _paired(score: str):
    def table(runs: pd.DataFrame) -> str:
        scores = runs[score].dropna(axis=1, how="all")
        ratios = {
            f"Over {name}": _with_mean(_ratio(scores, "ours", name))
            for name in scores
            if name != "ours"
        }
        return _markdown(pd.DataFrame(ratios).assign(Ours=scores.ours.groupby("table").mean()))

    return table


SECTIONS = {
    "scoringbench": _scoringbench,
    "uci": _uci,
    "classes": _paired("nll"),
    "large": _paired("crps"),
}


def _ratio(scores: pd.DataFrame, top: str, bottom: str) -> pd.Series:
    return scores.reindex(columns=[top])[top] / scores.reindex(columns=[bottom])[bottom]


def _with_mean(ratios: pd.Series) -> pd.Series:
    """Geometric means: of each table, and of all."""
    logs = np.log(ratios).groupby("table").mean()
    return np.exp(pd.concat([logs, pd.Series({"All": logs.mean()})]))


def _markdown(table: pd.DataFrame, digits: int = 3) -> str:
    rows = (
        [name, *("" if np.isnan(x) else f"{x:.{digits}f}" for x in row)]
        for name, row in table.iterrows()
    )
    return markdown(["Table", *table.columns], rows)
