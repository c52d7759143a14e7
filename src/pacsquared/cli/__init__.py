"""The `pacsquared` command. Results go to stdout; progress, notices and errors go to stderr."""

from pacsquared.cli.process import main, run

__all__ = ["main", "run"]
