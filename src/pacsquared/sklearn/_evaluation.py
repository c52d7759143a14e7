"""The arguments of an estimator's ``evaluate``, as one table and the roles of its columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pacsquared._analysis.evaluation.entry import evaluate
from pacsquared._analysis.evaluation.result import Evaluation
from pacsquared._core.distributions.survival import without_structure
from pacsquared._reading.table import Table, as_table
from pacsquared.errors import InputError
from pacsquared.sklearn._tables import column_name, joined, unused_name


def evaluated(
    estimator: Any, table: Table, y: Any, by: Any, level: float, groups: Any, event: Any, upper: Any
) -> Evaluation:
    if y is None:
        raise InputError("evaluate needs the outcomes; pass y")
    y, event = without_structure(y, event, upper)
    targets = _targets(estimator, y)

    def added(values: Any, source: str, name: str) -> str:
        nonlocal table
        if np.ndim(np.asarray(values, dtype=object)) != 1:
            raise InputError(f"{source} must have one value for each row")
        given = as_table(values, source)
        name = unused_name(name, (*table.names, *targets))
        table = joined(table, {source: {name: given.cells(given.names[0])}})
        table = replace(table, categorical=table.categorical | {name for _ in given.categorical})
        return name

    if hasattr(by, "__array__") and np.ndim(by):
        name = name if isinstance(name := getattr(by, "name", None), str) and name else "segment"
        same = name in table.columns and table.text(name) == as_table({name: by}, "by").text(name)
        # A target keeps its name, for the evaluation to refuse.
        columns = [name if same or name in targets else added(by, "by", name)]
    else:
        listed = [] if by is None else by if isinstance(by, list | tuple) else [by]
        columns = [column_name(table, column) for column in listed]
    given = {"group": (groups, "groups"), "event": (event, "event"), "upper": (upper, "y_upper")}
    roles = {role: added(v, name, name) for role, (v, name) in given.items() if v is not None}
    table = joined(table, {"y": targets})
    return evaluate(estimator.model_, table, by=columns, level=level, **roles)


def _targets(estimator: Any, y: Any) -> dict[str, Any]:
    """The columns of ``y``, under the model's names and in its spelling."""
    model = estimator.model_
    names, given = [column.name for column in model.targets], as_table(y, "y")
    if len(given.names) != len(names):
        raise InputError(f"y has {len(given.names)} columns, but the model predicts {len(names)}")
    if model.classes:
        texts = [model.classes[code] for code in estimator._order]
        spelling = dict(zip(estimator.classes_.tolist(), texts, strict=True))
        labels = np.asarray(y, dtype=object).ravel().tolist()
        given = as_table({"y": ["" if pd.isna(x) else spelling.get(x, str(x)) for x in labels]})
    order = names if set(names) == set(given.names) else given.names
    return {name: given.columns[column] for name, column in zip(names, order, strict=True)}
