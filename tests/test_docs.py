"""Run the ```python and ```sh blocks of the README and the docs.

A page's blocks run in order, in one namespace, in a folder that holds a copy of examples/. A block
that follows the line `<!-- not run -->` is skipped.
"""

import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
import types
from pathlib import Path

import pytest

from pacsquared.cli import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EVERY_PAGE = [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]

BLOCK = re.compile(
    r"(?P<skip><!-- not run -->\s*)?^(?P<indent> *)```(?P<language>\w*)\n(?P<code>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)


def run_page(page):
    text = page.read_text(encoding="utf-8")
    namespace = vars(sys.modules["page"])
    for block in BLOCK.finditer(text):
        code = textwrap.dedent(block["code"])
        if block["skip"]:
            continue
        assert block["language"] not in ("py", "bash", "shell"), "Use ```python or ```sh."
        if block["language"] == "python":
            # The padding makes a traceback point at the page's own line.
            padding = "\n" * text.count("\n", 0, block.start("code"))
            exec(compile(padding + code, page, "exec"), namespace)
        elif block["language"] == "sh":
            run_shell(code)


def run_shell(code):
    """Run plain `pacsquared` lines in this process, to share compiled code, and others in bash."""
    lines = code.replace("\\\n", " ").splitlines()
    for plain, group in itertools.groupby(lines, key=is_plain_command):
        if plain:
            for line in group:
                assert run(shlex.split(line, comments=True)[1:]) == 0, line
        else:
            subprocess.run(["bash", "-euo", "pipefail", "-c", "\n".join(group)], check=True)


def is_plain_command(line):
    return line.startswith("pacsquared ") and not re.search(r"[|&;<>$*`]", line.split(" #")[0])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    # Dataclasses and pickle look a class's module up by name.
    monkeypatch.setitem(sys.modules, "page", types.ModuleType("page"))
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page, folder):
    run_page(page)


@pytest.mark.parametrize(
    ("block", "error"),
    [
        ("```python\nx = 0\n```\n```python\n1 / x\n```", ZeroDivisionError),
        ("```sh\nfalse\ntrue\n```", subprocess.CalledProcessError),
        ("- A list:\n  ```sh\n  pacsquared \\\n    dance\n  ```", AssertionError),
    ],
    ids=["python", "bash", "pacsquared"],
)
def test_a_broken_block_fails_unless_it_is_marked(block, error, folder):
    page = folder / "page.md"
    page.write_text(f"<!-- not run -->\n```python\nraise KeyError\n```\n{block}\n")
    with pytest.raises(error):
        run_page(page)


@pytest.mark.parametrize("page", EVERY_PAGE, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    links = re.findall(r"\]\((?!\w+:)([^)#\s]+)[^)\s]*\)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
