"""Widening or narrowing every prediction."""

from dataclasses import dataclass
from typing import Any, Self

from pacsquared._core.adjustments.base import Adjustment, Loss, least
from pacsquared._core.outcomes import Outcomes

_STEP, _REACH = 0.15, 4.0
_PRIOR_SD = 0.5  # Of the factor's logarithm, so that a handful of rows cannot move it far.


@dataclass(frozen=True)
class Scale(Adjustment, kind="scale", public=True):
    """Multiplies every member's spread, or its classes' temperature.

    Args:
        log_factor: The logarithm of the factor.
    """

    log_factor: float = 0.0

    def __call__(self, predicted: Any) -> Any:
        return predicted.widened(self.log_factor) if self.log_factor else predicted

    def fit(self, predicted: Any, outcomes: Outcomes, loss: Loss) -> Self:
        prior = outcomes.shares @ outcomes.shares / (2 * _PRIOR_SD**2)
        return type(self)(least(lambda x: loss(predicted.widened(x)) + prior * x**2, _STEP, _REACH))
