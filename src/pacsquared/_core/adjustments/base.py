"""What an adjustment must do, and the search by which those of one number are fitted."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeAlias

from pacsquared._core.outcomes import Outcomes
from pacsquared._storage.codec import Stored

Loss: TypeAlias = Callable[[Any], float]
"""From distributions of the held-out rows to their mean loss."""

_MOST_STEPS = 40


class Adjustment(Stored, ABC):
    """A map from a distribution to a distribution, fitted on held-out rows.

    Write it as a frozen dataclass whose defaults change nothing. It must treat each row alone.
    """

    @abstractmethod
    def __call__(self, predicted: Any) -> Any:
        """Return the ``predicted`` distributions, adjusted."""

    @abstractmethod
    def fit(self, predicted: Any, outcomes: Outcomes, loss: Loss) -> Self:
        """Return the adjustment of this kind that suits some rows.

        Args:
            predicted: Their distributions, from a model that has not seen them.
            outcomes: What then happened.
            loss: Scores any distributions of these rows, such as ``outcomes.log_loss``.
        """


def adjusted(predicted: Any, adjustments: Iterable[Adjustment]) -> Any:
    for adjustment in adjustments:
        predicted = adjustment(predicted)
    return predicted


def fit_in_turn(
    adjustments: Iterable[Adjustment], predicted: Any, outcomes: Outcomes, loss: Loss
) -> tuple[Adjustment, ...]:
    """Fit each to what those before it make of the distributions."""
    fitted = []
    for each in adjustments:
        fitted.append(each.fit(predicted, outcomes, loss))
        predicted = fitted[-1](predicted)
    return tuple(fitted)


def least(loss: Callable[[float], float], step: float, reach: float) -> float:
    """Find where a smooth loss is least, within ``reach`` of 0, in few evaluations.

    Three points walk downhill in growing strides, and close in again until they are about a
    ``step`` apart. A parabola through them gives the answer. A flat loss gives 0.
    """
    known = {x: loss(x) for x in (0.0, -step, step)}
    for _ in range(_MOST_STEPS):
        best, points = min(known, key=known.__getitem__), sorted(known)
        at = points.index(best)
        if at in (0, len(points) - 1):
            if abs(best) >= reach:
                return best
            new = max(-reach, min(reach, 3 * best - 2 * points[1 if at == 0 else -2]))
        else:
            low, high = points[at - 1], points[at + 1]
            if high - low <= 3.01 * step:
                return _vertex(*((x, known[x]) for x in (low, best, high)))
            new = (best + (low if best - low > high - best else high)) / 2
        known[new] = loss(new)
    return min(known, key=known.__getitem__)


def _vertex(
    low: tuple[float, float], best: tuple[float, float], high: tuple[float, float]
) -> float:
    left, right = best[0] - low[0], high[0] - best[0]
    fall, rise = (low[1] - best[1]) / left, (high[1] - best[1]) / right
    if not 1e-12 < fall + rise < float("inf"):
        return best[0]
    return best[0] + (fall * right - rise * left) / (2 * (fall + rise))
