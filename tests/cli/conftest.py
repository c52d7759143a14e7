import csv
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from pacsquared.cli import run


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out, newline="")))

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        """The message of a failed command, which must be one line after any notices."""
        assert self.status != 0
        assert self.out == ""
        (line,) = (line for line in self.err.splitlines() if not line.startswith("note: "))
        assert line.startswith("error: ")
        return line


@pytest.fixture(scope="session")
def cli():
    """Run a command in this process."""

    def call(*arguments, stdin=b"", terminal=False):
        out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
        err.isatty = lambda: terminal
        piped = io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin)))
        with redirect_stdout(out), redirect_stderr(err), mock.patch("sys.stdin", piped):
            status = run(list(map(str, arguments)))
        out.flush()
        return Result(status, out.buffer.getvalue().decode(), err.getvalue())

    return call


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[2] / "examples"
