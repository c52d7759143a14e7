"""``evaluate``, for any distribution or predictor."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._analysis.evaluation.cases import one_column
from pacsquared._analysis.evaluation.distributions import evaluate_distribution, warn_if_unaligned
from pacsquared._analysis.evaluation.result import Evaluation
from pacsquared._analysis.predictors import as_predictor
from pacsquared._core.distributions.classes import Predicted
from pacsquared._core.distributions.survival import without_structure
from pacsquared._tables.evaluating import evaluate_table
from pacsquared._tables.predictor import table_predictor
from pacsquared.bounds.arguments import check_fraction
from pacsquared.errors import InputError


def evaluate(
    predicted: Any,
    y: Any,
    features: Any = None,
    *,
    by: Any = None,
    level: float = 0.9,
    groups: ArrayLike | None = None,
    event: ArrayLike | None = None,
    y_upper: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Evaluation:
    """Score predictions of rows that played no part in the fit, and look for their faults.

    Args:
        predicted: A ``Distribution`` or a ``ClassDistribution``. Or a model to predict
            ``features`` with: a ``Predictor``, a classifier with ``predict_proba``, a pipeline
            or search that ends in one, or a model file.
        y: The outcomes, or scikit-survival's structured array of events and times. Rows without
            one are left out, with a warning.
        features: A frame or an array, in whose columns faulty segments are searched for.
        by: What to split the rows by instead: a column of ``features`` by name or position, a
            list of such columns, or an array or series with a value for each row.
        level: The probability of the intervals, or sets of classes, whose coverage is checked.
        groups: Rows that share a value count as one in standard errors.
        event: Whether each outcome was seen. Where not, it is only known to exceed ``y``.
        y_upper: Each outcome lies between ``y`` and this. Infinite ends are open.
        weights: The rows' relative weights in every mean. They are not counts of copies.

    Returns:
        The scores, the segments and a verdict.

    Example:
        >>> import numpy as np
        >>> import pacsquared as p2
        >>> rng = np.random.default_rng(0)
        >>> too_sure = p2.Distribution.from_draws(rng.normal(0, 0.5, (1000, 300)))
        >>> p2.evaluate(too_sure, rng.normal(size=300)).faults[-1][:32]
        'Overall, the 90% intervals hold '
    """
    check_fraction("level", level)
    if y is None:
        raise InputError("evaluate needs the outcomes; pass y")
    y, event = without_structure(y, event, y_upper)
    given = {"y": y, "by": by, "groups": groups, "event": event, "y_upper": y_upper}
    warn_if_unaligned(predicted=predicted, features=features, weights=weights, **given)
    options: dict[str, Any] = {
        "by": by,
        "level": float(level),
        "groups": groups,
        "weights": weights,
    }
    if not isinstance(predicted, Predicted):
        if features is None:
            raise InputError(
                f"a {type(predicted).__name__} is no Distribution; pass a model with features=, or "
                "draws as Distribution.from_draws(draws)"
            )
        if (own := table_predictor(predicted)) is not None:
            table = own.with_targets(own.table(features), y)
            for role, name in (("event", "event"), ("upper", "y_upper")):
                if given[name] is not None:
                    (cells,) = one_column(given[name], name, len(table)).columns.values()
                    table = replace(table, columns={**table.columns, f"{name}=": cells})
                    options[role] = f"{name}="
            return evaluate_table(own.model, table, **options)
        predicted = as_predictor(predicted).predict_distribution(features)
        if not _is_table(features):
            features = None
    return evaluate_distribution(predicted, y, features, event, y_upper, **options)


def _is_table(features: Any) -> bool:
    """Whether a model's input has columns to search, as images and sparse matrices have not."""
    return hasattr(features, "columns") or (
        hasattr(features, "__array__") and np.ndim(features) in (1, 2)
    )
