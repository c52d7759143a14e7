"""A fit's memory: choosing the scale on which to remember, tuning it, and judging what it adds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.copula import normal_scores
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.privacy import rough
from pacsquared._core.targets.amount import Amount
from pacsquared._core.targets.latent import Latent
from pacsquared._reading.schema import Schema
from pacsquared._tables import pilot
from pacsquared._tables.blend import HeldOut
from pacsquared._tables.learners.learner import Problem
from pacsquared._tables.learners.member import Features
from pacsquared._tables.memory import anchoring
from pacsquared._tables.memory.clock import Clock
from pacsquared._tables.memory.memory import Memory, design, placed, shuffled_steps, spread_at
from pacsquared._tables.memory.sharing import Sharing
from pacsquared._tables.memory.track import Track
from pacsquared._tables.memory.tuning import Lessons, tune
from pacsquared._tables.parsed import Parsed
from pacsquared._tables.scoring import Scorecard
from pacsquared._tables.settings import Roles

_ROUNDS, _TRIAL_ROUNDS, _ROUNDS_A_SECOND = 30, 9, 2
_MOST_CLASSES, _SHORT_SERIES = 6, 100  # The second is in steps.
_SMALL_COUNT, _MANY_ZEROS = 30, 0.05  # Up to such a median, or from such a share, it is a rate.


def places(roles: Roles, schema: Schema) -> tuple[int, int]:
    """Of the time and the entity among the columns. A time that was dropped only orders folds."""
    names = [column.name for column in schema.columns]
    time, entity = (names.index(x) if x in names else -1 for x in (roles.time, roles.entity))
    return -1 if schema.columns[time].kind == "category" else time, entity


@dataclass(frozen=True, eq=False)
class Course:
    """A fit's rows as series. Only those that are ``taught`` may tune anything."""

    time: int
    entity: int
    clock: Clock | None
    parsed: Parsed
    taught: Array

    @classmethod
    def of(cls, roles: Roles, schema: Schema, parsed: Parsed, audit: Array) -> Self | None:
        (time, entity), clock = places(roles, schema), None
        if time >= 0:
            series = placed(parsed.values, time, entity, None)[0]
            clock = Clock.fit(series, parsed.values[time], schema.columns[time].kind == "date")
        taught = np.delete(np.arange(len(parsed.outcomes)), audit)
        return None if time == entity else cls(time, entity, clock, parsed, taught)

    def choose(self, problems: Sequence[Problem], outcomes: Outcomes) -> int:
        """Return the number of the problem whose scale suits a memory best."""
        targets, y = [each.response for each in problems], outcomes.y[self.taught, 0]
        if len(problems) == 1 or targets[0].censored:
            return pilot.choose(problems, outcomes)
        rates = [k for k, each in enumerate(targets) if isinstance(each, Amount)]
        small = np.all(y == np.round(y)) and np.median(y) <= _SMALL_COUNT
        if rates and (not rates[0] or small or np.mean(y == 0) >= _MANY_ZEROS):
            return rates[0]
        losses = np.full(len(problems), np.inf)
        for k, target in enumerate(targets):
            if isinstance(target, Latent):
                (link,), spread = target.links, float(target.scaling.spread[0])
                slopes = 1 if link.offset is None else np.minimum(y + link.offset, link.knee)
                loss = self._tracks(problems[k], outcomes, np.zeros(0), _TRIAL_ROUNDS)[0][1]
                losses[k] = loss + np.mean(np.log(spread * slopes))
        return int(losses.argmin())

    def remember(self, problem: Problem, outcomes: Outcomes) -> tuple[Memory, Features]:
        """Return the memory of all rows, and their features as they were forecast."""
        target, pads = problem.response, _pads(problem, outcomes)
        tracks = [track for track, _ in self._tracks(problem, outcomes, pads, _ROUNDS)]
        series, steps = placed(self.parsed.values, self.time, self.entity, self.clock)
        repeated = self.clock is not None and len(np.unique(series + 1j * steps)) < len(steps)
        parts = self.time, self.entity, self.clock, target, pads, tracks, Sharing(repeated)
        memory, features = Memory(*parts, additive=problem.signs is None).followed(
            problem.features, self.parsed.values, outcomes, problem.seed
        )
        if features.recalled is not None and anchoring.is_rate(target):
            rates = np.exp(features.recalled["centre"] + problem.offsets)[self.taught]
            lift = float(np.log((problem.y[self.taught].sum() + 0.5) / rates.sum()))
            doubt = float(np.expm1(np.log1p(features.recalled["doubt"][self.taught]).mean()))
            features.recalled["spread"] *= spread_at(0) / spread_at(doubt)
            memory = replace(memory, lift=lift, usual_doubt=doubt)
            features.recalled["centre"] += memory.lift
        return memory, features

    def retuned(self, memory: Memory, problem: Problem, outcomes: Outcomes) -> Memory:
        """Short series cannot spare the audit's rows, so the final memory learns from all."""
        if self.clock is None or memory.latest > _SHORT_SERIES:
            return memory
        whole = replace(self, taught=np.arange(len(outcomes))).remember(problem, outcomes)[0]
        return replace(whole, extremes=memory.extremes)

    def _tracks(
        self, problem: Problem, outcomes: Outcomes, pads: Array, rounds: int
    ) -> list[tuple[Track, float]]:
        """Return each output's, yet without rows, and its loss."""
        target, features, rows = problem.response, problem.features, self.taught
        series, steps = placed(self.parsed.values, self.time, self.entity, self.clock)
        if self.clock is None:
            steps = shuffled_steps(series, np.random.default_rng([problem.seed, 2]))
        values = anchoring.linked(target, outcomes, features.log_exposure, pads)[rows].T
        rounds = int(min(rounds, 3 + _ROUNDS_A_SECOND * (problem.executor.seconds_left or 1e3)))
        found = []
        for k, y in enumerate(values):
            problem.executor.check()
            lumpy, floor = _lumpy(problem, outcomes, k), np.min(np.exp(2 * target.scaling.floor))
            x = lambda own: design(features.take(rows[own]))  # noqa: E731
            lessons = Lessons(
                self.clock,
                series[rows],
                steps[rows],
                y - y.mean(),
                x,
                lumpy,
                max(floor * anchoring.is_scaled(target), 1e-14),
            )
            tuned = tune(lessons, rounds if k < 3 else _TRIAL_ROUNDS, problem.seed)
            empty = tuned.filter.fresh(series.max() + 2), np.zeros((5, 0))
            track = Track(tuned.filter, float(y.mean()), tuned.slopes, tuned.means, *empty)
            found.append((track, tuned.loss))
        return found


def _lumpy(problem: Problem, outcomes: Outcomes, output: int) -> bool:
    if problem.classifies or isinstance(problem.response, Amount):
        return problem.classifies or bool(np.mean(outcomes.y[:, output] == 0) >= _MANY_ZEROS)
    ends = problem.ends
    return ends is not None and bool(np.mean(np.diff(ends[:, output]) > 0) >= anchoring.PILED)


def _pads(problem: Problem, outcomes: Outcomes) -> Array:
    """The commonest classes but one of two; or about each amount's least, unless none is 0."""
    if problem.classifies:
        classes = np.argsort(-np.bincount(outcomes.y[:, 0]), kind="stable")
        return classes[int(len(classes) == 2) : _MOST_CLASSES].astype(float)
    if not isinstance(problem.response, Amount):
        return np.zeros(0)
    rates = (problem.y / np.exp(problem.offsets)).T
    return np.array([rough(np.quantile(y[y > 0], 0.1)) * (0.01 if y.all() else 1) for y in rates])


def absolute(
    held: HeldOut, memory: Memory | None, features: Features, outcomes: Outcomes
) -> HeldOut:
    """Put the held-out rows' predictions in the outcome's units."""
    if memory is None or not anchoring.is_scaled(target := memory.target):
        return held
    rows: Any = features.take(held.rows)
    heads, factors = held.pooling.pooled()
    heads = anchoring.anchored(heads, held.pooling.target, target, rows.recalled)
    predicted = anchoring.unlimited(target).mixture(heads, rows.log_exposure, factors)
    known = outcomes.take(held.rows)
    card = Scorecard(known.take(held.some), predicted[held.some], 15_000)
    return replace(held, predicted=predicted, outcomes=known, card=card)


def with_sharing(memory: Memory, learned: HeldOut) -> Memory:
    """Raise what rows share for the noise that members explain, and for what piles hide of it."""
    predicted, y = learned.predicted[learned.some], learned.card.outcomes.y
    if learned.outcomes.ends is not None:
        return memory
    if anchoring.is_scaled(memory.target):
        left = np.mean((y - predicted.mean().reshape(y.shape)) ** 2) / (np.mean(y**2) + 1e-300)
    else:
        first, second = (normal_scores(predicted, y, np.random.default_rng(k)) for k in (0, 1))
        left = 1 - np.mean((first - second) ** 2) / 2
    return replace(memory, sharing=memory.sharing.times(1 / float(np.clip(left, 0.1, 1))))
