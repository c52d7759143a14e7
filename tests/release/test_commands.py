"""The commands, flags, columns, JSON keys and statuses that the last release's manual showed."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pacsquared as p2

from .recorded import FILES, beside, command, output
from .surface import BREAKS, SURFACE, unlisted

pytestmark = pytest.mark.usefixtures("quick_compilation")

MODEL, NEW = FILES / "format-2/regressor.p2", FILES / "format-2/new.csv"
COMMANDS = [name for name in SURFACE["flags"] if name not in ("reading", *BREAKS)]
# With these a command waits for other hosts, so they are only looked for in the help.
NETWORKED = ("--coordinator", "--hosts", "--host")


def usage(name):
    """A command's arguments, and the values that each of its flags takes."""
    line = f"{SURFACE['flags'][name]} {SURFACE['flags']['reading']}"
    arguments, *flags = re.split(r" (?=--)", line)
    pairs = (flag.partition(" ")[::2] for flag in flags)
    return arguments.split(), {flag: values.split("|") if values else [] for flag, values in pairs}


def test_the_overview_lists_every_command():
    assert set(COMMANDS) <= set(re.findall(r"\w+", output("--help")))
    assert p2.__version__ in output("--version")


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_lists_every_flag_with_its_default(name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    text = output(name, "--help")

    def shown(flag, values):
        line = re.search(rf"^\W*(--[\w-]+ )?{flag}\s.*", text, re.MULTILINE)
        return line and all(f"default: {v[1:]}]" in line[0] for v in values if v[0] == "=")

    assert unlisted(f"{name} {f}" for f, v in usage(name)[1].items() if not shown(f, v)) == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_and_choice_is_understood(name, tmp_path):
    """Each line gets as far as looking for its table, which is not there."""
    paths = {"MODEL": MODEL, "DATA": tmp_path / "absent.csv"}
    paths |= {"OUT": tmp_path / "out.csv", "PAGE": tmp_path / "page.html"}
    arguments, flags = usage(name)
    needed = {flag: flags[flag][0] for flag in ("--target", "--out") if flag in flags}
    for flag, values in flags.items():
        if flag in NETWORKED or f"{name} {flag}" in BREAKS:
            continue
        for value in values or [None]:
            given = needed | {flag: value and value.lstrip("=")}
            line = [*arguments, *(word for pair in given.items() for word in pair if word)]
            status, _, err = command(name, *(paths.get(word, word) for word in line))
            assert (status, "absent.csv" in err) == (1, True), (line, err)


@pytest.mark.parametrize(("line", "header"), SURFACE["columns"].items())
def test_a_command_writes_its_columns_in_order(line, header, tmp_path):
    name, model, *flags = line.split()
    pd.read_csv(beside(model, "new")).assign(mean=0).to_csv(tmp_path / "new.csv", index=False)
    written = output(name, FILES / f"{model}.p2", tmp_path / "new.csv", *flags)
    names = header.split()
    assert [each for each in written.splitlines()[0].split(",") if each in names] == names


def made_up(kind):
    rng = np.random.default_rng(0)
    if kind == "trial":
        dose, side, noise = rng.normal(size=(3, 200))
        return pd.DataFrame({"dose": dose, "response": 4 * np.sign(side) * dose + noise})
    values = rng.integers(0, 2, (40, 3)) if kind == "votes" else -rng.random((40, 3))
    return pd.DataFrame(values, columns=["a", "b", "c"])


@pytest.mark.parametrize(("line", "keys"), SURFACE["json"].items(), ids=list(SURFACE["json"]))
def test_json_has_its_keys(line, keys, tmp_path):
    name, source, *flags = line.split()
    if "/" in source:
        inputs = [FILES / f"{source}.p2", beside(source, "new")]
    else:
        inputs = [tmp_path / "data.csv"]
        made_up(source).to_csv(inputs[0], index=False)
    found = json.loads(output(name, *inputs, *flags, "--json"))
    assert unlisted(f"{name} --json {key}" for key in keys.split() if key not in found) == []


@pytest.mark.parametrize(
    ("line", "status"),
    [
        (["predict", NEW, NEW], 1),
        (["predict", MODEL, NEW, "--level", 90], 1),
        (["predict", MODEL], 2),
        (["inspect", NEW, "--no-such-flag"], 2),
        (["no-such-command"], 2),
    ],
)
def test_a_failure_has_its_status_and_one_line(line, status):
    found, out, err = command(*line)
    assert (found, out) == (status, "")
    assert re.fullmatch(r"error: .*\n", err)


def test_termination_has_its_status():
    line = [sys.executable, "-m", "pacsquared", "inspect", "-"]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": ""}
    with subprocess.Popen(line, stdin=subprocess.PIPE, env=environment) as process:
        # More than a pipe holds, so this returns only once the command is reading.
        process.stdin.write(b"a,b\n" + b"1,2\n" * 300_000)
        process.stdin.flush()
        process.terminate()
        process.stdin.close()
        assert process.wait(timeout=60) == 143
