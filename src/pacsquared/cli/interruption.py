"""Ctrl-C ends training early with the best model so far, which must not pass for a finished one."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def watch_for_interruption() -> Iterator[threading.Event]:
    """Yield an event that is set if training warns that it was interrupted."""
    interrupted = threading.Event()
    show = warnings.showwarning

    def watch(message: Warning | str, *details: Any, **more: Any) -> None:
        if str(message).startswith("training was interrupted"):
            interrupted.set()
        show(message, *details, **more)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", "training was interrupted")
        warnings.showwarning = watch
        yield interrupted


def unused_path(wanted: str) -> str:
    """`wanted` if no file is there, or else a name beside it such as price.interrupted-1.p2."""
    path, number = Path(wanted), 0
    while path.is_file():
        number += 1
        path = Path(wanted).with_stem(f"{Path(wanted).stem}.interrupted-{number}")
    return str(path)
