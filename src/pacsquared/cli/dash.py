"""Let a lone "-" stand for standard input or output.

The parser takes it for an option, unless told to take anything that starts with a hyphen as a path,
misspelt options included. So it travels in a disguise that no real argument can have.
"""

from collections.abc import Sequence
from typing import Annotated

from cyclopts import Parameter, Token

_DISGUISE = "\0-"


def disguise_dashes(arguments: Sequence[str]) -> list[str]:
    """The arguments as the parser must see them for `PathOrDash` to work."""
    return [_DISGUISE if argument == "-" else argument for argument in arguments]


def _reveal(_: type, tokens: Sequence[Token]) -> str:
    return "-" if tokens[0].value == _DISGUISE else tokens[0].value


PathOrDash = Annotated[str, Parameter(converter=_reveal)]
