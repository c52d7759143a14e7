"""Keep compiled code between runs, so that a command on a familiar shape of table starts sooner."""

import os
import sys
from contextlib import suppress
from pathlib import Path

MAX_BYTES = 2**28


def enable_compilation_cache() -> None:
    """Point JAX, which must not be imported yet, at the user's cache folder if that is writable."""
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    # RuntimeError: the user has no home folder.
    with suppress(OSError, RuntimeError):
        folder = _user_cache() / "pacsquared" / "jax"
        # Its files are machine code, so nobody else may write there.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
            os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
            _drop_oldest(folder)


def _user_cache() -> Path:
    chosen = Path(os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME", ""))
    if chosen.is_absolute():
        return chosen
    return Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")


def _drop_oldest(folder: Path) -> None:
    entries = [(entry.stat(), entry) for entry in folder.glob("*-cache")]
    total = 0
    for status, entry in sorted(entries, key=lambda pair: -pair[0].st_mtime):
        total += status.st_size
        if total > MAX_BYTES:
            entry.unlink()
