import errno
import os
import resource
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from pacsquared._storage import atomic_write, check_writable
from pacsquared.errors import InputError


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old.txt"
    path.write_bytes(b"old")
    return path


def write(path, data=b"new"):
    with atomic_write(path) as file:
        file.write(data)


def test_the_file_changes_only_at_the_end(old):
    with atomic_write(old) as file:
        file.write(b"new")
        file.flush()
        assert old.read_bytes() == b"old"
    assert old.read_bytes() == b"new"
    assert list(old.parent.iterdir()) == [old]


def test_the_contents_and_then_the_new_name_reach_the_disk(old, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd), old.read_bytes())))
    write(old)
    assert [(status.st_ino, found) for status, found in synced] == [
        (old.stat().st_ino, b"old"),
        (old.parent.stat().st_ino, b"new"),
    ]


def test_a_folder_that_cannot_be_synced_differs_from_a_failing_disk(old, monkeypatch):
    failures = [errno.EIO, errno.EINVAL]

    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(failures.pop(), "no")

    monkeypatch.setattr(os, "fsync", fsync)
    write(old)
    with pytest.raises(OSError, match=r"old\.txt"):
        write(old)


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_failed_write_leaves_only_the_previous_file(old, error):
    with pytest.raises(error), atomic_write(old):
        raise error
    assert old.read_bytes() == b"old"
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize("size", [200, 200_000], ids=["on flushing", "on writing"])
def test_running_out_of_room_leaves_only_the_previous_file(old, size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match=r"old\.txt") as caught:
            write(old, bytes(size))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert old.read_bytes() == b"old"
    assert list(old.parent.iterdir()) == [old]


def test_a_killed_write_leaves_the_previous_file(old):
    script = (
        "import os, sys\n"
        "from pacsquared._storage import atomic_write\n"
        "with atomic_write(sys.argv[1]) as file:\n"
        "    file.write(bytes(100_000))\n"
        "    os.kill(os.getpid(), 9)\n"
    )
    assert subprocess.run([sys.executable, "-c", script, old], check=False).returncode == -9
    assert old.read_bytes() == b"old"


def test_permissions_are_those_of_a_plain_write(old):
    write(old.with_name("new.txt"))
    assert old.with_name("new.txt").stat().st_mode == old.stat().st_mode
    old.chmod(0o640)
    write(old)
    assert stat.S_IMODE(old.stat().st_mode) == 0o640


def test_a_symbolic_link_stays_one(old):
    link = old.with_name("link")
    link.symlink_to(old)
    write(link)
    assert link.is_symlink()
    assert old.read_bytes() == b"new"


def test_the_longest_file_name_works(tmp_path):
    write(tmp_path / ("n" * 255))
    assert (tmp_path / ("n" * 255)).read_bytes() == b"new"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    check_writable(pipe)
    write(pipe)
    assert os.read(reader, 10) == b"new"
    assert pipe.is_fifo()
    os.close(reader)


def test_a_file_that_the_shell_opened_is_appended_to(old):
    with old.open("ab") as log:
        write(f"/dev/fd/{log.fileno()}")
    assert old.read_bytes() == b"oldnew"


def test_checking_leaves_no_trace(old):
    check_writable(old, inputs=[old.with_name("absent.csv"), "-"])
    check_writable(old.with_name("new.txt"), inputs=[old])
    assert list(old.parent.iterdir()) == [old]
    assert old.read_bytes() == b"old"


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_recognised_through_links(old, link):
    alias = old.with_name("alias")
    link(alias, old)
    for output, source in [(old, old), (alias, old), (old, alias)]:
        with pytest.raises(InputError, match="overwrite the input"):
            check_writable(output, inputs=[source])


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("", "folder"),
        ("new/", "folder"),
        ("absent/new", "no folder"),
        ("old.txt/new", "no folder"),
        ("n" * 300, "too long"),
        ("loop", "circle"),
    ],
    ids=lambda text: text[:12],
)
def test_unwritable_paths_are_refused(old, name, reason):
    old.with_name("loop").symlink_to("loop")
    for attempt in (check_writable, write):
        with pytest.raises(InputError, match=reason):
            attempt(f"{old.parent}/{name}")


def test_a_read_only_file_is_refused(old, monkeypatch):
    old.chmod(0o444)
    if os.geteuid() == 0:  # Root may write anything, so answer as the system does for others.
        monkeypatch.setattr(os, "access", lambda path, _: Path(path).stat().st_mode & 0o200)
    with pytest.raises(InputError, match="read-only"):
        write(old)
