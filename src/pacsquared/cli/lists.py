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


def bounds_of(text: str) -> tuple[float | None, ...] | dict[str, object] | str | None:
    """The value of --bounds."""
    if "=" in text:
        named = (part.rpartition("=") for part in text.split(","))
        return {name.strip(): bounds_of(own) for name, _, own in named}
    if text.lower() in ("auto", "none"):
        return "auto" if text.lower() == "auto" else None
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(":"))
    except ValueError:
        raise InputError(
            f"--bounds {text!r} is not understood: pass LOW:HIGH, like 0:100 or 0:"
        ) from None
    return low, high


def words(given: list[str]) -> tuple[str, ...]:
    """The items of a flag. If it is repeated, an item may itself contain a comma."""
    return tuple(given if len(given) > 1 else map(str.strip, given[0].split(",")))


def widths(hidden: str) -> tuple[int, ...]:
    """The value of --hidden."""
    return () if hidden.lower() == "none" else numbers("--hidden", [hidden], int, "64,64")
