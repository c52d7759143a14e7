"""What a fit checks and changes when predictions may only rise, or only fall, with some columns.

Every head's location is then monotone in those columns, while its scale and its share read only the
others. A mixture of such heads is monotone in every quantile, and stays so under any shift or scale
that those columns do not change. The spread can still follow them, by the link and as heads
fan out.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.likelihoods import BY_NAME
from pacsquared._core.targets.amount import Amount
from pacsquared._core.targets.base import Target
from pacsquared._core.targets.latent import Latent
from pacsquared._reading.messages import listing, quote
from pacsquared._reading.schema import Column
from pacsquared._tables.settings import Roles, Settings
from pacsquared.errors import InputError

RAMPS = 6
"""Of a constrained column's rank. Any sum of them with weights of one sign is monotone."""


def check_monotone(roles: Roles, settings: Settings, targets: Sequence[Column]) -> None:
    """Refuse whatever the construction does not cover."""
    if not (named := set(roles.signs)):
        return
    if len(targets[0].levels) > 2:
        raise InputError(
            f"a monotone model needs numbers or two classes, but {quote(targets[0].name)} has "
            f"{len(targets[0].levels)}; merge them into two, or ask for regression"
        )
    if roles.base is not None:
        raise InputError("a base sets the mean, so constrain the base itself, or leave it out")
    if settings.learners != "auto" and not all(isinstance(each, str) for each in settings.learners):
        raise InputError("your own learners and estimators may not be monotone; leave them out")
    own = settings.likelihood not in ("auto", *BY_NAME, *BY_NAME.values())
    if own or any(each not in ("scale", "shift") for each in settings.adjustments):
        raise InputError("your own likelihood or adjustment may not be monotone; leave it out")
    if both := {*roles.increasing} & {*roles.decreasing}:
        raise InputError(f"{quote(both.pop())} is both increasing and decreasing; choose one")
    if both := named & {*roles.conformal_by}:
        raise InputError(
            f"intervals that are calibrated within groups of {quote(both.pop())} cannot be "
            "monotone in it; choose one of the two"
        )
    if roles.time in named:
        raise InputError(
            "the memory sets the course over time, so it takes no constraint; constrain a copy of "
            "the column, and name no time"
        )
    others = *roles.targets, roles.weight, roles.exposure, roles.group, roles.event, roles.upper
    if both := named & {*others}:
        raise InputError(f"{quote(both.pop())} is not a feature, so it takes no constraint")


def column_signs(roles: Roles, columns: Sequence[Column]) -> Array | None:
    """Return -1, 0 or 1 for each numeric column. One that was left out changes no prediction."""
    named = roles.signs
    others = dict.fromkeys(c.name for c in columns if c.kind == "category" or c.is_wide)
    if labels := [quote(name) for name in others if name in named]:
        raise InputError(
            f"only numbers, dates and flags can be monotone, unlike {listing(labels)}; "
            "number the labels in their order"
        )
    signs = np.array([named.get(c.name, 0) for c in columns if c.kind != "category"], int)
    return signs if signs.any() else None


def ramps(signs: Array) -> Array:
    """The inputs that are ramps. They come after the constrained columns themselves."""
    tied = np.flatnonzero(signs)
    return tied[len(tied) // (1 + RAMPS) :]


def steady(target: Target) -> Target:
    """Drop the limit that narrows a head as it nears the largest outcome: its top would fall."""
    if isinstance(target, Latent):
        return replace(target, exponential=(False,) * target.width)
    return target.steadied() if isinstance(target, Amount) else target


def moving(target: Target) -> Array:
    """Mark with 1 the parameters that may follow a column that the outcome rises with."""
    if target.classifies:
        return np.array([0.0, 1.0])
    return np.asarray(target.likelihood.exposed(np.zeros(target.likelihood.size), 1.0))


def described(roles: Roles, targets: Sequence[Column]) -> str | None:
    classes = targets[0].levels
    subject = f"the chance of {quote(classes[1])}" if classes else "the mean, like every quantile,"
    ways = {"never falls with": roles.increasing, "never rises with": roles.decreasing}
    said = [f"{way} {listing(list(map(quote, own)), most=8)}" for way, own in ways.items() if own]
    return f"{subject} {', and '.join(said)}" if said else None
