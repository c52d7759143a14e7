"""The recorded runs as Markdown tables."""

import math

from benchmarks.ledger import Ledger, markdown, mean_and_error
from benchmarks.tables import data

# The best test NLL of MC dropout, Deep Ensembles, NGBoost, Wasserstein boosting and CARD.
PUBLISHED = {
    "boston": 2.32,
    "concrete": 2.83,
    "energy": 0.53,
    "wine": 0.87,
    "yacht": 0.16,
    "kin8nm": -1.31,
    "naval": -6.49,
    "power": 2.60,
    "protein": 2.47,
}


def report(ledger: Ledger) -> str:
    def runs(table: str, method: str) -> dict[int, dict[str, float]]:
        return {row["split"]: row for row in ledger.rows(table=table, method=method)}

    def cell(table: str, method: str, score: str, digits: int = 2) -> str:
        return mean_and_error((row[score] for row in runs(table, method).values()), digits)

    def gain(table: str, method: str) -> str:
        """How much lower our NLL is, paired over the splits that both have."""
        ours, other = runs(table, "ours"), runs(table, method)
        return mean_and_error((other[i]["nll"] - ours[i]["nll"] for i in ours if i in other), 3)

    def crps(table: str, method: str) -> str:
        size = runs(table, "ours")[0]["crps"]
        return cell(table, method, "crps", max(0, 2 - math.floor(math.log10(size))))

    numeric = [table for table in (*data.UCI, *data.MESSY) if runs(table, "ours")]
    labels = [table for table in data.CLASSES if runs(table, "ours")]
    three, four = (
        ("ours", "first-order", "ngboost"),
        ("ours", "first-order", "boosting", "logistic"),
    )
    names = ["ours", "first order only", "NGBoost"]
    tables = {
        "Negative log-likelihood": markdown(
            ["table", "splits", *names, "best published", "gain over first order"],
            (
                [
                    t,
                    len(runs(t, "ours")),
                    *(cell(t, m, "nll") for m in three),
                    f"{PUBLISHED[t]:.2f}" if t in PUBLISHED else "",
                    gain(t, "first-order"),
                ]
                for t in numeric
            ),
        ),
        "CRPS": markdown(["table", *names], ([t, *(crps(t, m) for m in three)] for t in numeric)),
        "Coverage of the 90% interval": markdown(
            ["table", *names], ([t, *(cell(t, m, "coverage", 3) for m in three)] for t in numeric)
        ),
        "Classification log loss": markdown(
            [
                "table",
                "splits",
                *names[:2],
                "boosting",
                "logistic",
                "gain over first order",
                "over boosting",
                "over logistic",
            ],
            (
                [t, len(runs(t, "ours")), *(cell(t, m, "nll", 3) for m in four)]
                + [gain(t, peer) for peer in four[1:]]
                for t in labels
            ),
        ),
        "CPU seconds a fit": markdown(
            ["table", *names],
            ([t, *(cell(t, m, "cpu_seconds", 0) for m in three)] for t in numeric + labels),
        ),
    }
    return "\n\n".join(f"### {title}\n\n{table}" for title, table in tables.items())
