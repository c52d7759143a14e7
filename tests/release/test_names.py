"""The names that the last release's manual showed are there, and take the calls that they took."""

import importlib
import inspect
import re
from functools import reduce
from inspect import Parameter

import pytest

import pacsquared as p2

from .recorded import FILES, bayesian_problem, table
from .surface import BREAKS, SURFACE, unlisted

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
STARRED = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
LINE = re.compile(r"(?P<name>[\w.]+)(\((?P<arguments>.*)\)|: (?P<attributes>.*))?")


def broken_calls(old, new):
    """Name each argument by which a call that suits the signature ``old`` could go wrong."""
    before, now = list(old.parameters.values()), list(new.parameters.values())
    kept = set()
    for position, was in enumerate(before):
        if was.kind in STARRED:
            matches = [p for p in now if p.kind == was.kind]
        elif was.kind in POSITIONAL:
            matches = [p for p in now[position : position + 1] if p.kind in POSITIONAL]
        else:
            matches = now
        if was.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
            kinds = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
            matches = [p for p in matches if p.name == was.name and p.kind in kinds]
        if not matches:
            yield was.name
            continue
        kept.add(matches[0].name)
        default = matches[0].default
        if was.default is not was.empty and (
            default is was.empty or was.default not in (..., default)
        ):
            yield was.name
    for added in now:
        if added.name not in kept and added.default is added.empty and added.kind not in STARRED:
            yield added.name


def signature(arguments):
    names = {name: getattr(p2, name) for name in ("Ensemble", "SecondOrder", "Training")}
    return inspect.signature(eval(f"lambda {arguments}: None", names))


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        ("a, b=1, *, c=2", False),
        ("a, b=1, c=0, *, d=3", False),
        ("a, *, b=1, c=2", True),
        ("a, x=0, b=1, *, c=2", True),
        ("a, /, b=1, *, c=2", True),
        ("x, b=1, *, c=2", True),
        ("a, b=2, *, c=2", True),
        ("a, b=1, *, c", True),
        ("a, b=1, **options", True),
        ("a, b=1, *, c=2, d", True),
    ],
)
def test_the_comparison_allows_only_additions(new, broken):
    assert any(broken_calls(signature("a, b=1, *, c=..."), signature(new))) == broken


def example(kind):
    """An instance, for classes that need not declare their attributes as a dataclass does."""
    name = "format-2/classifier" if "Class" in kind.__name__ else "format-2/rounded"
    if kind.__name__.startswith("PAC2"):
        return kind.load(FILES / f"{name}.p2")
    if kind in (p2.Distribution, p2.ClassDistribution):
        estimator = "PAC2Regressor" if kind is p2.Distribution else "PAC2Classifier"
        return example(find(f"sklearn.{estimator}")).predict_distribution(table(name))
    if kind.__module__.startswith("pacsquared.torch"):
        import torch

        return kind(lambda: torch.nn.Linear(1, 1), vectorize=False)
    if kind.__name__ == "Predictor":
        name = f"format-2/{kind.__module__.split('.')[1]}"
        return kind.load(FILES / f"{name}.predictor", bayesian_problem(name)[1])
    return kind


def find(name):
    first, *rest = name.split(".")
    if first in SURFACE["python"]:
        return reduce(getattr, rest, importlib.import_module(f"pacsquared.{first}"))
    return reduce(getattr, [first, *rest], p2)


def broken(name, arguments, attributes):
    try:
        found = find(name)
    except AttributeError:
        yield name
        return
    if arguments is not None:
        if inspect.isfunction(found) and inspect.isclass(find(name.rpartition(".")[0] or name)):
            found = found.__get__(object())  # Bound, so that it loses `self`.
        calls = broken_calls(signature(arguments), inspect.signature(found))
        yield from (f"{name}({argument})" for argument in calls)
    if attributes is not None:
        declared = [key for base in found.__mro__ for key in inspect.get_annotations(base)]
        if rest := set(attributes.split()) - {*dir(found), *declared}:
            instance = example(found)
            yield from (f"{name}.{key}" for key in sorted(rest) if not hasattr(instance, key))


@pytest.mark.parametrize("module", SURFACE["python"])
def test_a_module_has_its_names_arguments_and_attributes(module):
    prefix = "" if module == "pacsquared" else f"{module}."
    lines = [LINE.fullmatch(prefix + line) for line in SURFACE["python"][module].splitlines()]
    assert unlisted(each for line in lines for each in broken(**line.groupdict())) == []


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("Gone", ["Gone"]),
        ("Prior.gone()", ["Prior.gone"]),
        ("Prior: scale gone", ["Prior.gone"]),
        ("Prior.log_prob(params, gone=1)", ["Prior.log_prob(gone)"]),
        ("bounds.kl_inverse(mean, budget, *, gone)", ["bounds.kl_inverse(gone)"]),
    ],
)
def test_what_is_gone_is_found(line, found):
    assert list(broken(**LINE.fullmatch(line).groupdict())) == found


def test_the_errors_have_their_bases():
    assert issubclass(p2.InputError, ValueError)
    assert issubclass(p2.DivergenceError, ArithmeticError)
    assert issubclass(p2.DataWarning, UserWarning)


@pytest.mark.parametrize("name", BREAKS)
def test_the_changelog_names_a_break(name):
    text = (FILES.parents[2] / "CHANGELOG.md").read_text(encoding="utf-8")
    steps = re.search(r"^### What you must do$(.*?)^## ", text, re.MULTILINE | re.DOTALL)[1]
    words = re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", steps)))
    assert re.findall(r"[\w-]+", name)[-1] in words
