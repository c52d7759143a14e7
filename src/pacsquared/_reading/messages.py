"""One-line messages that show users' text without letting it control the terminal."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from pacsquared.errors import DataWarning


def quote(text: str) -> str:
    """Quote and escape a user's text, shortened if it is long."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def printable(name: str | Path) -> str:
    """A name as it stands, or escaped if it holds control characters."""
    return str(name) if str(name).isprintable() else repr(str(name))


def listing(first: Sequence[str], total: int | None = None, most: int = 3) -> str:
    """Join the first few of `total` items, and count the others."""
    shown = first[:most]
    others = (len(first) if total is None else total) - len(shown)
    return ", ".join(shown) + (f" and {others:,} more" if others else "")


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 cell", "2 cells"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def warn(message: str) -> None:
    """Tell the user that input was usable, but not exactly as given."""
    warnings.warn(message, DataWarning, stacklevel=3)
