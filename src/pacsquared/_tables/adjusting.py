"""The adjustments that follow a blend: of its scale, its level, the user's own, and conformal."""

from dataclasses import replace
from typing import Any

import numpy as np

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

_MOST_ROWS = 4000


def adjust(held: HeldOut, settings: Settings) -> tuple[tuple[Adjustment, ...], Any]:
    """Return the fitted adjustments, and what they make of the scorecard's rows."""
    own = own_adjustments(settings) + [Correlation()] * (held.outcomes.y.shape[1] > 1)
    alone = Scale().fit(held.predicted, held.outcomes, held.loss)
    together = Scale(alone.log_factor - held.gain)
    rest = fit_in_turn([Shift(), *own], together(held.predicted), held.outcomes, held.loss)
    return (together, *rest), adjusted(held.predicted[held.some], [alone, *rest])


def own_adjustments(settings: Settings) -> list[Adjustment]:
    return [
        named("each of adjustments", each, ADJUSTMENTS, Adjustment) for each in settings.adjustments
    ]


def completed(model: TableModel, rows: Rows, features: Features, outcomes: Outcomes) -> TableModel:
    """Add what needs the whole model, or rows that the members did not learn from."""
    model = _levelled(model, features, outcomes)
    if any(rows.rare.tails):
        model = replace(model, adjustments=(*model.adjustments, rows.rare))
    model, aside = model.with_mean_prediction(features, outcomes.weights), rows.calibration
    if not model.settings.conformal:
        return model
    model = replace(model, grouping=rows.grouping)
    labels = rows.seen.outcomes.y[:, 0] if model.classes else None
    return conformalised(model, model.encode(aside.values, aside.exposure), aside.outcomes, labels)


def _levelled(model: TableModel, features: Features, outcomes: Outcomes) -> TableModel:
    """Give a model that ignores its time column's trend the level of all its rows.

    Held-out stretches teach it how far the level had moved since the rows before them. Its members
    have since learned from those stretches, and nothing says that the level will move so again.
    """
    if model.encoder.muted < 0 or features.base is not None:
        return model
    some = np.random.default_rng(model.settings.seed).permutation(len(outcomes))[:_MOST_ROWS]
    (scale, _, *own), known = model.adjustments, outcomes.take(some)
    shift = Shift().fit(scale(model.blend.predict(features.take(some))), known, known.log_loss)
    return replace(model, adjustments=(scale, shift, *own))
