"""What a table model can tell a certificate: its bins, and whether the rows are fit to use."""

import math
from typing import Any

import numpy as np

from pacsquared._analysis.predictors import check_uncensored
from pacsquared._arrays import Array
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._reading.table import Table
from pacsquared._tables.model import TableModel
from pacsquared._tables.overlap import refuse_copies
from pacsquared._tables.predictor import TablePredictor, constant, rows_seen
from pacsquared._tables.targets import read_targets
from pacsquared.errors import InputError

_BINS = 10


def check_certifiable(model: TableModel) -> None:
    if len(model.targets) > 1:
        raise InputError("a certificate covers one target; fit a model for each")
    if model.held_out_by is not None:
        raise InputError(
            f"the model was validated by {model.held_out_by}, so its rows are not independent "
            "draws and no bound here holds; use evaluate instead"
        )
    check_uncensored(model)


def unseen_rows(own: TablePredictor, data: Any, y: Any) -> tuple[Table, Array, tuple[str, ...]]:
    """Refuse training rows. Return the features, the outcomes, and any further assumptions."""
    model, table = own.model, own.table(data)
    if not len(table):
        raise InputError(f"{table.source} has no rows; pass rows that the model has never seen")
    labelled, y = read_targets(table if y is None else own.with_targets(table, y), model.targets)
    table = table.take(labelled)
    remarks = ["Rows without a target were left out, so only rows with one are covered."]
    copies = refuse_copies(rows_seen(model, table, y), table.source)
    outcomes = own.classes[np.argsort(own.order)[y]] if model.classes else y
    return table, outcomes, (*remarks * (not labelled.all()), *copies)


def default_edges(model: TableModel) -> Array:
    """The deciles of the training targets, rounded."""
    stored = model.marginal
    marginal = constant(model, np.zeros(1)) if stored is None else Distribution.from_draws(stored)
    edges = np.unique(marginal.quantile(np.arange(1, _BINS) / _BINS))
    if len(edges) > 1 and not marginal.sf(edges[-1]).any():  # A pile at an upper bound.
        edges = edges[:-1]
    if marginal.discrete or len(edges) == 1:
        return edges
    digits = 1 - math.floor(math.log10(np.diff(edges).min()))
    return np.array([round(edge, digits) for edge in edges.tolist()])
