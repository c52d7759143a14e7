"""How a column was written at training. It is stored, so it holds nothing of any one row."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from pacsquared._reading.values.dates import ORDERS, find_zone

_CHOICES = {
    "decimal": ("", ".", ","),
    "thousands": ("", ".", ","),
    "date_order": ("", *ORDERS),
    "notation": ("", "magnitudes", "minutes"),
}
_FIELDS_BY_RULES = {1: 5, 2: 7, 3: 11}  # how many of the fields each version of the rules wrote


@dataclass(frozen=True)
class Style:
    """An empty field was not seen.

    Attributes:
        strays: Words such as "unknown" that often stood among the values.
        missing: Codes such as -999 that were declared or found to mean no value.
        rules: A model goes on reading as it did when fitted. Under 1, a number with a footnote
            mark is a stray. Under 1 and 2, so are amounts and serial dates, and times are in UTC.
        notation: What `find_notation` gave.
        zone: The zone of its times: a name, or an offset from UTC.
        rare: The share of rows whose text was too rare to be stored.
        size: The mean base-10 logarithm of its numbers, to one decimal. 0 is unknown.
    """

    decimal: str = ""
    thousands: str = ""
    unit: str = ""
    date_order: str = ""
    strays: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    rules: int = 3
    notation: str = ""
    zone: str = ""
    rare: float = 0.0
    size: float = 0.0

    def to_json(self) -> dict[str, Any]:
        return {k: list(x) if isinstance(x, tuple) else x for k, x in asdict(self).items()}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self | None:
        """Rebuild a style, or return None if no release could have written it."""
        blank = cls(rules=1).to_json()
        given = blank | data
        sound = (
            list(map(type, given.values())) == list(map(type, blank.values()))
            and {*list(blank)[: _FIELDS_BY_RULES.get(given["rules"])]} <= data.keys()
            and given["rules"] in _FIELDS_BY_RULES
            and all(given[name] in choices for name, choices in _CHOICES.items())
            and all(isinstance(text, str) for text in given["strays"] + given["missing"])
            and (not given["zone"] or find_zone(given["zone"]))
        )
        texts: dict[str, Any] = {
            name: tuple(given[name]) for name in ("strays", "missing") if sound
        }
        return cls(**given | texts) if sound else None
