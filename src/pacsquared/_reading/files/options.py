"""The settings that override what is detected about a file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pacsquared._reading.messages import quote
from pacsquared._reading.values.conventions import Conventions
from pacsquared._reading.values.dates import ORDERS
from pacsquared._reading.values.numbers import read_number
from pacsquared._reading.values.text import Cells
from pacsquared.errors import InputError

# "space" is any run of spaces and tabs; "aligned" is two or more, so that a cell may hold one.
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
SEPARATORS["aligned"] = "  "

# Takes the line, the fault and the cells of a row that would otherwise stop the reading.
SetAside = Callable[[tuple[int, str, list[str]]], None]


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Each field is a flag, whose help describes it. None means detect."""

    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    header_line: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    set_aside: SetAside | None = None  # It has no flag.

    def __post_init__(self) -> None:
        mark = self.separator_mark
        if mark is not None and mark != "  " and (len(mark) != 1 or mark in '"\r\n'):
            _refuse("--separator", mark, f"one character or one of {', '.join(SEPARATORS)}")
        if self.decimal not in (None, ".", ","):
            _refuse("--decimal", self.decimal, ". or ,")
        if self.date_order not in (None, *ORDERS):
            _refuse("--date-order", self.date_order, f"one of {', '.join(ORDERS)}")
        if self.header_line is not None and self.header_line < 1:
            _refuse("--header-line", self.header_line, "1 or more")
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            _refuse("--encoding", self.encoding, "a name such as utf-8, cp1252 or shift-jis")

    @property
    def separator_mark(self) -> str | None:
        """The separator itself, if it was given by name."""
        names = SEPARATORS | {"\\t": "\t"}
        return self.separator and names.get(self.separator.lower(), self.separator)

    def conventions(self, separator: str | None = None, shown: Sequence[Cells] = ()) -> Conventions:
        """What these options, and a file's first rows, say about its cells."""
        # "-9,-8" lists two codes, but "-99,9" is one.
        codes = (x for y in self.missing for x in ([y] if read_number(y) else y.split(",")))
        return Conventions(self.decimal, self.date_order, tuple(codes), separator, shown)


def _refuse(flag: str, value: object, remedy: str) -> None:
    raise InputError(f"{flag} {quote(str(value))} is not understood: pass {remedy}") from None
