"""The targets, scores and adjustments that a table's fit knows by name."""

from typing import Any

from pacsquared._checks import check_choice
from pacsquared._core.adjustments.base import Adjustment
from pacsquared._core.adjustments.scale import Scale
from pacsquared._core.adjustments.shift import Shift
from pacsquared._core.likelihoods import BY_NAME
from pacsquared._core.targets.amount import Amount
from pacsquared._core.targets.base import Target
from pacsquared._core.targets.latent import Latent
from pacsquared.errors import InputError
from pacsquared.objectives import CRPS, FirstOrder, Mixture, Score, SecondOrder

TARGETS: dict[str, type[Target]] = {
    "normal": Latent,
    "student-t": Target,
    "lognormal": Latent,
    "gamma": Amount,
    "hurdle-gamma": Amount,
    "poisson": Amount,
    "negative-binomial": Amount,
    "zero-inflated-poisson": Amount,
    "zero-inflated-negative-binomial": Amount,
}
SCORES: dict[str, Score] = {
    "crps": CRPS(),
    "first-order": FirstOrder(),
    "pac2": SecondOrder(tight=False),
    "pac2t": SecondOrder(),
    # A trace of first order pulls every head toward every row, so that none drifts while idle.
    "pacm": Mixture(0.995),
}
ADJUSTMENTS: dict[str, Adjustment] = {"scale": Scale(), "shift": Shift()}
_BUILT_IN = frozenset(["auto", *TARGETS, *SCORES, *ADJUSTMENTS])


def register(name: str, part: type[Target] | Score | Adjustment) -> None:
    """Make a part of your own known to the estimators, in this process.

    Args:
        name: What their ``likelihood``, ``objective`` or ``adjustments`` then takes.
        part: A subclass of ``Target``, a ``Score``, or an ``Adjustment`` that is yet to be fitted.
    """
    if not isinstance(name, str) or name in _BUILT_IN:
        raise InputError(f"the name {name!r} is taken, or is no text; choose another")
    if isinstance(part, Score):
        SCORES[name] = part
    elif isinstance(part, Adjustment):
        ADJUSTMENTS[name] = part
    elif isinstance(part, type) and issubclass(part, Target):
        TARGETS[name] = part
    else:
        raise InputError(f"expected a Target's class, a Score or an Adjustment, not {part!r:.80}")


def named(argument: str, given: Any, known: dict[str, Any], kind: type) -> Any:
    """Return the part that an argument is, or names."""
    if isinstance(given, kind):
        return given
    check_choice(argument, given, known)
    return known[given]


def posed(likelihood: Any) -> tuple[type[Target], Any]:
    """Return the kind of target for a likelihood or its name, and what its ``fit`` takes."""
    if not isinstance(likelihood, str):
        return Amount if likelihood.takes_exposure else Target, likelihood
    check_choice("likelihood", likelihood.removeprefix("rounded "), ["auto", *TARGETS])
    kind = TARGETS[likelihood.removeprefix("rounded ")]
    return kind, BY_NAME[likelihood] if kind in (Target, Amount) else likelihood
