"""Users' text, made safe to show in a terminal, a plot or a page."""

import re

# Control codes, line separators, changes of writing direction, and halves of surrogate pairs.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Spell out, as Python would, each character that would be obeyed instead of shown."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
