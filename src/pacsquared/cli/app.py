"""The list of commands, and the parser built from one command's signature and docstring."""

import difflib
import importlib
from collections.abc import Sequence

from pacsquared import __version__
from pacsquared.errors import InputError

# Each is a function of that name, in a module of that name under `commands`. Listing them here
# lets the overview appear without loading any of them, or the parser.
COMMANDS = {
    "fit": "Learn to predict a column of a table from the others.",
    "predict": "Write a predictive distribution for each row, as CSV or Parquet.",
    "evaluate": "Score a model on rows that it was not fitted to, and look for its faults.",
    "explain": "Write each column's part in each row's prediction, as CSV.",
    "update": "Move a model's memory on with new outcomes. Nothing is trained.",
    "recalibrate": "Update a model's level and spread from recent outcomes, with no new fit.",
    "distill": "Make a small, fast model that reproduces another, and holds no training rows.",
    "inspect": "Show how a table is read, or a model's columns, settings, date and version.",
    "diagnose": "Ask whether a model of a column is wrong, and what that costs.",
    "combine": "Weight models that you already have, from their held-out scores.",
    "certify": "Bound a model's loss on future rows, with a stated confidence.",
}

_OVERVIEW = """\
Usage: pacsquared COMMAND [OPTIONS]

A table in, a predictive distribution for each row out.

Commands:
{commands}

Example:
  pacsquared fit sales.csv --target price --out price.p2
  pacsquared predict price.p2 new.csv

`pacsquared COMMAND --help` lists a command's options. `pacsquared --version` shows the version."""


class UsageError(InputError):
    """The command line itself cannot be understood."""


def dispatch(arguments: Sequence[str]) -> None:
    """Run the command that `arguments` name."""
    name, *rest = arguments or ["--help"]
    if name in COMMANDS:
        _run_command(name, rest)
    elif name in ("--help", "-h", "help"):
        lines = (f"  {command:<13}{summary}" for command, summary in COMMANDS.items())
        print(_OVERVIEW.format(commands="\n".join(lines)))
    elif name == "--version":
        print("pacsquared", __version__)
    else:
        nearest = difflib.get_close_matches(name, COMMANDS, n=1)
        remedy = f"did you mean {nearest[0]}?" if nearest else f"choose from {', '.join(COMMANDS)}"
        raise UsageError(f"there is no command {name!r}: {remedy}")


def _run_command(name: str, arguments: list[str]) -> None:
    from cyclopts import App, CycloptsError, Parameter

    from pacsquared.cli.dash import disguise_dashes

    command = getattr(importlib.import_module(f"pacsquared.cli.commands.{name}"), name)
    parser = App(
        name="pacsquared",
        default_parameter=Parameter(negative=()),
        help_format="markdown",
        version_flags=(),
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
        result_action="return_none",
    )
    parser.command(command)
    try:
        parser([name, *disguise_dashes(arguments)])
    except CycloptsError as error:
        problem = " ".join(str(error).split())
        raise UsageError(f"{problem} See `pacsquared {name} --help`.") from None
