"""Intervals and sets of guaranteed coverage."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.adjustments.base import Adjustment, Loss
from pacsquared._core.distributions.classes import ClassDistribution
from pacsquared._core.outcomes import Outcomes
from pacsquared.errors import InputError


@dataclass(frozen=True, eq=False)
class Conformal(Adjustment, kind="conformal", public=True):
    """Calibrates ``interval`` and ``sets``, and leaves all else as it is.

    The guarantee needs rows that played no part in the fit, or in any other adjustment.

    Args:
        scores: How unsurprising each calibration row's outcome was: a label's probability, or the
            smaller of a number's two tails.
    """

    scores: Array | None = None

    def __call__(self, predicted: Any) -> Any:
        return predicted.replace(conformity=self.scores)

    def fit(self, predicted: Any, outcomes: Outcomes, loss: Loss) -> Self:

        if not outcomes.exact.all():
            raise InputError(
                "conformal intervals need outcomes that were seen; leave censoring out"
            )
        return type(self)(conformity(predicted, outcomes.y))


def conformity(predicted: Any, y: Array) -> Array:
    if isinstance(predicted, ClassDistribution):
        return np.asarray(np.exp(predicted.log_prob(y)))
    return np.asarray(np.minimum(predicted.cdf(y), predicted.sf(y) + predicted.mass(y)))
