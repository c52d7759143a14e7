"""Flags that take several values: repeated, or separated by commas."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from pacsquared.errors import InputError

if TYPE_CHECKING:
    from pacsquared._reading.table import Table

Number = TypeVar("Number", int, float)


def column_names(table: "Table", given: Iterable[str]) -> tuple[str, ...]:
    """The headers that a flag names, once each. A header may itself contain a comma."""
    names = (
        name for text in given for name in ([text] if table.matches(text) else text.split(","))
    )
    return tuple(dict.fromkeys(map(table.find, names)))


def numbers(
    flag: str, given: Iterable[str], kind: Callable[[str], Number], example: str
) -> tuple[Number, ...]:
    """The numbers that a flag lists."""
    text = ",".join(given)
    try:
        return tuple(map(kind, text.replace(",", " ").split()))
    except ValueError:
        raise InputError(f"{flag} {text!r} is not understood: pass a list like {example}") from None


def widths(hidden: str) -> tuple[int, ...]:
    """The value of --hidden."""
    return () if hidden.lower() == "none" else numbers("--hidden", [hidden], int, "64,64")
