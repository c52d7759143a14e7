"""The settings that override what is detected about a file."""

from dataclasses import dataclass

from pacsquared._reading.messages import quote
from pacsquared._reading.values.dates import ORDERS
from pacsquared.errors import InputError

SEPARATORS = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "pipe": "|",
    "space": " ",  # any run of spaces and tabs
    "aligned": "  ",  # two or more, so that a cell may hold single spaces
}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is None is detected; each field is a flag of the same name."""

    separator: str | None = None
    """One character, or comma, semicolon, tab, pipe, space or aligned."""
    encoding: str | None = None
    """The text encoding, such as utf-8, cp1251 or shift-jis."""
    header: bool | None = None
    """Whether the table has a row of column names."""
    header_line: int | None = None
    """The line on which the table starts, counted from 1."""
    decimal: str | None = None
    """The decimal mark: "." or ","."""
    date_order: str | None = None
    """The order in dates such as 01/02/2024: dmy, mdy or ymd."""
    sheet: str | None = None
    """The name of a workbook's sheet, or its number counted from 1."""

    def __post_init__(self) -> None:
        mark = self.separator_mark
        if mark is not None and mark != "  " and (len(mark) != 1 or mark in '"\r\n'):
            raise InputError(
                f"--separator {quote(mark)} is not understood: "
                f"pass one character or one of {', '.join(SEPARATORS)}"
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal {quote(str(self.decimal))} is not understood: pass . or ,")
        if self.date_order not in (None, *ORDERS):
            raise InputError(
                f"--date-order {quote(str(self.date_order))} is not understood: "
                f"pass one of {', '.join(ORDERS)}"
            )
        if self.header_line is not None and self.header_line < 1:
            raise InputError("--header-line counts from 1: pass 1 or more")
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, ValueError):
                raise InputError(
                    f"--encoding {quote(self.encoding)} is not known: "
                    "pass a name such as utf-8, cp1252 or shift-jis"
                ) from None

    @property
    def separator_mark(self) -> str | None:
        """The separator itself, if it was given by name."""
        if self.separator is None:
            return None
        return (SEPARATORS | {"\\t": "\t"}).get(self.separator.lower(), self.separator)
