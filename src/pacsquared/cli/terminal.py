"""Everything that a command prints passes through here, so that users' text stays text."""

import json
import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from pacsquared._text import printable


def tell(message: str) -> None:
    """Print one line of progress or an error, on stderr."""
    print(printable(message), file=sys.stderr)


def note(message: object) -> None:
    """Print a notice about the input, on stderr."""
    tell(f"note: {message}")


def show(line: str = "") -> None:
    """Print one line of a result, on stdout."""
    print(printable(line))


def show_columns(rows: Iterable[Sequence[str]]) -> None:
    """Print rows as aligned columns. Nothing is wrapped or cut, so the output suits `grep`."""
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) + 2 for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        )
        print("".join(padded).rstrip())


def show_json(result: object) -> None:
    """Print a result as strict JSON, in which a number that is not finite is null."""
    print(json.dumps(_finite(result), indent=2, allow_nan=False))


def show_result(result: Any, as_json: bool) -> None:
    """Print an analysis, which has a text and a `to_json`."""
    if as_json:
        show_json(result.to_json())
    else:
        for line in str(result).split("\n"):
            show(line)


def _finite(value: object) -> object:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
