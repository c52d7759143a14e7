"""Intervals and sets of guaranteed coverage."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.adjustments.base import Adjustment, Loss
from pacsquared._core.distributions.classes import ClassDistribution
from pacsquared._core.distributions.conformal import Conformity
from pacsquared._core.outcomes import Outcomes
from pacsquared.errors import InputError


@dataclass(frozen=True, eq=False)
class Conformal(Adjustment, kind="conformal", public=True):
    """Calibrates ``interval`` and ``sets``, and leaves all else as it is.

    The guarantee needs rows that played no part in the fit, or in any other adjustment.

    Args:
        scores: How unsurprising each calibration row's outcome was: a label's probability, or the
            smaller of a number's two tails.
        cells: Each row's group or class, which a table's fit sets.
        per_class: Whether each class is calibrated by its own rows.
    """

    scores: Array | None = None
    cells: Array | None = None
    per_class: bool = False

    def __call__(self, predicted: Any) -> Any:
        found = self._conformity
        if found is not None and self.per_class:
            classes = np.arange(len(predicted.classes))
            found = replace(found, own=np.broadcast_to(classes, (len(predicted), len(classes))))
        return predicted.replace(conformity=found)

    @cached_property
    def _conformity(self) -> Conformity | None:
        return None if self.scores is None else Conformity.of(self.scores, self.cells)

    def fit(self, predicted: Any, outcomes: Outcomes, loss: Loss) -> Self:
        if not outcomes.exact.all():
            raise InputError(
                "conformal intervals need outcomes that were seen; leave censoring out"
            )
        scores = conformity(predicted, outcomes.y)
        if not self.per_class:
            return type(self)(scores)
        return type(self)(scores, np.argmax(outcomes.y == predicted.classes, axis=1), True)


def conformity(predicted: Any, y: Array) -> Array:
    if isinstance(predicted, ClassDistribution):
        return np.asarray(np.exp(predicted.log_prob(y)))
    return np.asarray(np.minimum(predicted.cdf(y), predicted.sf(y) + predicted.mass(y)))
