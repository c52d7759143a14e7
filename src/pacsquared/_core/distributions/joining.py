"""One predictive distribution from rows of several."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.classes import ClassDistribution
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.distributions.family import Family

Predicted = Distribution | ClassDistribution


def join_rows(parts: Sequence[Any], rows: Array) -> Predicted:
    """Lay distributions end to end, and take the given rows. Their members' weights must agree."""
    first = parts[0]
    if isinstance(first, ClassDistribution):
        log_probs = np.concatenate([part._log_probs for part in parts], axis=1)
        return ClassDistribution(log_probs[:, rows], first.weights, first.classes)
    return Distribution(_joined([part._members for part in parts], rows), first.weights)


def _joined(parts: Sequence[Any], rows: Array) -> Any:
    if not isinstance(parts[0], Family):
        return np.concatenate(parts, axis=1)[:, rows]
    names = [field.name for field in fields(parts[0])]
    return type(parts[0])(*(_joined([getattr(p, name) for p in parts], rows) for name in names))
