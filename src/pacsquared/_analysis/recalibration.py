"""Updating a table model from recent outcomes, without training its members again.

Two things change: a shift of each target's centre or of each class's logit, and one factor on all
members' scales or temperatures. Each is found by maximum likelihood, and then shrunk toward no
change by how little it gains beside what chance alone would gain, as in James and Stein's rule.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import optimize

from pacsquared._analysis.certificates.overlap import SeenRowsError, check_unseen
from pacsquared._arrays import Array, single_threaded
from pacsquared._core.adjustments.conformal import conformity
from pacsquared._core.likelihoods.scaling import is_wild
from pacsquared._core.outcomes import Outcomes
from pacsquared._reading.messages import counted, listing, warn
from pacsquared._reading.schema import infer_column
from pacsquared._reading.table import Table
from pacsquared._tables.familiarity.scenarios import Widened
from pacsquared._tables.familiarity.screening import Screened
from pacsquared._tables.fingerprints import row_digests, sketch
from pacsquared._tables.mixture import Blend
from pacsquared._tables.model import TableModel
from pacsquared._tables.outcomes import read_outcomes
from pacsquared._tables.settings import Roles
from pacsquared._tables.targets import read_amounts, read_exposure
from pacsquared.errors import InputError

_LEAST_ROWS, _LEAST_CONFORMAL_ROWS = 10, 40
_MOST_ROWS = 5000
_PRICE_OF_NO_BIAS = 0.005  # In nats a row.
_PRIOR_SD = 2.0  # Of a logit's shift, so that a class that did not occur stays possible.
_MOST_SHIFT, _MOST_LOG_FACTOR = 1e3, 4.0
_WORST = -1e6


@dataclass(frozen=True, eq=False)
class Recalibrated:
    """A model after the update, with the log loss of the rows that tuned it, before and after."""

    model: TableModel
    rows: int
    nll_before: float
    nll_after: float


def recalibrate(model: TableModel, table: Table, roles: Roles | None) -> Recalibrated:
    """``table`` holds the features, the targets, and any censoring and weights that have roles."""
    screen, conformal = model.screen, model.settings.conformal
    table, outcomes = _labelled(model, table, roles)
    if len(table) < (least := _LEAST_CONFORMAL_ROWS if conformal else _LEAST_ROWS):
        raise InputError(
            f"{table.source} has {counted(len(table), 'row')} with an outcome; recalibrating "
            f"{'a conformal model ' * conformal}needs at least {least}"
        )
    _check_censoring(outcomes, conformal, table.source)
    parsed, exposure = model.schema.parse(table), read_exposure(table, model.exposure)
    fingerprints = _with_rows(model.fingerprints, row_digests(parsed, outcomes.y), table.source)
    features = model.encode(parsed, exposure)
    if isinstance(features, Screened):
        screen.announce(features.values, table.source)
    # The guarantee needs rows that played no part in tuning, drawn with no look at them.
    order = np.random.default_rng(model.settings.seed).permutation(len(table))
    set_aside, rows = np.split(order, [min(len(table) // 2, _MOST_ROWS) * conformal])
    rows = np.sort(rows[:_MOST_ROWS])
    with single_threaded():
        loss = _Loss(model.blend, model.heads(features.take(rows)), outcomes.take(rows))
        loss = loss.without_odd_rows(table.take(rows))
        shift, log_factor = _tuned(loss)
        before, after = loss(0 * shift, 0.0), loss(shift, log_factor)
    blend = _shifted(model.blend, shift)
    # A level that was learned from these rows is known no better than their mean.
    known = min(blend.trained_on, loss.rows) if shift.any() else blend.trained_on
    blend = replace(blend, log_factors=blend.log_factors + log_factor, trained_on=known)
    model = replace(model, blend=blend, fingerprints=fingerprints, calibration=None)
    if conformal:
        each = model.predict_blocks(features.take(set_aside))
        scores = [conformity(predicted, outcomes.y[set_aside[block]]) for block, predicted in each]
        model = replace(model, calibration=np.concatenate(scores))
    return Recalibrated(model, len(table), before, after)


@dataclass(frozen=True, eq=False)
class _Loss:
    """The mean log loss of some rows, after a shift and a factor."""

    blend: Blend
    heads: Widened
    outcomes: Outcomes

    def __call__(self, shift: Array, log_factor: float) -> float:
        log_probs = self.outcomes.log_prob(self.predict(shift, log_factor))
        return -float(self.weights @ np.fmax(log_probs, _WORST))

    @property
    def weights(self) -> Array:
        return np.asarray(self.outcomes.weights / self.outcomes.weights.sum())

    @property
    def rows(self) -> float:
        return float(1 / (self.weights @ self.weights))

    @property
    def nothing(self) -> Array:
        response = self.blend.response
        return np.zeros(response.baseline.shape[0 if response.classifies else 1])

    def predict(self, shift: Array, log_factor: float) -> Any:
        return self.heads.distribution(_shifted(self.blend, shift), log_factor)

    def without_odd_rows(self, table: Table) -> "_Loss":
        """Leave out outcomes that no shift explains: a slip of the pen would rule the scale."""
        if self.blend.response.classifies:
            return self
        odd = np.any([is_wild(column) for column in self.outcomes.y.T], axis=0)
        odd |= ~np.isfinite(self.outcomes.log_prob(self.predict(self.nothing, 0.0)))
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
        return replace(self, outcomes=replace(self.outcomes, weights=self.weights * ~odd))


def _tuned(loss: _Loss) -> tuple[Array, float]:
    nothing, classifies = loss.nothing, loss.blend.response.classifies
    unshifted = _best_factor(loss, nothing)
    shift, log_factor = np.array(nothing), unshifted
    if classifies:
        for _ in range(2):
            shift = _best_logits(loss, shift, log_factor)
            log_factor = _best_factor(loss, shift)
    else:
        shift, log_factor = _best_centres(loss, log_factor)
    gain = loss(nothing, unshifted) - loss(shift, log_factor)
    shift *= _trust(gain, loss.rows, len(shift) - classifies)
    log_factor = _best_factor(loss, shift)
    return shift, log_factor * _trust(loss(shift, 0.0) - loss(shift, log_factor), loss.rows, 1)


def _trust(gain: float, rows: float, parameters: int) -> float:
    """Twice the total gain is chi-squared if nothing has changed, with a mean of ``parameters``."""
    return max(0.0, 1 - (parameters + 1) / max(2 * rows * gain, 1e-12))


def _best_factor(loss: _Loss, shift: Array) -> float:
    if not loss.blend.response.likelihood.has_scale:
        return 0.0
    bounds, options = (-_MOST_LOG_FACTOR, _MOST_LOG_FACTOR), {"xatol": 0.003}
    return float(
        optimize.minimize_scalar(lambda f: loss(shift, f), None, bounds, options=options).x
    )


def _best_centres(loss: _Loss, log_factor: float) -> tuple[Array, float]:
    """Find the likeliest, then move toward the outcomes' total as far as that costs little."""
    reach = _MOST_LOG_FACTOR * loss.blend.response.likelihood.has_scale
    bounds = [(-_MOST_SHIFT, _MOST_SHIFT)] * len(loss.nothing) + [(-reach, reach)]
    found = optimize.minimize(
        lambda x: loss(x[:-1], x[-1]), np.r_[loss.nothing, log_factor], bounds=bounds, tol=1e-6
    )
    shift, log_factor = found.x[:-1], float(found.x[-1])
    if loss.outcomes.ends is not None:
        return shift, log_factor
    here, there = (loss.weights @ loss.predict(shift + x, log_factor).mean() for x in (0, 0.01))
    slope = np.maximum((there - here) / 0.01, 1e-300)
    step = np.clip((loss.weights @ loss.outcomes.y - here) / slope, -0.5, 0.5)
    price = max(loss(shift + step, log_factor) - found.fun, 1e-12)
    return shift + step * min(1.0, np.sqrt(_PRICE_OF_NO_BIAS / price)), log_factor


def _best_logits(loss: _Loss, start: Array, log_factor: float) -> Array:
    """With the gradient, as there may be many classes."""
    y, prior = loss.outcomes.y[:, 0], 1 / _PRIOR_SD**2 / loss.rows
    sharpness = np.exp(-loss.blend.log_factors - log_factor)[:, None]

    def penalised(shift: Array) -> tuple[float, Array]:
        predicted = loss.predict(shift, log_factor)
        log_probs = predicted.log_prob(y)
        pull = np.exp(predicted.member_log_probs(y) - log_probs) * predicted.weights[:, None]
        pull *= sharpness * loss.weights
        slope = np.tensordot(pull, np.exp(predicted.logits), 2)
        slope -= np.bincount(y, pull.sum(axis=0), len(shift))
        return prior * shift @ shift / 2 - loss.weights @ log_probs, slope + prior * shift

    return np.asarray(optimize.minimize(penalised, start, jac=True, method="L-BFGS-B").x)


def _shifted(blend: Blend, shift: Array) -> Blend:
    shift = shift.reshape((-1, 1, 1) if blend.response.classifies else (1, 1, -1))
    return replace(blend, shift=shift if blend.shift is None else blend.shift + shift)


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


def _with_rows(fingerprints: Array, digests: Array, source: str) -> Array:
    """Refuse rows that the model has seen, and remember these, so that none certifies it."""
    try:
        check_unseen(fingerprints, digests, source)
    except SeenRowsError:
        raise InputError(
            f"{source} holds rows that the model was fitted or recalibrated on, which would make "
            "it too sure; pass only newer rows, or start from the model as it was before them"
        ) from None
    return sketch(np.concatenate([np.repeat(*fingerprints.T), digests]))
