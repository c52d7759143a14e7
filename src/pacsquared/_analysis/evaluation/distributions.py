"""Evaluating a distribution, which knows nothing of the fit that made it."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from pacsquared._analysis.evaluation.cases import Cases, Predictions, Provenance
from pacsquared._analysis.evaluation.judging import judge
from pacsquared._analysis.evaluation.result import Evaluation
from pacsquared._arrays import Array, block_rows
from pacsquared._core.distributions.classes import ClassDistribution, Predicted
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.distributions.members import as_numbers
from pacsquared._core.distributions.survival import outcome_ends
from pacsquared._core.families.draws import Draws
from pacsquared._core.outcomes import Outcomes
from pacsquared._reading.messages import counted, warn
from pacsquared._reading.table import as_table
from pacsquared.errors import DataWarning, InputError

_OWN_BASELINE = "Skill is over the distribution of these outcomes themselves."
_DRAWS = "Draws have no density, so the nll is an estimate that needs many; the CRPS is exact."


def evaluate_distribution(
    predicted: Predicted,
    y: Any,
    features: Any,
    event: Any,
    upper: Any,
    level: float,
    **options: Any,
) -> Evaluation:
    """``options`` are ``by``, ``groups`` and ``weights``."""
    y, event, upper = map(_on_host, (y, event, upper))
    table = None if features is None else as_table(_on_host(features), "features")
    given, names = as_table(y, "y"), getattr(predicted, "names", None)
    for each in (
        each for each in (given, table) if each is not None and len(each) != len(predicted)
    ):
        raise InputError(
            f"there are {len(predicted)} rows but {each.source} has {len(each)}; pass one for each"
        )
    named = hasattr(y, "columns") or isinstance(getattr(y, "name", None), str)
    classes, notes = [], [_OWN_BASELINE]
    if isinstance(predicted, ClassDistribution):
        if event is not None or upper is not None:
            raise InputError("censoring needs one numeric target")
        labelled, outcomes = _classes(predicted, y)
        classes, width = list(map(str, predicted.classes.tolist())), predicted.logits[:, :1].size
        predicted = predicted.replace(classes=np.arange(len(classes)))
    else:
        order = names if names and set(names) == set(given.names) else given.names
        labelled, outcomes = _numbers(predicted, list(map(given.cells, order)), event, upper)
        width = predicted.members.shape[0] * len(order)
        notes += [_DRAWS] * isinstance(predicted.members, Draws)
    after = {name if named else f"{name} of y": cells for name, cells in given.columns.items()}
    for name, ends in (("event=", event), ("y_upper=", upper)):
        after |= {} if ends is None else {name: np.asarray(ends).ravel()}
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # They only name segments.
        cases = Cases.read(labelled, outcomes, table, after, **options)
    targets = names or (given.names if named else [f"y{i}" for i in range(len(given.names))])
    targets = targets if names or named or len(targets) > 1 else ["the outcome"]
    kept = np.flatnonzero(cases.kept)
    rows = Predictions(predicted.__getitem__, kept, block_rows(width), targets, classes)
    return judge(rows, cases, Provenance(notes=notes), level)


def warn_if_unaligned(**given: Any) -> None:
    """Tell of arguments that have the same row labels in different orders."""
    indices = {name: getattr(each, "index", None) for name, each in given.items()}
    labelled = [(name, index) for name, index in indices.items() if isinstance(index, pd.Index)]
    for name, index in labelled[1:]:
        first, theirs = labelled[0]
        if len(index) == len(theirs) and not index.equals(theirs) and index.isin(theirs).all():
            warn(
                f"{name} has the row labels of {first} in another order, but rows are paired by "
                "position; align them if that is not meant"
            )


def _classes(predicted: ClassDistribution, y: Any) -> tuple[Array, Outcomes]:
    labels = np.asarray(y, dtype=object).reshape(len(predicted), -1)
    if labels.shape[1] != 1:
        raise InputError(f"expected one label for each row, not {labels.shape[1]}")
    labelled = _with_outcomes(~pd.isna(labels[:, 0]))
    places = {label: place for place, label in enumerate(predicted.classes.tolist())}
    try:
        return labelled, Outcomes.of([places[label] for label in labels[labelled, 0]])
    except KeyError as error:
        raise InputError(
            f"the label {error.args[0]!r} is not among the classes, which start with "
            f"{next(iter(places))!r}; spell labels as they are, or name the classes"
        ) from None


def _numbers(
    predicted: Distribution, columns: list[Array], event: Any, upper: Any
) -> tuple[Array, Outcomes]:
    if len(columns) != (outputs := int(np.prod(predicted.shape[1:]))):
        raise InputError(f"y has {len(columns)} columns, but {outputs} are predicted")
    y = np.column_stack([as_numbers("the outcome", cells) for cells in columns])
    if (event is not None or upper is not None) and len(predicted.shape) > 1:
        raise InputError("censoring needs one numeric target")
    low, high = outcome_ends(y, event, upper)
    if high is None:
        if np.isinf(y).any():
            raise InputError(f"y is infinite in row {np.isinf(y).any(axis=1).argmax()}; correct it")
        labelled = _with_outcomes(~np.isnan(y).any(axis=1))
        return labelled, Outcomes.of(y[labelled])
    if (high < low).any():
        raise InputError(f"y_upper is below y in row {np.argmax(high < low)}; swap them")
    labelled = _with_outcomes(np.isfinite(low) | np.isfinite(high))
    return labelled, Outcomes.of(low[labelled], high[labelled])


def _with_outcomes(labelled: Array) -> Array:
    if not labelled.any():
        raise InputError("no row has an outcome; pass some")
    if not labelled.all():
        count = counted(int(np.sum(~labelled)), "row")
        warn(f"y: left out {count} without an outcome, the first being row {labelled.argmin()}")
    return labelled


def _on_host(values: Any) -> Any:
    """A PyTorch tensor may be on any device, and be part of a graph."""
    return as_numbers("a tensor", values) if hasattr(values, "detach") else values
