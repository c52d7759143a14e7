"""Each row's scores, and the model's claims about it, for every kind of target."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pacsquared._analysis.evaluation.baseline import best_constant, constant, marginal_crps
from pacsquared._analysis.evaluation.claims import LEAST_ROWS, Claim, Claims
from pacsquared._arrays import Array
from pacsquared._core.distributions.calibration import held_and_claimed, percentile_ranges
from pacsquared._core.distributions.survival import Brier, only_right_censored
from pacsquared._core.likelihoods.scaling import skewness
from pacsquared._core.outcomes import Outcomes
from pacsquared._tables.learners.member import Features
from pacsquared._tables.model import TableModel

USUAL_LEVEL = 0.9
_MOST_CLASSES = 20
_LEAST_PILE = 0.05
_HEAVY_TAIL = 2.0  # A skewness.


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
    """The first of the scores is the measure of skill."""

    scores: dict[str, Array]
    baseline: Array
    centres: Array
    claims: list[Claim]


def score_rows(
    model: TableModel, x: Features, outcomes: Outcomes, level: float, units: Array | None
) -> Scored:
    kind = _Classes if model.classes else _Numbers if outcomes.ends is None else _Censored
    scorer, blocks = kind(model, outcomes, x.log_exposure), []
    for rows, predicted in model.predict_blocks(x):
        own = outcomes.take(rows)
        block = scorer.score(predicted, own, x.log_exposure[rows])
        block.scores["nll"] = -own.log_prob(predicted)
        for each in sorted({USUAL_LEVEL, level}):
            claims = _coverage(model, predicted, own, each)
            block.scores[coverage_key(each)] = np.mean([c.observed for c in claims], axis=0)
            block.claims.extend(claims if each == level else [])
        blocks.append(block)
    scores = {name: np.concatenate([b.scores[name] for b in blocks]) for name in blocks[0].scores}
    claims = [Claim.joined(parts) for parts in zip(*(b.claims for b in blocks), strict=True)]
    return Scored(
        {"nll": scores["nll"]} | scores,
        next(iter(scores)),
        np.concatenate([block.baseline for block in blocks]),
        np.concatenate([block.centres for block in blocks]),
        Claims(claims, units),
        outcomes,
        level,
    )


def has_marginal(model: TableModel) -> bool:
    """Whether the training targets are the baseline. One that overlooks exposure is too easy."""
    return model.marginal is not None and model.exposure is None


class _Numbers:
    def __init__(self, model: TableModel, outcomes: Outcomes, log_exposure: Array) -> None:
        self.model, y = model, outcomes.y
        least = max(_LEAST_PILE * len(y), LEAST_ROWS)
        ends = sorted({y.min(), y.max()}) if y.shape[1] == 1 else []
        self.piles = [end for end in ends if np.sum(y == end) >= least]
        # A few rows then make a total so uncertain that it would hide a gross bias.
        self.heavy = np.flatnonzero(np.abs(skewness(y)) > _HEAVY_TAIL)

    def score(self, predicted: Any, outcomes: Outcomes, log_exposure: Array) -> _Block:
        model, y, response = self.model, outcomes.y, self.model.blend.response
        shaped = y.reshape(predicted.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            mean, variance = predicted.mean().reshape(y.shape), predicted.variance()
            squares = np.mean((mean - y) ** 2, axis=1)
        if model.marginal is not None and has_marginal(model):
            baseline = np.column_stack(list(map(marginal_crps, model.marginal.T, y.T)))
        else:
            baseline = constant(response, response.baseline, log_exposure).crps(shaped)
        columns = zip(_subjects(model), y.T, mean.T, variance.reshape(y.shape).T, strict=True)
        claims = [Claim("total", *column) for column in columns]
        for pile in self.piles:
            claims.append(
                Claim.of_chance("pile", f"{pile:.12g}", shaped == pile, predicted.mass(pile))
            )
        if len(self.heavy):
            median = predicted.median()
            above, chance = (a.reshape(y.shape).T for a in (shaped > median, predicted.sf(median)))
            names = _subjects(model)
            claims += [Claim.of_chance("median", names[k], above[k], chance[k]) for k in self.heavy]
        crps = predicted.crps(shaped).reshape(y.shape).mean(axis=1)
        scores = {"crps": crps, "squared_error": squares}
        return _Block(scores, baseline.reshape(y.shape).mean(axis=1), mean[:, 0], claims)


class _Censored:
    def __init__(self, model: TableModel, outcomes: Outcomes, log_exposure: Array) -> None:
        assert outcomes.ends is not None
        self.response, self.brier, self.marginal = model.blend.response, None, None
        if only_right_censored(*outcomes.ends.T):
            self.brier = Brier.fit(outcomes.y[:, 0], outcomes.exact)
        if self.brier is not None and model.marginal is not None and has_marginal(model):
            self.marginal = np.mean(model.marginal > self.brier.times, axis=0)
        else:
            self.raw = best_constant(self.response, outcomes, log_exposure)

    def score(self, predicted: Any, outcomes: Outcomes, log_exposure: Array) -> _Block:
        assert outcomes.ends is not None
        low, high = outcomes.ends.T
        claims = [_events(*percentile_ranges(predicted, low, high), seen=high < np.inf)]
        if (curve := self.marginal) is None:
            plain = constant(self.response, self.raw, log_exposure)
        if (brier := self.brier) is None:
            return _Block({}, -outcomes.log_prob(plain), predicted.mean(), claims)
        curves = brier.curves(predicted), brier.curves(plain) if curve is None else curve
        own, baseline = (brier.scores(each, low, outcomes.exact) for each in curves)
        return _Block({"integrated_brier": own}, baseline, predicted.mean(), claims)


class _Classes:
    def __init__(self, model: TableModel, outcomes: Outcomes, log_exposure: Array) -> None:
        self.model, self.response = model, model.blend.response
        commonest = np.argsort(-self.response.baseline[:, 0], kind="stable")[:_MOST_CLASSES]
        self.counted = commonest[1:] if len(commonest) == 2 else np.sort(commonest)

    def score(self, predicted: Any, outcomes: Outcomes, log_exposure: Array) -> _Block:
        y, chances = outcomes.y[:, 0], predicted.probabilities()
        plain = constant(self.response, self.response.baseline, log_exposure)
        right = predicted.mode() == y
        claims = [
            Claim.of_chance("class", self.model.classes[k], y == k, chances[:, k])
            for k in self.counted
        ]
        claims.append(Claim.of_chance("confidence", "", right, chances.max(axis=1)))
        if predicted.ordered:
            scores = {"rps": predicted.rps(y), "accuracy": right}
            return _Block(scores, plain.rps(y), chances @ np.arange(chances.shape[1]), claims)
        scores = {"nll": -predicted.log_prob(y), "accuracy": right}
        centres = claims[0 if len(self.counted) == 1 else -1].predicted.copy()
        return _Block(scores, -plain.log_prob(y), centres, claims)


def _subjects(model: TableModel) -> list[str]:
    return [target.name for target in model.targets] if len(model.targets) > 1 else [""]


def _coverage(model: TableModel, predicted: Any, outcomes: Outcomes, level: float) -> list[Claim]:
    y, upper = (outcomes.y, None) if outcomes.ends is None else outcomes.ends.T
    held, claimed = (
        part.reshape(outcomes.y.shape).T for part in held_and_claimed(predicted, y, level, upper)
    )
    calibrated_on = 0 if model.calibration is None else len(model.calibration)
    if calibrated_on:
        claimed = np.full(claimed.shape, level)
    return [
        replace(Claim.of_chance("coverage", *each), calibrated_on=calibrated_on)
        for each in zip(_subjects(model), held, claimed, strict=True)
    ]


def _events(below: Array, through: Array, seen: Array) -> Claim:
    """Events against the hazard that their rows were exposed to: the martingale residuals.

    The cumulative hazard at an outcome is a unit exponential. Its expectation given what is known,
    less the 1 that lies ahead of a row that is still alive, is the number of events expected.
    """
    start, end = np.maximum(1 - below, 1e-15), np.maximum(1 - through, 0)
    width = start - end
    averaged = 1 + (special.entr(start) - special.entr(end)) / np.maximum(width, 1e-300)
    hazard = np.where(seen & (width > 1e-6 * start), averaged, -np.log(start))
    # Both counts estimate the variance. The hazard alone is small just when events come early.
    return Claim("events", "", seen.astype(float), hazard, (hazard + seen) / 2)
