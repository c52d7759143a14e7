"""Updating a table model from recent outcomes, without training its members again.

A ``Shift`` and a ``Scale`` are added. Each is shrunk toward no change by how little it gains beside
what chance alone would gain, as in James and Stein's rule.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pacsquared._arrays import Array, single_threaded
from pacsquared._core.adjustments.base import Loss
from pacsquared._core.adjustments.rare import Rare
from pacsquared._core.adjustments.scale import Scale
from pacsquared._core.adjustments.shift import Shift
from pacsquared._core.distributions.centring import with_means
from pacsquared._core.likelihoods.scaling import is_wild
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.targets.oddities import few
from pacsquared._reading.messages import counted, listing, warn
from pacsquared._reading.schema import infer_column
from pacsquared._reading.table import Table
from pacsquared._tables.based import with_base
from pacsquared._tables.familiarity.screening import Screened
from pacsquared._tables.fingerprints import Sketch
from pacsquared._tables.guarantee import conformalised
from pacsquared._tables.model import TableModel
from pacsquared._tables.outcomes import read_outcomes
from pacsquared._tables.overlap import SeenRowsError, check_unseen
from pacsquared._tables.rows import MOST_CALIBRATION_ROWS
from pacsquared._tables.settings import Roles
from pacsquared._tables.targets import read_amounts, read_exposure
from pacsquared._tables.updating import followed, newer
from pacsquared.errors import InputError

_LEAST_ROWS, _LEAST_CONFORMAL_ROWS = 10, 40
_MOST_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Recalibrated:
    """A model after the update, with the log loss of the rows that tuned it, before and after."""

    model: TableModel
    rows: int
    nll_before: float
    nll_after: float


def recalibrate(model: TableModel, table: Table, roles: Roles | None) -> Recalibrated:
    """``table`` holds the features, the targets, and any censoring and weights that have roles."""
    screen, conformal = model.screen, bool(model.settings.conformal)
    table, outcomes = _labelled(model, table, roles)
    if len(table) < (least := _LEAST_CONFORMAL_ROWS if conformal else _LEAST_ROWS):
        raise InputError(
            f"{table.source} has {counted(len(table), 'row')} with an outcome; recalibrating "
            f"{'a conformal model ' * conformal}needs at least {least}"
        )
    _check_censoring(outcomes, conformal, table.source)
    if model.memory is not None:
        model, later = newer(model, table, outcomes)
        if len(later.outcomes) < len(table):
            raise InputError(
                f"{table.source} holds rows from before the model's latest; leave them out"
            )
    parsed, exposure = model.schema.parse(table), read_exposure(table, model.exposure)
    sketches = _with_rows(model.sketches, model.digests(parsed, outcomes.y), table.source)
    features = model.encode(parsed, exposure)
    if isinstance(features, Screened):
        screen.announce(features.values, table.source)
    if model.memory is not None:  # It takes the new level, so only the spread is left to tune.
        model, features = followed(model, later)
    # The guarantee needs rows that played no part in tuning, drawn with no look at them.
    order = np.random.default_rng(model.settings.seed).permutation(len(table))
    set_aside, rows = np.split(order, [min(len(table) // 2, MOST_CALIBRATION_ROWS) * conformal])
    rows = np.sort(rows[:_MOST_ROWS])
    # Rare outcomes are too few to say whether their chance has changed, so that part stays.
    rare = tuple(each for each in model.adjustments if isinstance(each, Rare))
    ordinary = tuple(each for each in model.unguaranteed if not isinstance(each, Rare))
    with single_threaded():
        some = features.take(rows)
        if some.base is not None and rare:
            rates = rare[0].ordinary(np.asarray(features.base)) / exposure
            rebased = model.encode(with_base(model.schema, parsed, rates), exposure).take(rows)
            some = rebased if model.memory is None else some._replace(base=rebased.base)
        predicted = replace(model, adjustments=ordinary).predict(some)
        known = _without_odd_rows(outcomes.take(rows), predicted, table.take(rows), rare)

        def loss(changed: Any) -> float:
            ends = model.anchored.response.ends
            return known.log_loss(
                changed if some.base is None else with_means(changed, some.base, ends)
            )

        free = some.base is None and model.memory is None
        shift = _tuned_shift(predicted, known) if free else Shift()
        scale = _tuned_scale(shift(predicted), known, loss)
        before, after = loss(predicted), loss(scale(shift(predicted)))
    # A level that was learned from these rows is known no better than their mean.
    trained_on = min(model.blend.trained_on, _count(known) if np.any(shift.by) else np.inf)
    model = replace(
        model,
        blend=replace(model.blend, trained_on=trained_on),
        adjustments=(*ordinary, shift, scale, *rare),
        sketches=sketches,
    )
    model = model.with_mean_prediction(features, outcomes.weights)
    if conformal:
        model = conformalised(model, features.take(set_aside), outcomes.take(set_aside))
    return Recalibrated(model, len(table), before, after)


def _tuned_shift(predicted: Any, known: Outcomes) -> Shift:
    def scaled(moved: Any) -> tuple[Scale, float]:
        scale = Scale().fit(moved, known, known.log_loss)
        return scale, known.log_loss(scale(moved))

    scale, unshifted = scaled(predicted)
    for _ in range(2):
        shift = Shift().fit(predicted, known, lambda moved, then=scale: known.log_loss(then(moved)))  # type: ignore[misc]
        scale, shifted = scaled(shift(predicted))
    parameters = np.size(shift.by) - hasattr(predicted, "classes")
    return Shift(shift.by * _trust(known, unshifted - shifted, parameters))


def _tuned_scale(predicted: Any, known: Outcomes, loss: Loss) -> Scale:
    scale = Scale().fit(predicted, known, loss)
    return Scale(scale.log_factor * _trust(known, loss(predicted) - loss(scale(predicted)), 1))


def _trust(known: Outcomes, gain: float, parameters: int) -> float:
    """Twice the total gain is chi-squared if nothing has changed, with this mean."""
    return max(0.0, 1 - (parameters + 1) / max(2 * _count(known) * gain, 1e-12))


def _count(known: Outcomes) -> float:
    return float(1 / (known.shares @ known.shares))


def _without_odd_rows(
    known: Outcomes, predicted: Any, table: Table, rare: tuple[Rare, ...]
) -> Outcomes:
    """Leave out outcomes that no shift explains: a slip of the pen would rule the scale."""
    if hasattr(predicted, "classes"):
        return known
    odd = np.any([is_wild(column) for column in known.y.T], axis=0)
    odd |= ~np.isfinite(known.log_prob(predicted))
    allowed = np.zeros(len(known), bool)
    for each in rare:
        allowed |= each.holds(known.y)
    # If many rows lie there, the level has moved.
    allowed &= odd | (allowed.sum() <= few(len(known)))
    odd &= ~allowed
    if odd.mean() > 0.5:
        raise InputError(
            f"{table.source}: most outcomes are ones that this model holds impossible; "
            "check their units, or fit it again"
        )
    if odd.any():
        places = listing([table.position(row) for row in np.flatnonzero(odd)[:3]], odd.sum())
        warn(
            f"{table.source}: left out {counted(odd.sum(), 'row')} whose outcome is far "
            f"beyond all others, or impossible for this model: {places}"
        )
    return replace(known, weights=known.weights * ~(odd | allowed))


def _labelled(model: TableModel, table: Table, roles: Roles | None) -> tuple[Table, Outcomes]:
    labelled, outcomes = read_outcomes(table, model.targets, roles)
    table = table.take(labelled)
    if roles is None or roles.weight is None or not table.matches(roles.weight):
        return table, outcomes
    weights = read_amounts(table, infer_column(table, roles.weight, "number"), or_zero=True)
    return table.take(weights > 0), replace(outcomes, weights=weights).take(weights > 0)


def _check_censoring(outcomes: Outcomes, conformal: bool, source: str) -> None:
    if outcomes.ends is None:
        return
    if conformal:
        raise InputError("conformal intervals need outcomes that were seen; leave censoring out")
    if not np.isfinite(outcomes.ends).any(axis=0).all():
        raise InputError(f"{source} has no observed event; add rows whose event was seen")


def _with_rows(sketches: tuple[Sketch, ...], digests: Array, source: str) -> tuple[Sketch, ...]:
    """Refuse rows that the model has seen, and remember these, so that none certifies it."""
    try:
        check_unseen(sketches, digests, source)
    except SeenRowsError:
        raise InputError(
            f"{source} holds rows that the model was fitted or recalibrated on, which would make "
            "it too sure; pass only newer rows, or start from the model as it was before them"
        ) from None
    return (*sketches, Sketch.of(digests))
