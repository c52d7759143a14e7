"""Forecasts of table models and of the estimators that hold them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pacsquared._analysis.certificates.outcomes import Forecast, forecast
from pacsquared._analysis.certificates.overlap import check_unseen
from pacsquared._analysis.fitted import check_uncensored
from pacsquared._arrays import Array
from pacsquared._reading.files import read_table
from pacsquared._reading.messages import warn
from pacsquared._reading.table import Table, as_table
from pacsquared._tables.fingerprints import row_digests
from pacsquared._tables.learners.response import Response
from pacsquared._tables.model import TableModel
from pacsquared._tables.targets import read_targets
from pacsquared.errors import InputError

_BINS = 10


def table_forecast(owner: Any, data: Any, y: Any, edges: Array | None) -> Forecast:
    """Score a ``TableModel``, or an estimator that has one as ``model_``."""
    model: TableModel = getattr(owner, "model_", owner)
    if len(model.targets) > 1:
        raise InputError("a certificate covers one target; fit a model for each")
    check_independent(model)
    check_uncensored(model)
    target = model.targets[0]
    classes: Any
    if not model.classes:
        classes = order = None
        edges = default_edges(model.blend.response) if edges is None else edges
    elif owner is model:
        classes, order = np.array(model.classes), np.arange(len(model.classes))
    else:
        classes, order = owner.classes_, owner._order

    def features(x: Any) -> Table:
        if isinstance(x, str | Path):
            return _read(x)
        return as_table(x) if owner is model or isinstance(x, Table) else owner._table(x)

    def parts(x: Any) -> Iterator[Any]:
        for _, predicted in model.predict_blocks(model.features(features(x))):
            yield predicted if order is None else predicted.probabilities()[:, order]

    table, remarks = features(data), []
    if not len(table):
        raise InputError(f"{table.source} has no rows; pass rows that the model has never seen")
    if y is None or owner is model:
        targets = table if y is None else as_table({target.name: y}, "y")
        if len(targets) != len(table):
            raise InputError(
                f"expected one target for each of {len(table)} rows, not {len(targets)}"
            )
        labelled, stored = read_targets(targets, model.targets)
        table = table.take(labelled)
        y = stored if order is None else np.take(classes, np.argsort(order)[stored[:, 0]])
        if not labelled.all():
            remarks.append(
                "Rows without a target were left out, so only rows with one are covered."
            )
    result = forecast(parts, table, y, edges, classes)
    stored = np.asarray(y, dtype=float) if order is None else order[result.truth]
    digests = row_digests(model.schema.parse(table), stored.reshape(-1, 1))
    remarks += check_unseen(model.fingerprints, digests, table.source)
    return replace(result, remarks=tuple(remarks))


def check_independent(model: TableModel) -> None:
    if model.held_out_by is not None:
        raise InputError(
            f"the model was validated by {model.held_out_by}, so its rows are not independent "
            "draws and no bound here holds; use evaluate instead"
        )


def default_edges(response: Response) -> Array:
    """The deciles of the distribution that the model fitted to the target alone, rounded."""
    unfloored = replace(response, scaling=replace(response.scaling, floor=-np.inf))
    marginal = unfloored.predictive(response.baseline[:, None, None], np.zeros(1))
    edges = np.unique(marginal.quantile(np.arange(1, _BINS) / _BINS))
    if len(edges) > 1 and not marginal.sf(edges[-1]).any():  # A pile at an upper bound.
        edges = edges[:-1]
    if marginal.discrete or len(edges) == 1:
        return edges
    digits = 1 - math.floor(math.log10(np.diff(edges).min()))
    return np.array([round(edge, digits) for edge in edges.tolist()])


def _read(path: str | Path) -> Table:
    table = read_table(path)
    for notice in table.notices:
        warn(notice)
    return table
