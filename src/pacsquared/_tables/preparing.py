"""A table's usable rows, read by their roles and encoded: what a fit or a diagnosis starts from."""

from dataclasses import dataclass, replace

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.likelihoods import BY_NAME
from pacsquared._core.likelihoods.base import Likelihood
from pacsquared._core.likelihoods.categorical import Categorical
from pacsquared._core.outcomes import Outcomes
from pacsquared._reading.messages import counted
from pacsquared._reading.schema import Column, Schema, infer_column
from pacsquared._reading.table import Table
from pacsquared._tables import targets as read
from pacsquared._tables.encoding import Encoder
from pacsquared._tables.learners.member import Features
from pacsquared._tables.learners.response import Response
from pacsquared._tables.outcomes import read_outcomes, without_open_ends
from pacsquared._tables.settings import Roles, Settings
from pacsquared.errors import InputError

_LEAST_ROWS = 4


@dataclass(frozen=True, eq=False)
class Labelled:
    """The rows that have targets and a weight above 0. The weights average 1."""

    table: Table
    targets: tuple[Column, ...]
    task_reason: str
    outcomes: Outcomes
    ordered: bool

    @property
    def y(self) -> Array:
        return self.outcomes.y

    @property
    def weights(self) -> Array:
        return self.outcomes.weights

    @property
    def labels(self) -> Array | None:
        return self.y[:, 0] if self.targets[0].levels else None


@dataclass(frozen=True, eq=False)
class Encoded:
    """Features, and all that was learned in making them.

    Attributes:
        response: That of the named likelihood, or else the normal one, with no link.
        values: The parsed columns.
    """

    schema: Schema
    exposure: Column | None
    encoder: Encoder
    response: Response
    values: list[Array]
    features: Features


def labelled_rows(
    table: Table, roles: Roles, settings: Settings, like: Labelled | None = None
) -> Labelled:
    """Read training rows, or given those as ``like``, the user's own validation rows."""
    weights = np.ones(len(table))
    if roles.weight is not None and (like is None or table.matches(roles.weight)):
        column = infer_column(table, roles.weight, "number")
        if not (weights := read.read_amounts(table, column, or_zero=True)).any():
            raise InputError(
                f"{table.source}: all weights are zero; at least one must be above zero"
            )
        if not weights.all():  # They go before anything looks at them.
            table, weights = table.take(weights > 0), weights[weights > 0]
    if like is None:
        _check_rows(table)
        task, reason = read.choose_task(table, roles, settings)
        order = settings.ordered or table.ordered.get(table.find(roles.targets[0]))
        targets = read.infer_targets(without_open_ends(table, roles), roles.targets, task, order)
        like = Labelled(table, targets, reason, None, order is not None and task != "regression")  # type: ignore[arg-type]
    labelled, outcomes = read_outcomes(table, like.targets, roles)
    table, weights = table if labelled.all() else table.take(labelled), weights[labelled]
    likelihood, (low, high) = _likelihood(like.targets, roles, settings), settings.declared
    for column, values in zip(like.targets, outcomes.y.T, strict=True):
        if (outside := ~likelihood.in_support(values) & outcomes.exact).any():
            expected = f"one of the {likelihood.support} that {settings.likelihood} allows"
            read.refuse(table, column.name, outside, expected)
        least, most = (values, values) if outcomes.ends is None else outcomes.ends.T
        if (outside := (most < low) | (least > high)).any():
            read.refuse(
                table, column.name, outside, f"a number within the bounds {low:g} to {high:g}"
            )
    return replace(like, table=table, outcomes=replace(outcomes, weights=weights / weights.mean()))


def encode(rows: Labelled, roles: Roles, settings: Settings, seen: Array | slice) -> Encoded:
    """Learn the encoding and the target's scaling from the ``seen`` rows, and encode all."""
    table, likelihood = rows.table, _likelihood(rows.targets, roles, settings)
    _check_rows(table)
    others = [
        name
        for name in (roles.weight, roles.exposure, roles.group, roles.event, roles.upper)
        if name is not None
    ]
    reserved = [table.find(name) for name in (*roles.targets, *others)]
    if len(set(reserved)) < len(reserved):
        raise InputError("a column is named twice among the targets and the other roles")
    # Typing very many columns is slow, so the size is checked before it too.
    settings.check_size(len(table.names) - len(reserved) - len(roles.drop), 1)
    keep = roles.keep if roles.time is None else (*roles.keep, roles.time)
    schema = Schema.infer(table, (*reserved, *roles.drop), roles.categorical, keep)
    if not schema.columns:
        raise InputError(f"{table.source} has no columns left to predict from; add a feature")
    for column, outcomes in zip(rows.targets, rows.y[seen].T, strict=True):
        read.check_spread(table.take(seen), column, outcomes)
    exposure = None if roles.exposure is None else infer_column(table, roles.exposure, "number")
    values, amounts = schema.parse(table), read.read_exposure(table, exposure)
    if roles.censored:  # Only a fit takes censoring, and it finds its own response.
        likelihood = BY_NAME["normal"]
    response = Response.fit(likelihood, rows.y[seen], rows.weights[seen], amounts[seen])
    response = replace(response, ordered=rows.ordered)
    time = None if roles.time is None else table.find(roles.time)
    encoder = Encoder.fit(schema.columns, [column[seen] for column in values], time)
    settings.check_size(sum(encoder.sizes[:3]), response.baseline.size)
    features = encoder.encode(schema.columns, values, amounts)
    return Encoded(schema, exposure, encoder, response, values, features)


def _check_rows(table: Table) -> None:
    if len(table) < _LEAST_ROWS:
        raise InputError(
            f"{table.source} has {counted(len(table), 'usable row')} (n_samples={len(table)}); "
            f"at least {_LEAST_ROWS} are needed, to hold some out"
        )


def _likelihood(targets: tuple[Column, ...], roles: Roles, settings: Settings) -> Likelihood:
    given = settings.likelihood
    if targets[0].levels:
        if roles.exposure is not None or given not in ("auto", "normal"):
            raise InputError("classification takes no likelihood or exposure; leave them out")
        if settings.bounds not in ("auto", None):
            raise InputError("classification takes no bounds; leave them out")
        return Categorical(len(targets[0].levels))
    if settings.ordered is not None:
        raise InputError("only classes have an order; ask for classification, or leave it out")
    if given == "auto":
        return BY_NAME["normal"]
    likelihood = BY_NAME[given] if isinstance(given, str) else given
    if roles.exposure is not None and not (likelihood.takes_exposure or given == "lognormal"):
        raise InputError(
            "an exposure needs a count likelihood, such as poisson, or gamma for amounts"
        )
    if roles.censored and given not in ("normal", "lognormal"):
        raise InputError('censoring needs the likelihood "auto", "normal" or "lognormal"')
    return likelihood
