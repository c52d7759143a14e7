"""Which of a table's rows can be used, and how its columns become a network's inputs."""

import jax
import numpy as np

from pacsquared._arrays import Array
from pacsquared._engine.likelihoods import Counts
from pacsquared._engine.trees import size
from pacsquared._reading.messages import counted
from pacsquared._reading.schema import Column, Schema, infer_column
from pacsquared._reading.table import Table
from pacsquared._tabular import targets as read
from pacsquared._tabular.model import Layout
from pacsquared._tabular.recipe.encoding import Encoder
from pacsquared._tabular.recipe.heads import LIKELIHOODS, ClassHead, Head, NumericHead
from pacsquared._tabular.recipe.runs import DRAWS_KEPT
from pacsquared._tabular.settings import MAX_PARAMETERS, Roles, Settings
from pacsquared.errors import InputError

_LEAST_ROWS = 4


def check_rows(table: Table) -> None:
    if len(table) < _LEAST_ROWS:
        raise InputError(
            f"{table.source} has {counted(len(table), 'usable row')} (n_samples={len(table)}); "
            f"at least {_LEAST_ROWS} are needed, to hold some out"
        )


def weighted_rows(table: Table, name: str | None) -> tuple[Table, Array | None]:
    """Drop rows of weight 0 before anything looks at them."""
    if name is None:
        return table, None
    weights = read.read_amounts(table, infer_column(table, name, "number"), or_zero=True)
    if not weights.any():
        raise InputError(f"{table.source}: all weights are zero; at least one must be above zero")
    return (table, weights) if weights.all() else (table.take(weights > 0), weights[weights > 0])


def labelled_rows(
    table: Table, targets: tuple[Column, ...], weights: Array | None, settings: Settings
) -> tuple[Table, Array, Array | None]:
    """Keep the rows that have targets, with weights that average 1."""
    labelled, y = read.read_targets(table, targets)
    table = table if labelled.all() else table.take(labelled)
    likelihood = LIKELIHOODS[settings.likelihood]
    for column, values in zip(targets, y.T, strict=True):
        if column.kind != "category" and (outside := ~likelihood.admits(values)).any():
            expected = f"one of the {likelihood.support} that {settings.likelihood} allows"
            read.refuse(table, column.name, outside, expected)
    return table, y, None if weights is None else weights[labelled] / weights[labelled].mean()


def lay_out(
    table: Table,
    roles: Roles,
    settings: Settings,
    targets: tuple[Column, ...],
    y: Array,
    weights: Array | None,
    unseen: Array,
) -> tuple[Layout, list[Array]]:
    """Learn the encoding from all rows but ``unseen``. Also return the parsed features."""
    others = [name for name in (roles.weight, roles.exposure, roles.group) if name is not None]
    reserved = [table.find(name) for name in (*roles.targets, *others)]
    if len(set(reserved)) < len(reserved):
        raise InputError("a column is named twice among the targets, weight, exposure and group")
    # Typing very many columns is slow, so the first layer alone is checked before it.
    features = len(table.names) - len(reserved) - len(roles.drop)
    _check_size(features * (settings.layers or (1,))[0], settings)
    keep = roles.keep if roles.time is None else (*roles.keep, roles.time)
    schema = Schema.infer(table, (*reserved, *roles.drop), roles.categorical, keep)
    if not schema.columns:
        raise InputError(f"{table.source} has no columns left to predict from; add a feature")
    values = schema.parse(table)
    seen = np.setdiff1d(np.arange(len(y)), unseen) if len(unseen) else slice(None)
    exposure = None if roles.exposure is None else infer_column(table, roles.exposure, "number")
    head: Head
    if targets[0].kind == "category":
        if exposure is not None or settings.likelihood != "normal":
            raise InputError("classification takes no likelihood or exposure; leave them out")
        shares = None if weights is None else weights[seen]
        head = ClassHead.fit(y[seen], len(targets[0].levels), shares)
    else:
        if exposure is not None and not isinstance(LIKELIHOODS[settings.likelihood], Counts):
            raise InputError("an exposure needs a count likelihood, such as poisson")
        seen_rows = table.take(seen)
        for column, outcomes in zip(targets, y[seen].T, strict=True):
            read.check_spread(seen_rows, column, outcomes)
        amounts = read.read_amounts(table, exposure, or_zero=False)[seen] if exposure else None
        head = NumericHead.fit(settings.likelihood, y[seen], amounts)
    encoder = Encoder.fit(schema.columns, [column[seen] for column in values])
    layout = Layout(schema, targets, exposure, encoder, head, settings.layers)
    _check_size(size(jax.eval_shape(layout.model.init, np.zeros(2, np.uint32))), settings)
    return layout, values


def _check_size(parameters: int, settings: Settings) -> None:
    kept = {"ensemble": settings.members, "point": 1}.get(settings.posterior, DRAWS_KEPT)
    if kept * parameters > MAX_PARAMETERS:
        raise InputError(
            f"the members would have {kept * parameters:,} parameters or more, and the limit is "
            f"{MAX_PARAMETERS:,}; use fewer members, narrower hidden layers or fewer columns"
        )
