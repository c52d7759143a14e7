"""The adjustments that follow a blend: of its scale, its level, the user's own, and conformal."""

from dataclasses import replace
from typing import Any

from pacsquared._core.adjustments.base import Adjustment, adjusted, fit_in_turn
from pacsquared._core.adjustments.correlation import Correlation
from pacsquared._core.adjustments.scale import Scale
from pacsquared._core.adjustments.shift import Shift
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.registry import ADJUSTMENTS, named
from pacsquared._tables.blend import HeldOut
from pacsquared._tables.guarantee import conformalised
from pacsquared._tables.learners.member import Features
from pacsquared._tables.model import TableModel
from pacsquared._tables.rows import Rows
from pacsquared._tables.settings import Settings
from pacsquared._tables.updating import followed


def adjust(
    learned: HeldOut, held: HeldOut, settings: Settings, timed: bool
) -> tuple[tuple[Adjustment, ...], Any]:
    """Return the fitted adjustments, and what they make of the scorecard's rows.

    Args:
        learned, held: The held-out rows as members learn them, and in the outcome's units.
        timed: Whether a memory follows the level, so that what it missed by will not last.
    """
    own = own_adjustments(settings) + [Correlation()] * (held.outcomes.y.shape[1] > 1)
    own = own if timed or held is not learned else [Shift(), *own]
    alone = Scale().fit(learned.predicted, learned.outcomes, learned.loss)
    together = Scale(alone.log_factor - held.gain)
    rest = fit_in_turn(own, together(held.predicted), held.outcomes, held.loss)
    return (together, *rest), adjusted(held.predicted[held.some], [alone, *rest])


def own_adjustments(settings: Settings) -> list[Adjustment]:
    return [
        named("each of adjustments", each, ADJUSTMENTS, Adjustment) for each in settings.adjustments
    ]


def completed(model: TableModel, rows: Rows, features: Features, outcomes: Outcomes) -> TableModel:
    """Add what needs the whole model, or rows that the members did not learn from."""
    if any(rows.rare.tails):
        model = replace(model, adjustments=(*model.adjustments, rows.rare))
    model, aside = model.with_mean_prediction(features, outcomes.weights), rows.calibration
    if not model.settings.conformal:
        return model
    model = replace(model, grouping=rows.grouping)
    labels = rows.seen.outcomes.y[:, 0] if model.classes else None
    if model.memory is None or model.memory.clock is None:
        features = model.encode(aside.values, aside.exposure)
    else:  # They are the latest rows.
        model, features = followed(model, aside)
    return conformalised(model, features, aside.outcomes, labels)
