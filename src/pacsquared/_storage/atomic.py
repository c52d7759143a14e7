"""Replace a file in one step, and find out early whether that will work."""

import errno
import os
import secrets
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pacsquared.errors import InputError

FilePath = str | os.PathLike[str]

_STANDARD_INPUT = 0


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a binary file whose contents replace `path` once the block ends without an error.

    Until then `path` keeps its old contents, whatever happens to the process or the disk, and
    afterwards the new ones survive a loss of power. A symbolic link is followed, and a file that
    exists keeps its permissions. Devices and pipes cannot be replaced, so they are written to
    directly.
    """
    if _is_stream(path):
        with Path(path).open("ab") as stream:
            yield stream
        return
    target, draft, file = _open_draft(path)
    try:
        with file:
            _copy_permissions(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
        _sync_folder(target.parent)
    except OSError as error:
        if error.errno is not None and error.filename in (None, os.fspath(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: FilePath, inputs: Iterable[FilePath] = ()) -> None:
    """Raise InputError if `path` cannot be written, or is one of `inputs` under any name."""
    check_not_input(path, inputs)
    if not _is_stream(path):
        _, draft, file = _open_draft(path)
        file.close()
        draft.unlink()
    elif not os.access(path, os.W_OK):
        raise _unwritable(path, "it is not open to writing")


def check_not_input(path: FilePath, inputs: Iterable[FilePath]) -> None:
    """Raise InputError if `path` is the same file as one of `inputs`; "-" is standard input."""
    existing = _status(path)
    if existing is None or not stat.S_ISREG(existing.st_mode):
        return
    for source in inputs:
        other = _status(_STANDARD_INPUT if source == "-" else source)
        if other is not None and os.path.samestat(existing, other):
            name = "on standard input" if source == "-" else os.fspath(source)
            raise _unwritable(path, f"it would overwrite the input {name}")


def _status(path: FilePath | int) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116 (also takes a descriptor)
    except (OSError, ValueError):
        return None


def _is_stream(path: FilePath) -> bool:
    """Whether `path` is a device, a pipe, or a name for a descriptor that is already open."""
    name = Path(path).absolute()
    # These can lead to a regular file, which the shell has opened and perhaps appends to.
    if name.as_posix() in ("/dev/stdout", "/dev/stderr") or name.parent.as_posix() == "/dev/fd":
        return True
    status = _status(path)
    return status is not None and stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFDIR)


def _open_draft(path: FilePath) -> tuple[Path, Path, BinaryIO]:
    """Return the file that `path` leads to, and a new one beside it with its open handle."""
    try:
        target = Path(os.path.realpath(path))
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise _unwritable(path, "it names a folder, not a file")
        if not target.parent.is_dir():
            raise _unwritable(path, f"there is no folder {target.parent}")
        if target.is_symlink():
            raise _unwritable(path, "its links lead in a circle")
        if target.exists() and not os.access(target, os.W_OK):
            raise _unwritable(path, "it is read-only")
        draft = target.with_name(f".pacsquared-{secrets.token_hex(6)}.tmp")
        return target, draft, draft.open("xb")
    except OSError as error:
        raise _unwritable(path, str(error.strerror).lower()) from error


def _sync_folder(folder: Path) -> None:
    """Put a new name on the disk, which syncing the file that bears it does not."""
    # Windows opens no folder, and elsewhere one may be open to writing but not to reading.
    with suppress(PermissionError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EBADF):  # Not offered there.
                raise
        finally:
            os.close(descriptor)


def _copy_permissions(source: Path, draft: Path) -> None:
    status = _status(source)
    if status is None:
        return
    # Only root may give a file away, and some file systems have no owners or modes.
    if hasattr(os, "chown"):
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)
    with suppress(OSError):
        draft.chmod(stat.S_IMODE(status.st_mode))


def _unwritable(path: FilePath, reason: str) -> InputError:
    return InputError(f"{os.fspath(path)} cannot be written ({reason}): choose another path")
