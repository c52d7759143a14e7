"""Ctrl-C ends training early with the best model so far, which must not pass for a finished one."""

from pathlib import Path


def unused_path(wanted: str) -> str:
    """`wanted` if no file is there, or else a name beside it such as price.interrupted-1.p2."""
    path, number = Path(wanted), 0
    while path.is_file():
        number += 1
        path = Path(wanted).with_stem(f"{Path(wanted).stem}.interrupted-{number}")
    return str(path)
