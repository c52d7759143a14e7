"""Keep compiled code between runs, so that a command on a familiar shape of table starts sooner."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from pacsquared.cli.terminal import note

MAX_BYTES = 2**28
_SETTING = "JAX_COMPILATION_CACHE_DIR"


def enable_compilation_cache() -> None:
    """Point JAX, which must not be imported yet, at a cache folder that is the user's alone."""
    chosen = os.environ.get(_SETTING)
    if chosen is not None and (not chosen or "://" in chosen):
        return
    os.environ.pop(_SETTING, None)
    # RuntimeError: the user has no home folder.
    with suppress(OSError, RuntimeError):
        # With its links resolved, so that the folder used is the one that was checked.
        folder = Path(chosen or _user_cache() / "pacsquared" / "jax").expanduser().resolve()
        for level in (*reversed(folder.parents), folder):
            level.mkdir(mode=0o700, exist_ok=True)
        if exposed := _open_to_others(folder):
            note(
                f"compiled code is not cached, because others can write to {exposed}: "
                f"make it yours alone, or set {_SETTING} to another folder or to nothing"
            )
        elif chosen:
            os.environ[_SETTING] = str(folder)
        elif os.access(folder, os.W_OK):
            os.environ[_SETTING] = str(folder)
            os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
            _drop_oldest(folder)


def _open_to_others(folder: Path) -> Path | None:
    """The first path through which another user could plant machine code, which JAX would run."""
    if sys.platform == "win32":  # Its modes say nothing, and its cache folders are private.
        return None
    closed = not folder.stat().st_mode & 0o011  # Nobody else can reach the entries.
    for path in (*folder.parents, folder, *folder.iterdir()):
        with suppress(FileNotFoundError):  # Another run may drop an entry meanwhile.
            status = path.stat()
            # In a folder like /tmp, others can add names but cannot replace ours.
            sticky = path in folder.parents and status.st_mode & stat.S_ISVTX
            writable = _others_write(status) and not (sticky or (closed and path.parent == folder))
            if writable or status.st_uid not in (0, os.geteuid()):
                return path
    return None


def _others_write(status: os.stat_result) -> bool:
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) == stat.S_IWGRP:
        import grp
        import pwd

        # Many systems give each user a group of their own, and let it write by default.
        with suppress(KeyError):
            group, user = grp.getgrgid(status.st_gid), pwd.getpwuid(os.geteuid()).pw_name
            return {group.gr_name, *group.gr_mem} != {user}
    return bool(status.st_mode & (stat.S_IWGRP | stat.S_IWOTH))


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
