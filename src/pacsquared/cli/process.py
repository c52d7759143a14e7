"""Run a command, and turn whatever happens into one line and an exit status."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from types import FrameType
from typing import NoReturn

from pacsquared.cli.app import UsageError, dispatch
from pacsquared.cli.cache import enable_compilation_cache
from pacsquared.cli.terminal import note, tell
from pacsquared.errors import DataWarning, DivergenceError, InputError

FAILED = 1
MISUSED = 2
INTERRUPTED = 130
PIPE_CLOSED = 141

_NOT_FOR_SERVING = ("jax", "optax", "matplotlib")
_OUT_OF_MEMORY = "out of memory: use fewer rows or columns, or a smaller --members or --hidden"


def main() -> NoReturn:
    """Run the command on this process's arguments, and exit."""
    # Leaving by an exception lets a write in progress remove its draft.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    sys.unraisablehook = _raise_lost_signal
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    enable_compilation_cache()
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:
        # The failure has been reported. Python would flush again on exit, with a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status, leaving the process's settings alone."""
    try:
        with warnings.catch_warnings():
            _show_warnings_as_notices()
            _dispatch(arguments)
        sys.stdout.flush()
    except UsageError as error:
        return _fail(str(error), MISUSED)
    except (InputError, DivergenceError) as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except BrokenPipeError:
        return PIPE_CLOSED
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}")
    except ModuleNotFoundError as error:
        if error.name not in _NOT_FOR_SERVING:
            raise
        return _fail(
            f"this needs {error.name}, so install pacsquared itself, not pacsquared-serving"
        )
    except MemoryError:
        return _fail(_OUT_OF_MEMORY)
    except RuntimeError as error:
        # JAX has one exception class for all its runtime failures.
        if "RESOURCE_EXHAUSTED" in str(error) or "Out of memory" in str(error):
            return _fail(_OUT_OF_MEMORY)
        raise
    return 0


def _raise_lost_signal(lost: "sys.UnraisableHookArgs") -> None:
    """Raise a signal's exception again if Python has dropped it.

    A handler runs wherever the program happens to be. In a finaliser, or in the callback that JAX
    gives the garbage collector, its exception cannot leave, and the command would carry on.
    """
    stop = lost.exc_value
    if not isinstance(stop, KeyboardInterrupt | SystemExit):
        sys.__unraisablehook__(lost)
        return

    def raise_once_outside(frame: FrameType, *_: object) -> None:
        if frame.f_code is not _raise_lost_signal.__code__:
            raise stop

    # A profiler runs at the very next call or return, and is removed when it raises.
    sys.setprofile(raise_once_outside)


def _dispatch(arguments: Sequence[str]) -> None:
    """Run the command. An error that a signal caused, as in a library's import, is that signal."""
    try:
        dispatch(arguments)
    except Exception as error:
        cause: BaseException | None = error
        while isinstance(cause, Exception):
            cause = cause.__context__
        if isinstance(cause, KeyboardInterrupt | SystemExit):
            raise cause from None
        raise


def _show_warnings_as_notices() -> None:
    shown: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            note(message)

    warnings.showwarning = show
    warnings.simplefilter("always", DataWarning)
    # A cache that cannot be read or written only costs time.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


def _fail(message: str, status: int = FAILED) -> int:
    tell(f"error: {message}")
    return status
