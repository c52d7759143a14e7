"""The adjustments that follow a blend: of its scale, its level, and the user's own."""

from dataclasses import dataclass
from typing import Any

from pacsquared._core.adjustments.base import Adjustment, adjusted, fit_in_turn
from pacsquared._core.adjustments.correlation import Correlation
from pacsquared._core.adjustments.scale import Scale
from pacsquared._core.adjustments.shift import Shift
from pacsquared._core.registry import ADJUSTMENTS, named
from pacsquared._tables.basing.keeping import keep
from pacsquared._tables.blend import HeldOut
from pacsquared._tables.memory.learning import absolute
from pacsquared._tables.posing import Posed
from pacsquared._tables.rows import Rows
from pacsquared._tables.settings import Settings


@dataclass(frozen=True, eq=False)
class Adjusted:
    """Fitted adjustments.

    Attributes:
        held: The held-out rows, in the outcome's units.
        predicted: What the adjustments make of its scorecard's rows.
        base: What keeping a base's mean costs, if there is one.
    """

    held: HeldOut
    adjustments: tuple[Adjustment, ...]
    predicted: Any
    base: dict[str, float] | None = None


def adjust(
    learned: HeldOut, rows: Rows, posed: Posed, settings: Settings, refitted: bool
) -> Adjusted:
    """Fit the adjustments to the held-out rows, which members ``learned`` in their own units.

    A base that is ``refitted`` to all rows will err less than its copies did on these.
    """
    held = absolute(learned, posed.memory, posed.features, posed.coded.outcomes)
    own = [named("each of adjustments", x, ADJUSTMENTS, Adjustment) for x in settings.adjustments]
    # Where a memory follows the level, what that missed by will not last.
    followed = held is not learned or bool(posed.memory and posed.memory.clock)
    later = [Shift()] * (not followed) + own + [Correlation()] * (held.outcomes.y.shape[1] > 1)
    alone = Scale().fit(learned.predicted, learned.outcomes, learned.loss)
    together = Scale(alone.log_factor - held.gain)
    rest = fit_in_turn(later, together(held.predicted), held.outcomes, held.loss)
    free = adjusted(held.predicted[held.some], [alone, *rest])
    if (means := posed.features.base) is None:
        return Adjusted(held, (together, *rest), free)
    means, ends = rows.rare.ordinary(means[held.rows]), posed.stated.response.ends
    return Adjusted(held, *keep(held, means, ends, own, free, held.gain * refitted))
