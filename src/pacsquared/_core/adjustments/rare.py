"""Giving back their chance to outcomes that were too rare and too far to learn from."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.adjustments.base import Adjustment, Loss
from pacsquared._core.families.base import Family
from pacsquared._core.families.spliced import Spliced, Tail
from pacsquared._core.families.stacked import Stacked
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.privacy import rough
from pacsquared._core.targets.oddities import Oddities

_LEAST_LOG_SD, _MOST_LOG_SD = 0.5, 1.5
_MOST_CHANCE = 0.25


@dataclass(frozen=True)
class Rare(Adjustment, kind="rare"):
    """Adds rare parts to each row's distribution, so that totals include them.

    A row's chance of a huge amount is in proportion to its ordinary mean. The parts' sizes are
    rounded, as one row may be all that they know.

    Attributes:
        tails: Each target's.
    """

    tails: tuple[tuple[Tail, ...], ...] = ()

    def __call__(self, predicted: Any) -> Any:
        if not any(self.tails):
            return predicted
        several = len(predicted.shape) > 1
        means = predicted.mean().reshape(len(predicted), -1).T
        bodies = (
            map(predicted.members.output, range(len(means))) if several else [predicted.members]
        )
        each = tuple(map(_spliced, bodies, self.tails, means))
        return predicted.replace(members=Stacked(each) if several else each[0])

    def fit(self, predicted: Any, outcomes: Outcomes, loss: Loss) -> Self:
        return self.of([Oddities.find(y, outcomes.exact, "keep") for y in outcomes.y.T], outcomes)

    def ordinary(self, means: Array) -> Array:
        """Return about the means of one target that the rare parts would raise to these."""
        for tail in self.tails[0] if self.tails else ():
            part = tail.chance * (tail.edge + tail.side * tail.distance)
            means = means / (1 + part) if tail.proportional else (means - part) / (1 - tail.chance)
        return means

    def holds(self, y: Array) -> Array:
        """Mark the rows of ``y [rows, targets]`` that lie in a rare part."""
        marks = [
            t.side * (own - t.edge) > 0
            for own, tails in zip(y.T, self.tails, strict=True)
            for t in tails
        ]
        return np.asarray(np.any(marks, axis=0))

    @classmethod
    def of(cls, odd: list[Oddities], outcomes: Outcomes) -> Self:
        return cls(
            tuple(_tails(*each, outcomes.shares) for each in zip(odd, outcomes.y.T, strict=True))
        )


def _tails(odd: Oddities, y: Array, shares: Array) -> tuple[Tail, ...]:
    tails, mean = [], float(np.average(y, weights=shares * ~odd.mark(y)))
    for side, edge in ((-1, odd.low), (1, odd.high)):
        if (rows := (side * (y - edge) > 0) & ~odd.dropped).any():
            distances, chance = side * (y[rows] - edge), float(shares[rows].sum())
            total = float(shares[rows] @ distances)
            size = rough(total / chance, steps=2)
            log_sd = float(np.clip(np.log(distances).std().round(1), _LEAST_LOG_SD, _MOST_LOG_SD))
            proportional = bool(side > 0 and odd.amounts and mean > 0)
            chance = rough(total / size / (mean if proportional else 1), steps=16)
            tails.append(Tail(edge, side, size, log_sd, chance, proportional))
    return tuple(tails)


def _spliced(body: Family, tails: tuple[Tail, ...], mean: Array) -> Family:
    for tail in tails:
        chance = np.clip(tail.chance * (mean if tail.proportional else 1.0), 1e-12, _MOST_CHANCE)
        body = Spliced(body, np.broadcast_to(chance, body.shape), tail)
    return body
