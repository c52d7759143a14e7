"""Each row's scores, and the model's claims about it, for every kind of target."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pacsquared._analysis.evaluation import baseline
from pacsquared._analysis.evaluation.cases import Cases, Predictions, Provenance
from pacsquared._analysis.evaluation.claims import LEAST_ROWS, Claim, Claims
from pacsquared._arrays import Array
from pacsquared._core.distributions.calibration import held_and_claimed, percentile_ranges
from pacsquared._core.distributions.survival import Brier, only_right_censored
from pacsquared._core.families.base import Continuous
from pacsquared._core.families.draws import Draws
from pacsquared._core.likelihoods.scaling import skewness
from pacsquared._core.outcomes import Outcomes

USUAL_LEVEL = 0.9
_MOST_CLASSES = 20
_LEAST_PILE = 0.05
_HEAVY_TAIL = 2.0  # A skewness.
_BEYOND_THE_DRAWS = 0.2  # Of a draw: its logarithm is the mean one of an outcome beyond them all.


def coverage_key(level: float) -> str:
    return f"coverage_{100 * level:.12g}"


@dataclass(frozen=True, eq=False)
class Scored:
    """What is known of each row once it is scored.

    Attributes:
        scores: By name; those of several targets are averaged.
        measure: The score that skill is measured in.
        baseline: That score, of a prediction that ignores the features.
        centres: Each row's prediction as one number, to put rows in order by.
    """

    scores: dict[str, Array]
    measure: str
    baseline: Array
    centres: Array
    claims: Claims
    outcomes: Outcomes
    level: float


class _Block(NamedTuple):
    scores: dict[str, Array]
    centres: Array
    claims: list[Claim]


def score_rows(rows: Predictions, cases: Cases, known: Provenance, level: float) -> Scored:
    outcomes, blocks = cases.outcomes, []
    kind = _Classes if rows.classes else _Numbers if outcomes.ends is None else _Censored
    scorer = kind(rows, outcomes)
    for block, predicted in rows.blocks(len(outcomes)):
        own = outcomes.take(block)
        found = scorer.score(predicted, own)
        scores = {"nll": -own.log_prob(predicted)}
        if scorer.measure != "nll":
            scores[scorer.measure] = scorer.loss(predicted, own)
        scores |= found.scores
        for each in sorted({USUAL_LEVEL, level}):
            claims = _coverage(rows, predicted, own, each)
            scores[coverage_key(each)] = np.mean([c.observed for c in claims], axis=0)
            found.claims.extend(claims if each == level else [])
        blocks.append(found._replace(scores=scores))
    claims = [Claim.joined(parts) for parts in zip(*(b.claims for b in blocks), strict=True)]
    if known.seen:  # A model does better on its training rows than it says it will.
        flattered = ("coverage", "confidence")
        claims = [replace(c, at_least=True) if c.kind in flattered else c for c in claims]
    return Scored(
        {name: np.concatenate([b.scores[name] for b in blocks]) for name in blocks[0].scores},
        scorer.measure,
        scorer.baseline(known),
        np.concatenate([block.centres for block in blocks]),
        Claims(claims, cases.units, outcomes.weights),
        outcomes,
        level,
    )


class _Numbers:
    measure = "crps"

    def __init__(self, rows: Predictions, outcomes: Outcomes) -> None:
        self.rows, self.outcomes, y = rows, outcomes, outcomes.y
        least = max(_LEAST_PILE * len(y), LEAST_ROWS)
        ends = sorted({y.min(), y.max()}) if y.shape[1] == 1 else []
        self.piles = [end for end in ends if np.sum(y == end) >= least]
        # A few rows then make a total so uncertain that it would hide a gross bias.
        self.heavy = np.flatnonzero(np.abs(skewness(y)) > _HEAVY_TAIL)

    def loss(self, predicted: Any, outcomes: Outcomes) -> Array:
        y = outcomes.y
        return predicted.crps(y.reshape(predicted.shape)).reshape(y.shape).mean(axis=1)

    def baseline(self, known: Provenance) -> Array:
        if known.marginal is None and known.plain is not None:
            return baseline.plain_losses(known, self.rows, self.outcomes, self.loss)
        return baseline.marginal_losses(known.marginal, self.outcomes, None)

    def score(self, predicted: Any, outcomes: Outcomes) -> _Block:
        y, names = outcomes.y, _subjects(self.rows)
        shaped = y.reshape(predicted.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            mean, variance = predicted.mean().reshape(y.shape), predicted.variance()
            squares = np.mean((mean - y) ** 2, axis=1)
        columns = zip(names, y.T, mean.T, variance.reshape(y.shape).T, strict=True)
        claims = [Claim("total", *column) for column in columns]
        for pile in self.piles:
            chance = predicted.mass(pile).ravel()
            claims.append(Claim.of_chance("pile", f"{pile:.12g}", y[:, 0] == pile, chance))
        if len(self.heavy) and isinstance(predicted.members, Continuous):
            above, chance = predicted.cdf(shaped).reshape(y.shape).T > 0.5, np.full(y.T.shape, 0.5)
        elif len(self.heavy):
            median = predicted.median()
            above, chance = (a.reshape(y.shape).T for a in (shaped > median, predicted.sf(median)))
        claims += [Claim.of_chance("median", names[k], above[k], chance[k]) for k in self.heavy]
        return _Block({"squared_error": squares}, mean[:, 0], claims)


class _Censored:
    def __init__(self, rows: Predictions, outcomes: Outcomes) -> None:
        assert outcomes.ends is not None
        self.rows, self.outcomes, self.brier, self.measure = rows, outcomes, None, "nll"
        if only_right_censored(*outcomes.ends.T):
            self.brier = Brier.fit(outcomes.y[:, 0], outcomes.exact)
            self.measure = "integrated_brier"

    def loss(self, predicted: Any, outcomes: Outcomes) -> Array:
        if self.brier is None:
            return -outcomes.log_prob(predicted)
        return self.brier.scores(self.brier.curves(predicted), outcomes.y[:, 0], outcomes.exact)

    def baseline(self, known: Provenance) -> Array:
        if self.brier is None or (known.marginal is None and known.plain is not None):
            return baseline.fitted_losses(known, self.rows, self.outcomes, self.loss)
        return baseline.marginal_losses(known.marginal, self.outcomes, self.brier)

    def score(self, predicted: Any, outcomes: Outcomes) -> _Block:
        """Set events against the hazard that their rows were exposed to: martingale residuals.

        The cumulative hazard at an outcome is a unit exponential. Its expectation given what is
        known, less the 1 that lies ahead of a row still alive, is the number of events expected.
        """
        assert outcomes.ends is not None
        below, through = percentile_ranges(predicted, *outcomes.ends.T)
        members, seen = predicted.members, outcomes.ends[:, 1] < np.inf
        least = _BEYOND_THE_DRAWS / members.shape[0] if isinstance(members, Draws) else 1e-15
        start, end = np.maximum(1 - below, least), np.maximum(1 - through, 0)
        width = np.where(1 - below > least, start - end, 0)
        averaged = 1 + (special.entr(start) - special.entr(end)) / np.maximum(width, 1e-300)
        hazard = np.where(seen & (width > 1e-6 * start), averaged, -np.log(start))
        # Both counts estimate the variance. The hazard alone is small just when events come early.
        events = Claim("events", "", seen.astype(float), hazard, (hazard + seen) / 2)
        return _Block({}, predicted.mean(), [events])


class _Classes:
    def __init__(self, rows: Predictions, outcomes: Outcomes) -> None:
        self.rows, self.outcomes = rows, outcomes
        # A class is picked by how often it is predicted, as picking by the outcomes would bias it.
        spread = np.linspace(0, len(outcomes) - 1, min(len(outcomes), 100)).astype(int)
        some = rows.predict(rows.x.take(spread))
        self.ordered, self.measure = some.ordered, "rps" if some.ordered else "nll"
        commonest = np.argsort(-some.probabilities().sum(axis=0), kind="stable")[:_MOST_CLASSES]
        self.counted = commonest[1:] if len(commonest) == 2 else np.sort(commonest)

    def loss(self, predicted: Any, outcomes: Outcomes) -> Array:
        return predicted.rps(outcomes.y) if self.ordered else -outcomes.log_prob(predicted)

    def baseline(self, known: Provenance) -> Array:
        if known.plain is not None:
            return baseline.plain_losses(known, self.rows, self.outcomes, self.loss)
        return baseline.class_losses(self.outcomes, len(self.rows.classes), self.ordered)

    def score(self, predicted: Any, outcomes: Outcomes) -> _Block:
        y, chances, names = outcomes.y[:, 0], predicted.probabilities(), self.rows.classes
        right = chances.argmax(axis=1) == y
        claims = [Claim.of_chance("class", names[k], y == k, chances[:, k]) for k in self.counted]
        claims.append(Claim.of_chance("confidence", "", right, chances.max(axis=1)))
        if self.ordered:
            return _Block({"accuracy": right}, chances @ np.arange(len(names)), claims)
        centres = claims[0 if len(self.counted) == 1 else -1].predicted.copy()
        return _Block({"accuracy": right}, centres, claims)


def _subjects(rows: Predictions) -> list[str]:
    return list(rows.targets) if len(rows.targets) > 1 else [""]


def _coverage(rows: Predictions, predicted: Any, outcomes: Outcomes, level: float) -> list[Claim]:
    y, upper = (outcomes.y, None) if outcomes.ends is None else outcomes.ends.T
    count = 0 if predicted.conformity is None else len(predicted.conformity)
    if (
        not rows.classes
        and isinstance(predicted.members, Continuous)
        and upper is None
        and not count
    ):
        inside = np.abs(predicted.cdf(y.reshape(predicted.shape)) - 0.5) <= level / 2
        found = inside, np.full(inside.shape, level)  # Without masses no quantile need be sought.
    else:
        found = held_and_claimed(predicted, y, level, upper)
    held, claimed = (part.reshape(outcomes.y.shape).T for part in found)
    if count:
        claimed = np.full(claimed.shape, level)
    return [
        replace(Claim.of_chance("coverage", *each), calibrated_on=count, at_least=bool(count))
        for each in zip(_subjects(rows), held, claimed, strict=True)
    ]
