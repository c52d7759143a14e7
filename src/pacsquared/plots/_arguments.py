"""Checks of a plot's distributions and outcomes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pacsquared._core.distributions.classes import ClassDistribution, Predicted
from pacsquared.errors import InputError


def by_name(predicted: Any, y: Any, kind: Any, plot: str, upper: Any = None) -> dict[str, Any]:
    """Check the distributions against the plot and the outcomes, before anything is drawn."""
    named = dict(predicted) if isinstance(predicted, Mapping) else {"": predicted}
    if not named or not all(isinstance(each, Predicted) for each in named.values()):
        raise InputError(f"{plot} takes a predictive distribution, as from predict_distribution")
    for each in named.values():
        if not isinstance(each, kind):
            remedy = "pit for numbers" if kind is ClassDistribution else "reliability for classes"
            raise InputError(f"{plot} cannot draw a {type(each).__name__}; use {remedy}")
        if y is None and plot == "bands":
            continue
        if not np.ndim(y):
            raise InputError(f"expected an outcome for each of {len(each)} rows, not {y!r}")
        if upper is not None and (isinstance(each, ClassDistribution) or len(each.shape) > 1):
            raise InputError("censoring needs one numeric target")
        log_probs = each.log_prob(y) if upper is None else each.log_prob(y, upper)
        if (missing := np.isnan(log_probs)).any():
            raise InputError(f"row {missing.argmax()} has no outcome; leave such rows out")
    return {str(name): each for name, each in named.items()}
