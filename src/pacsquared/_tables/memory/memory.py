"""What a model remembers of its series, and what that says of any row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.privacy import blurred
from pacsquared._core.targets.base import Target
from pacsquared._storage.codec import Stored
from pacsquared._tables.learners.member import Features
from pacsquared._tables.memory.anchoring import is_rate, linked
from pacsquared._tables.memory.clock import Clock
from pacsquared._tables.memory.filtering import centre
from pacsquared._tables.memory.sharing import Sharing
from pacsquared._tables.memory.track import Track, signs

_MOST_COLUMNS, _MOST_BENT = 120, 20  # That are allowed for in a straight line, and in a cubic.
_FULLY_TOLD = 3  # Of further outputs, members are told only the first two signs.
_OWN, _MOST_DOUBT = 0.3, 30.0  # Of a rate's noise: about how much is not Poisson's, and a limit.
_EXTREMES, _REACH = (0.005, 0.995), 0.9  # Quantiles, among the fit's rows.


@dataclass(frozen=True, eq=False)
class Memory(Stored, kind="memory"):
    """Without an entity all rows are of one series. Without a time, series only have levels.

    Attributes:
        time, entity: Their places among the columns, or -1.
        target, pads: Put outcomes on the scale on which they are remembered.
        tracks: One for each target, or each class that is followed.
        additive: Whether what the columns add is part of a forecast. A monotone model leaves
            that to its members.
        latest: The step of the latest outcome.
        extremes: Of each sign that members are told, beyond which it is cut off.
        lift: Added to the logarithm of a rate, so that forecasts add up to the outcomes.
        usual_doubt: That at which members learned a rate's spread.
        reach: Each output's doubt up to which members have learned. More only adds variance.
    """

    time: int
    entity: int
    clock: Clock | None
    target: Target
    pads: Array
    tracks: list[Track]
    sharing: Sharing
    additive: bool
    latest: float = 0.0
    extremes: Array | None = None
    lift: float = 0.0
    usual_doubt: float = 0.0
    reach: Array | None = None

    @property
    def steps(self) -> Array:
        """Of each series' latest outcome; NaN where there is none, as for the last."""
        return self.tracks[0].states[:, 0]

    def __str__(self) -> str:
        count = np.count_nonzero(~np.isnan(self.steps))
        if self.clock is None:
            return f"the levels of {count:,} entities"
        seasons = (
            "level, trend and seasons" if self.tracks[0].filter.seasons.size else "level and trend"
        )
        return f"the {seasons} of {count:,} series, in steps of {self.clock}"

    def recall(self, features: Features, parsed: Sequence[Array], ahead: Any = None) -> Features:
        """Add each row's forecast from all that is known; or as if it were some steps ``ahead``."""
        series, steps = placed(parsed, self.time, self.entity, self.clock)
        steps = np.nan_to_num(steps, nan=self.latest + 1) if ahead is None else self.latest + ahead
        found = [track.forecast(series, steps) for track in self.tracks]
        effects = [track.effects(design(features), steps) for track in self.tracks]
        if self.clock is not None:
            for own in found:
                unseen = (own["carried"] + own["drift"]) * self.clock.flattery(own["gap"])
                own["doubt"] += unseen
                own["carried"] += unseen
        return self._told(features, (series, steps, self.latest), found, effects)[1]

    def followed(
        self, features: Features, parsed: Sequence[Array], outcomes: Outcomes, seed: int
    ) -> tuple[Self, Features]:
        """Take in rows' outcomes. Return their features too, each from some outcomes before it."""
        series, steps = placed(parsed, self.time, self.entity, self.clock)
        rng, timed = np.random.default_rng([seed, 1]), self.clock is not None
        if self.clock is None:  # In a random order, a row follows none, 2, 4, 8... of its series.
            steps = shuffled_steps(series, rng)
            origins = np.where(steps < 2, 0, 2 ** np.floor(np.log2(steps.clip(1)))) - 0.5
        else:
            origins = self.clock.origins(series, steps, rng)
        values = linked(self.target, outcomes, features.log_exposure, self.pads).T
        effects = [track.effects(design(features), steps) for track in self.tracks]
        tracks, found = zip(
            *(
                track.followed(series, steps, origins, own - track.intercept - sum(added), timed)
                for track, own, added in zip(self.tracks, values, effects, strict=True)
            ),
            strict=True,
        )
        memory = replace(
            self, tracks=list(tracks), latest=max(self.latest, timed * float(steps.max()))
        )
        extremes, features = memory._told(features, (series, steps, origins), found, effects)
        if self.extremes is None and features.recalled is not None:  # These are the fit's rows.
            errors = values[0] - tracks[0].intercept - sum(effects[0]) - centre(found[0])
            errors /= np.sqrt(found[0]["noise"] * (1 + found[0]["doubt"]))
            sharing = self.sharing.fit(tracks[0].filter, features.recalled, errors, timed)
            memory = replace(memory, extremes=extremes, sharing=sharing)
            if (later := features.recalled["gap"] > 0).any():
                reach = np.quantile([own["doubt"][later] for own in found], _REACH, axis=1)
                memory = replace(memory, reach=reach)
        return memory, features

    def coupled(self, predicted: Any, rows: Array) -> Any:
        """Make the rows of a distribution move together, given their ``recalled`` records."""
        parts = self.sharing.parts(self.tracks[0].filter, rows, len(self.steps) - 1)
        return predicted.replace(dependence=replace(predicted.dependence, parts=parts))

    def _told(
        self,
        features: Features,
        place: tuple[Array, Array, Any],
        found: Sequence[Array],
        effects: Sequence[tuple[Array, Array]],
    ) -> tuple[Array, Features]:
        """Return the signs' extremes, which the first rows set, and the features with the signs."""
        kinds: list[Any] = [(name, float, (len(found),)) for name in ("centre", "spread", "beyond")]
        kinds += [(name, float, ()) for name in ("step", "origin", "gap", "carried", "doubt")]
        rows, timed = np.zeros(features.rows, [("series", int), *kinds]), self.clock is not None
        rows["series"], rows["step"], rows["origin"] = place
        rows["gap"], rows["carried"], rows["doubt"] = (
            found[0][x] for x in ("gap", "carried", "doubt")
        )
        rows["gap"] *= timed
        told, rate = [np.log1p(np.abs(rows["gap"]))], is_rate(self.target)
        for k, (track, own, (columns, waves)) in enumerate(
            zip(self.tracks, found, effects, strict=True)
        ):
            columns = columns * self.additive
            told += signs(own, track.filter.noise, columns, waves)[: None if k < _FULLY_TOLD else 2]
            middle = track.intercept + centre(own) + columns + waves
            doubt = np.minimum(own["doubt"], np.inf if self.reach is None else self.reach[k])
            spread = np.sqrt(own["noise"] * (1 + doubt))
            rows["beyond"][:, k] = own["noise"] * (own["doubt"] - doubt)
            if rate:  # Its spread follows the doubt by rule, so members are not told of that.
                middle = self.lift + _log_rate(middle, own, self.pads[k])
                told = [told[1], *told[3:]]
                spread = spread_at(own["doubt"]) / spread_at(self.usual_doubt)
            rows["centre"][:, k], rows["spread"][:, k] = middle, spread
        extremes = self.extremes
        if extremes is None:
            some = slice(None, None, 1 + features.rows // 5000)
            extremes = np.quantile([blurred(each[some]) for each in told], _EXTREMES, axis=1)
        low, high = extremes
        scaled = (np.clip(np.transpose(told), low, high) - (low + high) / 2) / (high - low + 1e-6)
        dense = np.hstack([features.dense, 4 * scaled], dtype=np.float32)
        return extremes, features._replace(dense=dense, recalled=rows)


def placed(
    parsed: Sequence[Array], time: int, entity: int, clock: Clock | None
) -> tuple[Array, Array]:
    """Return each row's series and step."""
    none = np.zeros(len(parsed[0]))
    steps = none if clock is None else clock.steps(parsed[time])
    return (none if entity < 0 else parsed[entity]).astype(np.int64), steps


def shuffled_steps(series: Array, rng: np.random.Generator) -> Array:
    """Number each series' rows from 0, at random."""
    order, steps = np.lexsort((rng.random(len(series)), series)), np.empty(len(series))
    steps[order] = np.arange(len(series)) - np.searchsorted(series[order], series[order])
    return steps


def design(features: Features) -> Array:
    """The columns whose effects are taken out of outcomes before they are remembered."""
    ranks = features.ranks[:, :_MOST_BENT]
    return np.hstack([features.dense[:, :_MOST_COLUMNS], ranks**2, ranks**3], dtype=float)


def spread_at(doubt: Any) -> Any:
    """A rate's spread, up to a factor."""
    return np.sqrt(_OWN + np.minimum(doubt, _MOST_DOUBT))


def _log_rate(middle: Array, found: Array, pad: float) -> Array:
    """Undo the pad. A rate that seems to be 0 or less is still about as large as its doubt."""
    padded = np.exp(np.clip(middle + np.minimum(found["noise"], 2) / 2, -50, 50))
    rate, doubt = padded - pad, pad * np.sqrt(np.minimum(found["noise"] * found["doubt"], 1) + 1e-3)
    return np.asarray(np.log((rate + np.hypot(rate, doubt)) / 2 + 1e-3 * pad))
