"""What the site adds to the pages: the commands' help, examples, the changelog and MathML."""

import contextlib
import html
import io
import os
import re
from pathlib import Path
from typing import Any
from unittest import mock

from latex2mathml.converter import convert
from mkdocs.structure.files import File, Files

from pacsquared.cli.app import COMMANDS, dispatch

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
EXAMPLE_LINK = re.compile(r"\]\(((?:\.\./)*)\.\./examples/([\w-]+)\.(?:py|md)\)")
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def on_files(files: Files, config: Any) -> Files:
    """Give the changelog a page, and each script and each note on data in examples/."""
    changes = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "changelog.md", content=changes))
    for path in sorted([*EXAMPLES.glob("*.py"), *EXAMPLES.glob("*.md")]):
        text = path.read_text(encoding="utf-8")
        if path.suffix == ".py":
            text = f"# examples/{path.name}\n\n```python\n{text}```\n"
        files.append(File.generated(config, f"examples/{path.stem}.md", content=text))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Point links at those pages, and fill in the commands' help."""
    if "<!-- help -->" in markdown:
        markdown = markdown.replace("<!-- help -->", "\n".join(map(command_help, COMMANDS)))
    markdown = markdown.replace("../CHANGELOG.md", "changelog.md")
    return EXAMPLE_LINK.sub(r"](\1examples/\2.md)", markdown)


def on_page_content(content: str, **_: Any) -> str:
    """Turn TeX into MathML, which a browser draws with no script or font to fetch."""
    return FORMULA.sub(mathml, content)


def command_help(name: str) -> str:
    with (
        mock.patch.dict(os.environ, COLUMNS="78"),
        contextlib.redirect_stdout(io.StringIO()) as out,
    ):
        dispatch([name, "--help"])
    return f"## {name}\n\n```{{.text .help}}\n{out.getvalue().strip()}\n```\n"


def mathml(formula: re.Match[str]) -> str:
    # The converter knows the aligned environment only as align*.
    tex = html.unescape(formula[2]).replace("{aligned}", "{align*}")
    return convert(tex, display="block" if formula[1] == "div" else "inline")
