"""A fit's dealings with the terminal: the progress bar and Ctrl-C."""

import signal
import threading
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
    """Yield an event that Ctrl-C sets, so that threads and hosts can stop together.

    ``KeyboardInterrupt`` is raised when the block ends, or at once by a second Ctrl-C.
    """
    stop, pressed = stop or threading.Event(), threading.Event()
    listening = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )

    def handle(*_: object) -> None:
        pressed.set()
        stop.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    if listening:
        signal.signal(signal.SIGINT, handle)
    try:
        yield stop
    except StoppedError:  # Perhaps by Ctrl-C on another host.
        pressed.set()
    finally:
        if listening:
            signal.signal(signal.SIGINT, signal.default_int_handler)
    if pressed.is_set():
        raise KeyboardInterrupt


class StoppedError(Exception):
    """Work was left unfinished, because it was told to stop."""
