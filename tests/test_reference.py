"""The reference lists every public name, each has a docstring, and the examples in them run."""

import ast
import doctest
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import pacsquared

SOURCE = Path(pacsquared.__file__).parent
PAGES = (Path(__file__).parents[1] / "docs" / "reference").glob("*.md")
LISTED = {n for page in PAGES for n in re.findall(r"^::: (\S+)$", page.read_text("utf-8"), re.M)}

# The command line has a reference of its own, and the other two are exported by the package.
MODULES = ["pacsquared"] + [
    f"pacsquared.{module.name}"
    for module in pkgutil.iter_modules([str(SOURCE)])
    if module.name[0] != "_" and module.name not in ("cli", "errors", "objectives")
]
WITH_EXAMPLES = [
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]
JAX_HOOKS = ("tree_flatten", "tree_unflatten")


def public(name):
    module = importlib.import_module(name)
    found = {f"{name}.{each}": getattr(module, each) for each in module.__all__}
    return {path: thing for path, thing in found.items() if not inspect.ismodule(thing)}


def undocumented(path, thing):
    """The thing itself, and those of its methods and properties that are this package's."""
    # A dataclass without a docstring is given its signature as one.
    if not thing.__doc__ or thing.__doc__.startswith(f"{thing.__name__}("):
        yield path
    for owner in getattr(thing, "__mro__", ()):
        for name, member in vars(owner).items() if owner.__module__.startswith("pacsq") else ():
            method = inspect.isfunction(member) or isinstance(member, property | classmethod)
            shown = name[0] != "_" and name not in JAX_HOOKS
            if method and shown and not inspect.getdoc(getattr(thing, name)):
                yield f"{path}.{name}"


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_is_in_the_reference(module):
    assert module in LISTED or [path for path in public(module) if path not in LISTED] == []


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_has_a_docstring(module):
    assert [gap for item in public(module).items() for gap in undocumented(*item)] == []


@pytest.mark.usefixtures("quick_compilation")
@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # From the source, as some classes give their public module for their own.
    tree, runner = (
        ast.parse(inspect.getsource(importlib.import_module(module))),
        doctest.DocTestRunner(),
    )
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            runner.run(
                doctest.DocTestParser().get_doctest(
                    ast.get_docstring(node) or "", {}, module, None, 0
                )
            )
    failed, attempted = runner.summarize(verbose=False)
    assert attempted
    assert not failed
