"""Parsing, exit statuses, signals and the compilation cache: all that needs no model."""

import dataclasses
import errno
import importlib
import inspect
import itertools
import os
import signal
import subprocess
import sys
import warnings
from importlib.metadata import version
from unittest import mock

import pytest

from pacsquared._reading.files import ReadOptions
from pacsquared._tables.settings import Roles, Settings
from pacsquared.cli import cache, process
from pacsquared.cli.app import COMMANDS
from pacsquared.cli.columns import Columns
from pacsquared.cli.commands.fit import fit
from pacsquared.cli.reading import Reading
from pacsquared.errors import DataWarning, DivergenceError, InputError


def defaults(cls):
    return {field.name: field.default for field in dataclasses.fields(cls)}


def test_every_setting_and_role_is_a_flag_of_fit():
    flags = {name: flag.default for name, flag in inspect.signature(fit).parameters.items()}
    flags["learners"] = flags["learners"] or "auto"  # A list of names, when it is given.
    # Adjustments are a user's own classes, which the command cannot import.
    assert defaults(Settings).items() - flags.items() == {("adjustments", ())}
    assert defaults(Roles).keys() - flags.keys() - defaults(Columns).keys() == {"targets"}


def test_the_reading_flags_are_the_read_options():
    assert defaults(Reading) | {"set_aside": None} == defaults(ReadOptions)  # --rejects sets it.


@pytest.mark.parametrize("name", COMMANDS)
def test_help_describes_every_flag(cli, name):
    command = getattr(importlib.import_module(f"pacsquared.cli.commands.{name}"), name)
    assert command.__doc__.splitlines()[0] in cli("--help").out
    flags, described = set(inspect.signature(command).parameters), command.__doc__
    if "columns" in flags:
        flags, described = (
            flags - {"columns"} | defaults(Columns).keys(),
            described + Columns.__doc__,
        )
    for flag in flags - {"reading"}:
        assert flag in map(str.strip, described.splitlines())
    assert "--separator" in cli(name, "--help").out


def test_the_version_is_the_package_s(cli):
    assert cli("--version").out == f"pacsquared {version('pacsquared')}\n"


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("perdict", "did you mean predict?"),
        ("xyzzy", "choose from fit"),
        ("fit a.csv --out a.p2", "--target"),
        ("fit a.csv --target y --out a.p2 --members many", "--members"),
        ("fit a.csv --target y --out a.p2 --objective best", "first-order"),
        ("inspect --jsn a.csv", "--json"),
    ],
)
def test_a_misused_command_exits_with_2(cli, line, remedy):
    result = cli(*line.split())
    assert result.status == 2
    assert remedy in result.error


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("two\nlines"), 1, "two\\nlines"),
        (DivergenceError("lower the rate"), 1, "lower the rate"),
        (OSError(errno.ENOSPC, "No space left on device", "a.csv"), 1, "a.csv: No space left"),
        (MemoryError(), 1, "out of memory"),
        (RuntimeError("RESOURCE_EXHAUSTED: 9 TB"), 1, "out of memory"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_failure_is_one_line(cli, monkeypatch, error, status, message):
    monkeypatch.setattr(Reading, "table", mock.Mock(side_effect=error))
    result = cli("inspect", "a.csv")
    assert result.status == status
    assert message in result.error


def test_a_bug_is_not_hidden(cli, monkeypatch):
    monkeypatch.setattr(Reading, "table", mock.Mock(side_effect=RuntimeError("a bug")))
    with pytest.raises(RuntimeError, match="a bug"):
        cli("inspect", "a.csv")


def test_each_warning_is_one_notice(cli, monkeypatch):
    def warn(_):
        for message in ("first", "second", "first"):
            warnings.warn(message, DataWarning, stacklevel=1)

    monkeypatch.setattr(process, "dispatch", warn)
    before = warnings.showwarning
    assert cli().err == "note: first\nnote: second\n"
    assert warnings.showwarning is before


@pytest.fixture
def environment(tmp_path, monkeypatch):
    """A private copy of the environment, whose home and cache folders are temporary."""
    copy = {key: value for key, value in os.environ.items() if "CACHE" not in key}
    copy.pop("PYTHONUNBUFFERED", None)
    copy |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    monkeypatch.setattr(os, "environ", copy)
    return copy


def test_a_closed_pipe_ends_quietly(environment):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "pacsquared", "--help"]
    result = subprocess.run(
        command, stdout=writer, stderr=subprocess.PIPE, env=environment, check=False
    )
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


# Places where a signal's handler may find itself, as code that calls `stop` there.
PLACES = {
    "plain code": "stop()",
    "a collector's callback": "gc.callbacks.append(stop); gc.collect()",
    "a finaliser": "type('A', (), {'__del__': stop})()",
    "code that wraps errors": "type('A', (), {'a': type('B', (), {'__set_name__': stop})()})",
}


@pytest.mark.parametrize(
    ("number", "place"),
    [*itertools.product([signal.SIGINT, signal.SIGTERM], PLACES), (signal.SIGHUP, "plain code")],
)
@pytest.mark.usefixtures("ctrl_c")
def test_a_signal_during_a_write_keeps_the_old_file(environment, tmp_path, number, place):
    (out := tmp_path / "out.csv").write_text("old")
    script = f"""
import gc, signal
from pacsquared.cli import process
from pacsquared._storage.atomic import atomic_write
signal.signal(signal.SIGHUP, signal.SIG_DFL)
def stop(*_, pending=[{number:d}]):
    if pending:
        signal.raise_signal(pending.pop())
def write(_):
    with atomic_write({str(out)!r}):
        {PLACES[place]}
process.dispatch = write
process.main()
"""
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, env=environment, check=False
    )
    assert result.returncode == 128 + number
    assert b"Traceback" not in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "out.csv"]
    assert out.read_text() == "old"


def test_the_cache_is_private_and_drops_its_oldest_entries(environment, tmp_path, monkeypatch):
    cache.enable_compilation_cache()
    folder = tmp_path / "cache/pacsquared/jax"
    assert environment.pop("JAX_COMPILATION_CACHE_DIR") == str(folder)
    assert folder.stat().st_mode & 0o077 == 0
    for name, age in [("a-cache", 2), ("b-cache", 1), ("c-cache", 3)]:
        (folder / name).write_bytes(bytes(10))
        os.utime(folder / name, (age, age))
    monkeypatch.setattr(cache, "MAX_BYTES", 25)
    cache.enable_compilation_cache()
    assert {path.name for path in folder.iterdir()} == {"a-cache", "c-cache"}


def test_the_user_s_own_cache_setting_stands(environment, tmp_path):
    environment["JAX_COMPILATION_CACHE_DIR"] = ""
    cache.enable_compilation_cache()
    assert environment["JAX_COMPILATION_CACHE_DIR"] == ""
    assert list(tmp_path.iterdir()) == []


def test_an_unwritable_cache_is_not_used(environment, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    cache.enable_compilation_cache()
    assert "JAX_COMPILATION_CACHE_DIR" not in environment


@pytest.mark.parametrize("chosen", [False, True], ids=["default", "chosen"])
@pytest.mark.parametrize(
    ("name", "mode", "used"),
    [
        ("pacsquared/jax", 0o755, True),
        ("pacsquared/jax", 0o777, False),
        ("pacsquared/jax", 0o1777, False),
        ("pacsquared/jax/a-cache", 0o666, False),
        ("pacsquared", 0o777, False),
        ("", 0o777, False),
        ("", 0o1777, True),
    ],
)
def test_a_cache_that_others_can_write_is_not_used(
    environment, tmp_path, capsys, chosen, name, mode, used
):
    (folder := tmp_path / "cache/pacsquared/jax").mkdir(parents=True)
    (folder / "a-cache").touch(0o644)
    for level in (folder, *folder.parents[:2]):
        level.chmod(0o755)
    (path := tmp_path / "cache" / name).chmod(mode)
    if chosen:
        (tmp_path / "link").symlink_to(folder)
        environment["JAX_COMPILATION_CACHE_DIR"] = str(tmp_path / "link")
    cache.enable_compilation_cache()
    assert environment.get("JAX_COMPILATION_CACHE_DIR") == (str(folder) if used else None)
    assert (f"others can write to {path}:" in capsys.readouterr().err) != used


@pytest.mark.parametrize("members", [[], ["someone else"]])
def test_a_group_may_write_the_cache_only_if_it_is_the_user_alone(
    environment, tmp_path, monkeypatch, members
):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache").chmod(0o775)
    monkeypatch.setattr("pwd.getpwuid", lambda _: mock.Mock(pw_name="me"))
    monkeypatch.setattr("grp.getgrgid", lambda _: mock.Mock(gr_name="me", gr_mem=members))
    cache.enable_compilation_cache()
    assert ("JAX_COMPILATION_CACHE_DIR" in environment) == (not members)


def test_another_user_s_cache_is_not_used(environment, tmp_path, monkeypatch):
    (tmp_path / "cache").mkdir()
    if os.geteuid() == 0:
        os.chown(tmp_path / "cache", 12345, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    cache.enable_compilation_cache()
    assert "JAX_COMPILATION_CACHE_DIR" not in environment
