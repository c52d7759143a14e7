"""The scores of a set of rows, with their standard errors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pacsquared._analysis.evaluation.claims import TOTALS
from pacsquared._analysis.evaluation.rows import Scored, coverage_key
from pacsquared._arrays import Array
from pacsquared._core.distributions.survival import concordance
from pacsquared._core.validation.differences import mean_and_error

_BINS = 10


@dataclass(frozen=True, eq=False)
class Scores:
    """Of several targets or classes, ``bias_of`` names the one whose total is most clearly off."""

    values: dict[str, float]
    errors: dict[str, float]
    bias_of: str


@np.errstate(all="ignore")  # A total may be 0, and a score infinite.
def scores_within(scored: Scored, marked: Array) -> Scores:
    claims, found = scored.claims, scored.claims.within(marked)
    units = None if claims.units is None else claims.units[marked]
    weights = claims.weights[marked]
    mean_of = partial(mean_and_error, weights=weights, groups=units)
    each = {name: scores[marked] for name, scores in scored.scores.items()}
    pairs = {}
    for name, scores in each.items():
        mean, error = mean_of(scores)
        if name == "squared_error":
            name, mean, error = "rmse", np.sqrt(mean), error / (2 * np.sqrt(mean))
        pairs[name] = np.average(scores, weights=weights) if name == "accuracy" else mean, error
    kinds = np.array([claim.kind for claim in claims.each])
    key, coverage = coverage_key(scored.level), kinds == "coverage"
    pairs[key] = np.average(each[key], weights=weights), found.error[0, coverage].mean()
    pairs["expected_coverage"] = found.predicted[0, coverage].mean(), np.nan
    for claim in (claim for claim in claims.each if claim.kind == "confidence"):
        gap = calibration_error(claim.predicted[marked], claim.observed[marked], weights)
        pairs["calibration_error"] = gap, np.nan
    if (ends := scored.outcomes.ends) is not None:
        pairs["concordance"] = concordance(scored.centres[marked], *ends[marked].T), np.nan
    pairs["skill"] = _skill(scored, each[scored.measure], scored.baseline[marked], mean_of)
    worst = int(np.where(np.isin(kinds, TOTALS), found.clarity[0], -1).argmax())
    pairs["bias"] = tuple(np.array([found.gap, found.error])[:, 0, worst] / found.size[0, worst])
    pairs["observed"] = found.observed[0, worst], np.nan
    pairs["predicted"] = found.predicted[0, worst], np.nan
    return Scores(
        {"rows": int(marked.sum())} | {name: float(value) for name, (value, _) in pairs.items()},
        {name: float(error) for name, (_, error) in pairs.items() if name not in _NO_ERROR},
        claims.each[worst].subject,
    )


_NO_ERROR = ("expected_coverage", "calibration_error", "concordance", "observed", "predicted")


def calibration_error(confidence: Array, correct: Array, weights: Array) -> float:
    """The mean gap between the top class's probability and its accuracy, in ten equal bins."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, weights * (correct - confidence))).sum() / weights.sum())


def _skill(
    scored: Scored, own: Array, baseline: Array, mean_of: Callable[[Array], tuple[float, float]]
) -> tuple[float, float]:
    """The share of the baseline's loss that the model saves."""
    if scored.measure == "nll" and scored.outcomes.ends is not None:
        # A log density has no zero to take a share from. Its exponential is a width, like the CRPS.
        mean, error = mean_of(own - baseline)
        return 1 - np.exp(mean), np.exp(mean) * error
    plain = np.float64(mean_of(baseline)[0])
    ratio = mean_of(own)[0] / plain
    return 1 - ratio, mean_of(own - ratio * baseline)[1] / plain
