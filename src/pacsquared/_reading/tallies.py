"""Notices and refusals that know which rows they concern, so that a file's chunks add up."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from pacsquared._reading.messages import warn
from pacsquared.errors import InputError

_withheld: ContextVar[dict[str, "Tally"] | None] = ContextVar("withheld", default=None)


class BadRowsError(InputError):
    """Some rows cannot be used, though the others can.

    Attributes:
        reasons: By each row's index in its table.
    """

    reasons: Mapping[int, str] = {}

    def because(self, reasons: Mapping[int, str]) -> "BadRowsError":
        self.reasons = reasons
        return self


@dataclass(frozen=True)
class Tally:
    """A notice about some rows.

    Attributes:
        topic: Tallies of one topic add up.
        words: Writes the notice.
        lists: Names and examples, under keys that ``words`` knows.
    """

    topic: str
    words: Callable[["Tally"], str]
    rows: int
    cells: int = 0
    lists: Mapping[str, list[str]] = field(default_factory=dict)

    def __add__(self, more: "Tally") -> "Tally":
        lists = {k: list(dict.fromkeys(own + more.lists[k])) for k, own in self.lists.items()}
        return replace(self, rows=self.rows + more.rows, cells=self.cells + more.cells, lists=lists)

    def announce(self) -> None:
        if (held := _withheld.get()) is None:
            warn(self.words(self))
        else:
            held[self.topic] = self


@contextmanager
def withheld(totals: dict[str, Tally]) -> Iterator[None]:
    """Add the tallies of one chunk to ``totals``: each once, however often the chunk is read."""
    token = _withheld.set(found := dict[str, Tally]())
    try:
        yield
    finally:
        _withheld.reset(token)
    for topic, tally in found.items():
        totals[topic] = totals[topic] + tally if topic in totals else tally
