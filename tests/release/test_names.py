"""Every public name of the release is there, and takes every call that it took."""

import importlib
import inspect
import re
import tomllib
from functools import reduce
from inspect import Parameter

import jax
import numpy as np
import optax
import pytest

import pacsquared as p2
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

from .recorded import FILES, init, log_likelihood, table

FILES = FILES / "format-1"
TRAIN, NEW = FILES / "train.csv", FILES / "new.csv"
SURFACE = tomllib.loads((FILES.parents[1] / "surface.toml").read_text(encoding="utf-8"))

pytestmark = pytest.mark.usefixtures("quick_compilation")

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
STARRED = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def entries(pattern):
    return [
        pytest.param(module, *match.groups(), id=f"{module}.{match[1]}")
        for module, lines in SURFACE["python"].items()
        for line in lines.splitlines()
        if (match := re.fullmatch(pattern, line))
    ]


NAMES, CALLS, ATTRIBUTES = entries(r"(\w+)"), entries(r"([\w.]+)\((.*)\)"), entries(r"(\w+): (.*)")


def find(module, name):
    return reduce(getattr, name.split("."), importlib.import_module(module))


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
            yield f"{was.name} is gone or has moved"
            continue
        kept.add(matches[0].name)
        default = matches[0].default
        if was.default is not was.empty and (
            default is was.empty or was.default not in (..., default)
        ):
            yield f"{was.name} has another default"
    for added in now:
        if added.name not in kept and added.default is added.empty and added.kind not in STARRED:
            yield f"{added.name} is newly required"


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


def test_every_line_of_the_surface_is_read():
    lines = [line for text in SURFACE["python"].values() for line in text.splitlines() if line]
    assert len(lines) == len(NAMES) + len(CALLS) + len(ATTRIBUTES)


@pytest.mark.parametrize("module", SURFACE["python"])
def test_a_module_exports_its_names(module):
    names = set(re.findall(r"^\w+", SURFACE["python"][module], re.MULTILINE))
    found = importlib.import_module(module)
    assert not [name for name in names if not hasattr(found, name)]
    assert names - {"__version__"} <= set(getattr(found, "__all__", names))


@pytest.mark.parametrize(("module", "name", "arguments"), CALLS)
def test_a_call_is_still_taken(module, name, arguments):
    function = find(module, name)
    if "." in name and inspect.isfunction(function):
        function = function.__get__(object())  # Bound, so that it loses `self`.
    assert not list(broken_calls(signature(arguments), inspect.signature(function)))


@pytest.mark.parametrize("kind", [PAC2Regressor, PAC2Classifier])
def test_the_defaults_that_may_change_are_the_old_ones_or_automatic(kind):
    defaults = kind().get_params()
    assert defaults["members"] in (4, None)
    assert defaults.get("likelihood", "auto") in ("normal", "auto")


def test_names_in_two_modules_are_one_class_with_its_old_bases():
    for module in ("pacsquared.errors", "pacsquared.objectives"):
        for name in re.findall(r"^\w+", SURFACE["python"][module], re.MULTILINE):
            assert find(module, name) is getattr(p2, name)
    assert issubclass(p2.InputError, ValueError)
    assert issubclass(p2.DivergenceError, ArithmeticError)
    assert issubclass(p2.DataWarning, UserWarning)
    assert issubclass(p2.NetworkModel, p2.Model)
    for objective in (p2.FirstOrder, p2.SecondOrder, p2.Mixture):
        assert issubclass(objective, p2.Objective)


def example(kind):
    """An instance, for classes that need not declare their attributes as a dataclass does."""
    if kind.__name__.startswith("PAC2"):
        return kind.load(FILES / f"{kind.__name__.removeprefix('PAC2').lower()}.p2")
    if kind in (p2.Distribution, p2.ClassDistribution):
        estimator = example(PAC2Regressor if kind is p2.Distribution else PAC2Classifier)
        return estimator.predict_distribution(table("format-1/new")[:2])
    if kind.__module__.startswith("pacsquared.torch"):
        import torch

        return kind(lambda: torch.nn.Linear(1, 1), vectorize=False)
    if kind.__name__ == "Predictor":
        return kind(print, find("pacsquared.numpyro", "AutoEnsemble")(print), {})
    arguments = {"AutoEnsemble": [print], "NetworkModel": [p2.Linear(1), p2.Normal()]}
    return kind(*arguments.get(kind.__name__, []))


@pytest.mark.parametrize(("module", "name", "attributes"), ATTRIBUTES)
def test_an_instance_has_its_attributes(module, name, attributes):
    kind = find(module, name)
    declared = {*dir(kind), *getattr(kind, "__dataclass_fields__", ())}
    if rest := set(attributes.split()) - declared:
        instance = example(kind)
        assert not [attribute for attribute in rest if not hasattr(instance, attribute)]


def lacking(value, part):
    return [name for name in SURFACE["parts"][part].split() if not hasattr(value, name)]


def test_jensens_bounds_unpack_in_order():
    found = p2.bounds.jensen(np.log([[0.1, 0.7], [0.6, 0.2]]))
    assert tuple(found) == (found.cross_entropy, found.tight, found.second_order, found.first_order)


def test_a_selection_and_a_certified_predictor_have_their_parts():
    selection = example(PAC2Regressor).selection_
    assert not lacking(selection, "selection")
    assert set(SURFACE["parts"]["curve"].split()) <= set(selection.curves["pac2t"])
    assert not lacking(p2.certify(FILES / "classifier.p2", NEW).predictor, "predictor")


def test_a_learners_step_has_its_parts():
    model = p2.Model(init, log_likelihood)
    learner = p2.Learner(model, p2.MeanField(), p2.SecondOrder(), optax.sgd(0.1), rows=3)
    batch = {"x": np.ones((3, 2), np.float32), "y": np.ones(3, np.float32)}
    state, terms = jax.eval_shape(lambda: learner.step(learner.init(0), batch, jax.random.key(0)))
    assert not lacking(state, "state")
    assert not lacking(terms, "terms")
    assert {"mean", "log_scale"} <= set(state.posterior)


# `diagnose` hands its arguments on, so only calling it shows which it takes.
def test_a_tables_diagnosis_takes_its_arguments_and_has_its_parts(trial):
    unset = dict.fromkeys(["task", "weight", "exposure", "group", "least_gain"])
    unset |= dict.fromkeys(["drop", "categorical", "keep"], ())
    settings = {"likelihood": "normal", "hidden": (), "steps": 200, "seed": 0, "progress": False}
    found = p2.diagnose(trial, target="response", **settings, **unset)
    assert found.finding == "misspecified"
    assert not lacking(found.first_order, "held_out_fit")
    assert not lacking(found.second_order, "held_out_fit")
    assert not lacking(found.regions[0], "region")
    assert not lacking(found.spreads[0], "spread")


def test_a_models_diagnosis_takes_its_arguments():
    unset = dict.fromkeys(["weights", "groups", "features", "least_gain"])
    settings = {"posterior": p2.Ensemble(), "training": p2.Training(), "seed": 0, "progress": False}
    too_few = {"x": np.ones((2, 2)), "y": np.ones(2)}
    with pytest.raises(p2.InputError, match="rows"):
        p2.diagnose(p2.Model(init, log_likelihood), data=too_few, **settings, **unset)
