"""Moving every prediction, so that the predicted total is the observed one."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.adjustments.base import Adjustment, Loss, least
from pacsquared._core.distributions.classes import ClassDistribution
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.outcomes import Outcomes

_STEP, _REACH = 0.2, 1e3  # In the members' own spreads.
_PRICE_OF_NO_BIAS = 0.005  # The loss that a right total may cost.
_PRIOR_ROWS = 0.25  # For each class, so that one that did not occur stays possible.
_MOST_ROUNDS = 50


@dataclass(frozen=True, eq=False)
class Shift(Adjustment, kind="shift", public=True):
    """Moves every member on its link's scale: a count or an amount by a factor.

    Fitting finds the shift of least loss, and goes on toward the one whose mean adds up to the
    outcomes' total, as far as that costs little. Classes get the rates that were seen.

    Args:
        by: One number for each target, or for each class's logit.
    """

    by: Array | float = 0.0

    def __call__(self, predicted: Any) -> Any:
        return predicted.shifted(self.by) if np.count_nonzero(self.by) else predicted

    def fit(self, predicted: Any, outcomes: Outcomes, loss: Loss) -> Self:
        if isinstance(predicted, ClassDistribution):
            return type(self)(_to_rates(predicted, outcomes))
        units = np.atleast_1d(np.median(predicted.members.unit(), axis=(0, 1)))
        by = np.zeros(len(units))
        for unit in np.diag(units):
            by += _least_along(unit, predicted.shifted(by), loss)
        if outcomes.ends is None:
            by += _toward_total(predicted.shifted(by), outcomes, loss, units)
        return type(self)(by)


def _least_along(unit: Array, predicted: Distribution, loss: Loss) -> Array:
    return unit * least(lambda x: loss(predicted.shifted(x * unit)), _STEP, _REACH)


def _toward_total(predicted: Distribution, outcomes: Outcomes, loss: Loss, units: Array) -> Array:
    nudge = 0.01 * units
    here, there = (outcomes.shares @ predicted.shifted(x).mean() for x in (0, nudge))
    slope = np.maximum((there - here) / nudge, 1e-300)
    step = np.clip((outcomes.shares @ outcomes.y - here) / slope, -2 * units, 2 * units)
    price = loss(predicted.shifted(step)) - loss(predicted)
    share = min(1.0, np.sqrt(_PRICE_OF_NO_BIAS / max(price, 1e-12))) if price < np.inf else 0.0
    return np.asarray(step * share)


def _to_rates(predicted: ClassDistribution, outcomes: Outcomes) -> Array:
    """Scale each class's odds by its observed rate over its predicted one, until they agree."""
    prior = _PRIOR_ROWS * outcomes.shares @ outcomes.shares
    observed, by = outcomes.shares @ (outcomes.y == predicted.classes), 0.0 * predicted.logits[0, 0]
    for _ in range(_MOST_ROUNDS):
        expected = outcomes.shares @ predicted.shifted(by).probabilities()
        step = np.log((observed + prior) / (expected + prior * np.exp(by)))
        by = by + step
        if np.abs(step).max() < 1e-3:
            break
    return np.asarray(by - by.mean())
