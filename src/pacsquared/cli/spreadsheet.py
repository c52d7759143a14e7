"""Write CSV in which users' text stays text when a spreadsheet opens it."""

import re
from collections.abc import Iterable
from typing import BinaryIO

from pacsquared._text import printable

_FORMULA = re.compile(r"[\t\r]|[\s\x00]*[-+=@＝＋－＠]")
# A lone sign, or a signed number as people write it: -3, +.5, -1.234,5, -2e-3, -$4, -7 %.
_NUMBER = re.compile(r" *[-+]([$€£¥]?[.,]?\d[\d.,]*([eE][-+]?\d+)? ?[%$€£¥]?)? *")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def text_cell(text: str) -> str:
    """Return `text` as a CSV field, with an apostrophe before it if it would run as a formula."""
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def write_rows(file: BinaryIO, rows: Iterable[Iterable[str]]) -> None:
    """Write rows of ready-made fields as UTF-8. A terminal gets control characters spelt out."""
    lines: Iterable[str] = map(",".join, rows)
    if file.isatty():
        lines = map(printable, lines)
    rest = memoryview("".join(f"{line}\n" for line in lines).encode(errors="backslashreplace"))
    # An unbuffered stream may take only a part, and says so only by its count.
    while rest:
        rest = rest[file.write(rest) :]
