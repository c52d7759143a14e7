"""How a memory's forecast enters a prediction.

Of a number with a location and a scale, members learn the forecast's error in its own standard
deviations. Of a count or an amount, they learn a factor on the forecast, as on an exposure. Of any
other target, such as a class, they only read the forecast.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.support import Support
from pacsquared._core.families.linked import Link
from pacsquared._core.families.normal import OPEN
from pacsquared._core.likelihoods.normal import Normal
from pacsquared._core.likelihoods.scaling import Scaling
from pacsquared._core.likelihoods.student_t import StudentT
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.targets.amount import Amount
from pacsquared._core.targets.base import Target
from pacsquared._core.targets.heads import Heads
from pacsquared._core.targets.latent import Latent
from pacsquared._tables.learners.learner import Problem
from pacsquared._tables.learners.member import Features
from pacsquared._tables.mixture import Blend

_FARTHEST, _REACH, _NARROWEST = 12.0, 8.0, 0.01  # In sds: of an outcome, a head, and its scale.
PILED = 0.05
"""From this share of outcomes at piles, they are judged as the intervals that they stand for."""


def is_scaled(target: Target) -> bool:
    located = isinstance(target.likelihood, Normal | StudentT) and target.likelihood.has_scale
    return located and type(target) in (Target, Latent) and not target.censored


def is_rate(target: Target) -> bool:
    return isinstance(target, Amount) and target.width == 1


def linked(target: Target, outcomes: Outcomes, log_exposure: Array, pads: Array) -> Array:
    """Put outcomes on the scale on which they are remembered, as ``[rows, outputs]``.

    ``pads`` are the classes that are followed, or what is added to amounts before their logarithm.
    """
    if target.classifies:
        return np.asarray(outcomes.y == pads, float)
    y, offsets = target.encoded(outcomes)[0].astype(float), target.offsets(log_exposure)
    if isinstance(target, Amount):
        return np.asarray(np.log(y.clip(0) / np.exp(offsets) + pads))
    return target.link(y, offsets)


def runs(target: Target, features: Features) -> Array | None:
    """Label the rows that were forecast from one time, if members correct that forecast."""
    rows, corrected = features.recalled, is_scaled(target) or is_rate(target)
    return rows["origin"] if rows is not None and corrected and rows["gap"].any() else None


def padded_signs(signs: Array | None, features: Features) -> Array | None:
    """What the memory tells members is free of any constraint."""
    return None if signs is None else np.pad(signs, (0, features.dense.shape[1] - len(signs)))


def relative_features(target: Target, features: Features) -> Features:
    """Return the features that members are trained on."""
    log_exposure, rows = features.log_exposure, features.recalled
    if rows is not None and is_rate(target):
        log_exposure = (log_exposure + rows["centre"][:, 0]).astype(np.float32)
    log_exposure = log_exposure * (not is_scaled(target))
    return features._replace(log_exposure=log_exposure, recalled=None, base=None)


def relative(problem: Problem, features: Features, outcomes: Outcomes) -> tuple[Problem, Outcomes]:
    """Return the problem that members solve, and the outcomes by which they are blended."""
    target, rows, offsets = problem.response, features.recalled, problem.offsets
    signs = padded_signs(problem.signs, features)
    problem = replace(problem, features=relative_features(target, features), signs=signs)
    if isinstance(target, Amount) and is_rate(target) and not target.steady:
        limited = target._limited(problem.y.astype(float), problem.features.log_exposure)
        return replace(problem, response=limited), outcomes
    if rows is None or not is_scaled(target):
        return problem, outcomes
    centre, spread, ones = rows["centre"] + offsets, rows["spread"], np.ones(target.width)
    z = np.clip((problem.y - centre) / spread, -_FARTHEST, _FARTHEST)
    ends, known = problem.ends, Outcomes(z, None, outcomes.weights)
    if ends is not None:
        moved = np.clip((ends - centre[..., None]) / spread[..., None], -_FARTHEST, _FARTHEST)
        ends = np.where(np.abs(ends) < OPEN, moved, ends)
        if target.width == 1 and np.mean(ends[..., 0] < ends[..., 1]) >= PILED:
            known = replace(known, ends=np.where(np.abs(ends) < OPEN, ends, ends * np.inf)[:, 0])
        ends = ends.astype(np.float32)
    units = 0, 1, 0, np.log(_NARROWEST), 0, -_REACH, _REACH, np.log(_REACH)
    unit = Target(target.likelihood, Scaling(*np.outer(units, ones)), 0 * target.baseline)
    if isinstance(target, Latent):
        plain = (Link(),) * target.width, (False,) * target.width
        unit = Latent(unit.likelihood, unit.scaling, unit.baseline, Support(), *plain)
    return replace(problem, y=z.astype(np.float32), response=unit, ends=ends, observed=z), known


def unlimited(target: Target) -> Target:
    """A level may go anywhere, and a series be of any size."""
    far, likelihood = np.full(target.width, np.inf), target.likelihood
    if isinstance(likelihood, Normal | StudentT):
        likelihood = replace(likelihood, min_scale=1e-12)
    scaling = replace(target.scaling, least=-far, most=far, ceiling=far)
    return replace(target, likelihood=likelihood, scaling=scaling)


def anchored(heads: Heads, members: Target, target: Target, rows: Array) -> Heads:
    """Take heads from the units of the ``members``' target to those of the outcome's."""
    raw = heads.raw.copy()
    if is_scaled(target):
        raw = members.likelihood.widened(raw, members.scaling)
        raw[0] = rows["centre"] + rows["spread"] * raw[0]
        raw[1] = np.log(np.exp(2 * raw[1]) * rows["spread"] ** 2 + rows["beyond"]) / 2
    else:
        members.likelihood.restrain(raw, members.scaling)
        raw = members.likelihood.exposed(raw, rows["centre"])
        raw[1:2] += np.log(rows["spread"]) * members.likelihood.has_scale
    return Heads(raw, heads.shares)


@dataclass(frozen=True, eq=False)
class Anchored(Blend):
    """A blend whose heads are those of another, put where each row's forecast lies."""

    inner: Any = None

    @classmethod
    def of(cls, blend: Blend, target: Target) -> Blend:
        if not is_scaled(target) and not is_rate(target):
            return blend
        parts = blend.members, blend.weights, blend.log_factors
        return cls(unlimited(target), *parts, trained_on=blend.trained_on, inner=blend)

    def heads(self, features: Features) -> tuple[list[Heads], Array]:
        rows: Any = features.recalled
        each, deviations = self.inner.heads(features)
        if self.inner.offset is not None:
            each = [self.inner.response.moved(heads, self.inner.offset) for heads in each]
        each = [anchored(heads, self.inner.response, self.response, rows) for heads in each]
        return each, deviations * rows["spread"]
