"""Results as JSON lines, so that a benchmark that was stopped goes on where it left off."""

import json
import math
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parent / "results"


class Ledger:
    """One line for each finished run. Several processes may append at once."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def rows(self, **match: Any) -> list[dict[str, Any]]:
        """Return the recorded runs that have the given values."""
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        rows = map(json.loads, lines)
        return [row for row in rows if all(row.get(k) == v for k, v in match.items())]

    def add(self, **row: Any) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        short = {k: float(f"{v:.6g}") if isinstance(v, float) else v for k, v in row.items()}
        with self.path.open("a") as file:
            file.write(json.dumps(short) + "\n")


def mean_and_error(values: Iterable[float], digits: int = 2) -> str:
    """Format a mean with its standard error."""
    values = list(values)
    if len(values) < 2:
        return f"{values[0]:.{digits}f}" if values else ""
    error = statistics.stdev(values) / math.sqrt(len(values))
    return f"{statistics.fmean(values):.{digits}f} ± {error:.{digits}f}"


def markdown(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
