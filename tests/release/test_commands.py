"""The release's commands, flags, output columns, JSON keys and exit statuses."""

import json
import os
import re
import subprocess
import sys
import tomllib
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from pacsquared.cli import run

from .recorded import FILES, command, output

FILES = FILES / "format-1"
TRAIN, NEW = FILES / "train.csv", FILES / "new.csv"
SURFACE = tomllib.loads((FILES.parents[1] / "surface.toml").read_text(encoding="utf-8"))

pytestmark = pytest.mark.usefixtures("quick_compilation")

COMMANDS = [name for name in SURFACE["flags"] if name != "reading"]
# With these a command waits for other hosts, so they are only looked for in the help.
NETWORKED = ("--coordinator", "--hosts", "--host")


def usage(name):
    """A command's arguments, and the values that each of its flags takes."""
    line = f"{SURFACE['flags'][name]} {SURFACE['flags']['reading']}"
    arguments, *flags = re.split(r" (?=--)", line)
    pairs = (flag.partition(" ")[::2] for flag in flags)
    return arguments.split(), {flag: values.split("|") if values else [] for flag, values in pairs}


def test_the_overview_lists_every_command():
    assert set(COMMANDS) <= set(re.findall(r"^ +(\w+)  ", output("--help"), re.MULTILINE))
    assert re.fullmatch(r"pacsquared \d\S+\n", output("--version"))


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_lists_every_flag_with_its_default(name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    text = output(name, "--help")
    for flag, values in usage(name)[1].items():
        line = re.search(rf"^\W*(--[\w-]+ )?{flag}\s.*", text, re.MULTILINE)
        assert line, flag
        for default in (value[1:] for value in values if value.startswith("=")):
            assert f"[default: {default}]" in line[0]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_and_choice_is_understood(name, tmp_path):
    """Each line gets as far as looking for its table, which is not there."""
    paths = {"MODEL": FILES / "regressor.p2", "DATA": tmp_path / "absent.csv"}
    paths |= {"OUT": tmp_path / "out.csv", "PAGE": tmp_path / "page.html"}
    arguments, flags = usage(name)
    flags = {flag: values for flag, values in flags.items() if flag not in NETWORKED}
    for turn in range(max(map(len, flags.values()))):
        line = list(arguments)
        for flag, values in flags.items():
            if flag != ("--header", "--no-header")[turn % 2]:
                line += [flag, values[turn % len(values)].lstrip("=")] if values else [flag]
        if "--no-header" in line:
            del line[line.index("--header-line") : line.index("--header-line") + 2]
        status, _, err = command(name, *(paths.get(word, word) for word in line))
        assert (status, "absent.csv" in err) == (1, True), (line, err)


@pytest.mark.parametrize(("line", "header"), SURFACE["columns"].items())
def test_predict_writes_its_columns_in_order(line, header, tmp_path):
    name, *flags = line.split()
    pd.read_csv(NEW).assign(mean=0).to_csv(tmp_path / "new.csv", index=False)
    written = output("predict", FILES / f"{name}.p2", tmp_path / "new.csv", *flags)
    names = header.split()
    assert [each for each in written.splitlines()[0].split(",") if each in names] == names


def paths_in(value):
    if isinstance(value, list):
        return {path for each in value for path in paths_in(each)}
    if not isinstance(value, dict):
        return set()
    return {*value, *(f"{key}.{path}" for key in value for path in paths_in(value[key]))}


@pytest.mark.parametrize("case", SURFACE["json"])
def test_json_has_its_keys(case, trial, tmp_path):
    data, rng = tmp_path / "data.csv", np.random.default_rng(0)
    if case.startswith("combine"):
        values = rng.integers(0, 2, (40, 3)) if "votes" in case else -rng.random((40, 3))
        pd.DataFrame(values, columns=["a", "b", "c"]).to_csv(data, index=False)
    else:
        trial.to_csv(data, index=False)
    linear = [data, "--target", "response", "--hidden", "none", "--steps", 200]
    arguments = {
        "inspect": [TRAIN],
        "fit": [*linear, "--posterior", "point", "--validation", data, "--out", tmp_path / "m.p2"],
        "evaluate-numbers": [FILES / "regressor.p2", NEW],
        "evaluate-classes": [FILES / "classifier.p2", NEW],
        "diagnose": linear,
        "combine": [data],
        "combine-votes": [data, "--votes", "c"],
        "certify-numbers": [FILES / "regressor.p2", NEW],
        "certify-classes": [FILES / "classifier.p2", NEW],
    }[case]
    found = json.loads(output(case.split("-")[0], *arguments, "--json"))
    assert not set(SURFACE["json"][case].split()) - paths_in(found)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        (["predict", TRAIN, NEW], 1),
        (["predict", FILES / "regressor.p2", NEW, "--level", 90], 1),
        (["predict", FILES / "regressor.p2"], 2),
        (["inspect", NEW, "--no-such-flag"], 2),
        (["no-such-command"], 2),
    ],
)
def test_a_failure_has_its_status_and_one_line(line, status):
    found, out, err = command(*line)
    assert (found, out) == (status, "")
    assert re.fullmatch(r"error: .*\n", err)


@pytest.mark.parametrize(
    ("event", "status"), [(KeyboardInterrupt, 130), (BrokenPipeError, 141), (MemoryError, 1)]
)
def test_an_event_while_writing_has_its_status(event, status):
    with mock.patch("sys.stdout", mock.Mock(**{"write.side_effect": event})):
        assert run(["inspect", str(NEW), "--json"]) == status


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
