"""A repair as the formula and the family of a Bambi model."""

import re
from dataclasses import replace
from typing import Any

from pacsquared._analysis.diagnosis.repairs import Repair

# By the kind of repair, from the model's family to the mended one.
_FAMILIES: dict[str, dict[str, str]] = {
    "over-dispersion": {
        "poisson": "negativebinomial",
        "binomial": "beta_binomial",
        "exponential": "weibull",
        "zero_inflated_poisson": "zero_inflated_negativebinomial",
        "hurdle_poisson": "hurdle_negativebinomial",
    },
    "under-dispersion": {"exponential": "weibull"},
    "extra zeros": {n: f"zero_inflated_{n}" for n in ("poisson", "negativebinomial", "binomial")},
    "heavy tails": {"gaussian": "t", "laplace": "t"},
}
_TERMS = {
    "predictor": "{0}",
    "curve": "bs({0}, df=4)",
    "interaction": "{0}:{1}",
    "varying intercept": "(1 | {0})",
    "varying slope": "({0} | {1})",
}
_SCALES = {"gaussian": "sigma", "t": "sigma", "laplace": "b", "gamma": "alpha", "weibull": "alpha"}


def in_bambi(repair: Repair, model: Any, groups: str | None) -> Repair:
    """``groups`` is the column that the repair may know only as "group"."""
    kind, family, others = repair.kind, model.family.name, list(model.formula.additionals)
    columns = [groups if name == "group" and groups else name for name in repair.columns]
    if any(name not in model.data for name in columns):
        return repair
    names = [name if name.isidentifier() else f"`{name}`" for name in columns]
    response, terms = model.formula.main.split("~", 1)[0].strip(), _terms(model.formula.main)
    if kind in _TERMS:
        covered = {"curve": names[0], "varying slope": f"(1|{names[-1]})"}.get(kind)
        terms = [term for term in terms if term.replace(" ", "") != covered]
        terms.append(_TERMS[kind].format(*names))
    elif kind == "log scale" and family in ("gaussian", "t") and "(" not in response:
        response = f"log({response})"
    elif kind == "spread" and family in _SCALES:
        common = names or [term for term in terms if "|" not in term]
        old = [each for each in others if each.split("~")[0].strip() == _SCALES[family]]
        common = list(dict.fromkeys([*(term for each in old for term in _terms(each)), *common]))
        others = [each for each in others if each not in old]
        others.append(f"{_SCALES[family]} ~ {' + '.join(common) or 1}")
    elif (family := _FAMILIES.get(kind, {}).get(family)) is None:
        return repair
    main = f"{response} ~ {' + '.join(terms)}"
    written = f"bmb.Formula{(main, *others)!r}" if others else repr(main)
    words = f"{repair.description} In Bambi: {written}, family={family!r}."
    formula = (main, *others) if others else main
    return replace(repair, description=words, formula=formula, family=family)


def _terms(formula: str) -> list[str]:
    """Split the right-hand side at each plus that is outside any brackets."""
    terms: list[str] = []
    for piece in formula.split("~", 1)[1].split("+"):
        if terms and len(re.findall(r"[({\[]", terms[-1])) > len(re.findall(r"[)}\]]", terms[-1])):
            terms[-1] += f"+{piece}"
        else:
            terms.append(piece)
    return [term.strip() for term in terms]
