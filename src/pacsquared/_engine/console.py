"""A fit's dealings with the terminal: the progress bar and Ctrl-C."""

import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PATIENCE = 2.0  # Seconds.


@contextmanager
def progress_bar(
    show: bool | None, total: float = 1.0, title: str = "Training"
) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar on standard error.

    With ``show=None`` it appears if the work is long, and someone is there to watch.
    """
    if not (_watched() if show is None else show):
        yield lambda share: None
        return
    from tqdm import tqdm

    layout = "{desc}{percentage:4.0f}% |{bar:30}| {elapsed}, about {remaining} left"
    options = {"delay": 0 if show else _PATIENCE, "miniters": 0, "smoothing": 0, "leave": False}
    with tqdm(desc=title, total=total, bar_format=layout, **options) as bar:
        done, lock = threading.Event(), threading.Lock()

        def advance(share: float) -> None:
            with lock:
                bar.update(min(share, total - bar.n))

        def tick() -> None:  # One task may take minutes.
            while not done.wait(_PATIENCE / 4):
                advance(0)

        (clock := threading.Thread(target=tick, daemon=True)).start()
        try:
            yield advance
        finally:
            done.set()
            clock.join()


def _watched() -> bool:
    """In a terminal or a notebook, and not in one of many workers, whose bars would collide."""
    first = threading.current_thread() is threading.main_thread()
    first &= multiprocessing.current_process().name == "MainProcess"
    return first and sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)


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
