"""A fit's dealings with the terminal: the progress bar and Ctrl-C."""

import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(show: bool, total: float = 1.0) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar on standard error."""
    if not show:
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Training", total=total)
        yield lambda share: bar.advance(task, share)


@contextmanager
def stop_on_interrupt(stop: threading.Event | None = None) -> Iterator[threading.Event]:
    """Yield an event that the first Ctrl-C sets. A second one raises as usual."""
    stop = stop or threading.Event()
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    ):
        yield stop
        return

    def handle(*_: object) -> None:
        stop.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, handle)
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if stop.is_set():
        warnings.warn("training was interrupted; keeping the best model so far", stacklevel=4)
