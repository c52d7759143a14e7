"""The path that --report is given."""

from collections.abc import Iterable

from pacsquared.errors import InputError


def check_report_path(path: str | None, inputs: Iterable[str]) -> None:
    """Refuse a path for --report before any work is done."""
    from pacsquared._storage import check_writable

    if path in ("-", "/dev/stdout"):
        raise InputError("standard output is for the scores: give --report a file, like page.html")
    if path is not None:
        check_writable(path, inputs)
