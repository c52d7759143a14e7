"""An estimator's ``evaluate``."""

from typing import Any

from pacsquared._analysis.evaluation.result import Evaluation
from pacsquared._entry.evaluating import evaluate
from pacsquared._reading.table import Table


def evaluated(
    estimator: Any, table: Table, y: Any, by: Any, level: float, groups: Any, event: Any, upper: Any
) -> Evaluation:
    return evaluate(
        estimator, y, table, by=by, level=level, groups=groups, event=event, y_upper=upper
    )
