"""Which changes to a model would predict better, found without fitting the model again."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pacsquared._analysis.diagnosis import candidates
from pacsquared._analysis.diagnosis.candidates import Kind, Mend, Predictions, Proposal, Shifted
from pacsquared._analysis.diagnosis.evidence import Sample
from pacsquared._analysis.diagnosis.folds import FOLDS, PARTS
from pacsquared._analysis.diagnosis.leads import Feature
from pacsquared._arrays import Array, single_threaded
from pacsquared._core.distributions.classes import ClassDistribution, Predicted
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.families.counts import BernoulliFamily
from pacsquared._core.outcomes import WORST, Outcomes

_MOST_ROWS = 10_000
_MOST_TERMS = 8  # That are cross-validated, of all that a score test has screened.
_SCREEN = 0.001  # That test's level.
_LEAST_GAIN = 0.005


@dataclass(frozen=True)
class Repair:
    """A change to the model that predicts held-out rows clearly better.

    Attributes:
        description: What is wrong, and what to do.
        gain, standard_error: In nats a row. Fitting the mended model itself often gains more.
        kind: Such as "over-dispersion", "curve" or "varying slope".
        columns: The features that it concerns.
        formula, family: For a Bambi model, the arguments of the mended one, if Bambi can state it.
            A formula of several parts is a tuple, for ``bambi.Formula(*formula)``.
    """

    description: str
    gain: float
    standard_error: float
    kind: Kind
    columns: tuple[str, ...]
    formula: str | tuple[str, ...] | None = None
    family: str | None = None


@np.errstate(all="ignore")  # A search tries numbers that overflow, and rejects them.
def find_repairs(
    predicted: Predicted, outcomes: Outcomes, features: Sequence[Feature], units: Array
) -> list[Repair]:
    """Cross-validate mends on top of held-out predictions; return the clear ones, best first."""
    if isinstance(predicted, ClassDistribution):
        if len(predicted.classes) != 2:
            return []
        outcomes = replace(outcomes, y=(outcomes.y == predicted.classes[1]).astype(float))
        odds = special.logit(predicted.probabilities()[:, 1])
        predicted = Distribution(BernoulliFamily(odds[None]))
    if len(predicted.shape) > 1:
        return []
    rows = np.sort(np.argsort(units, kind="stable")[:_MOST_ROWS])
    predicted, outcomes, units = predicted[rows], outcomes.take(rows), units[rows]
    weights = outcomes.weights / outcomes.weights.mean()
    base, sample = (
        Predictions.of(predicted, replace(outcomes, weights=weights)),
        Sample(weights, units),
    )
    features = [replace(each, values=each.values[rows]) for each in features]
    features = [each for each in features if np.nanstd(each.values) > 0]
    parts = units // FOLDS % PARTS, np.random.default_rng(0).permutation(len(rows)) % PARTS
    actual = np.fmax(outcomes.log_prob(predicted), WORST)

    @functools.cache
    def scores(mend: Mend | None, within_groups: bool) -> Array:
        found, part = actual.copy(), parts[within_groups]
        for held in (part == i for i in np.unique(part) if mend):
            assert mend is not None
            found[held] = base.scores(mend.fitted(base, weights * ~held))[held]
        return found

    repairs = []
    with single_threaded():
        terms = _screened(base, list(candidates.of_the_mean(base, features)))
        for each in (*candidates.of_the_likelihood(base, features), *terms):
            own = scores(each.mend, each.within_groups)
            others = (
                scores(x, each.within_groups) for x in (each.simpler, each.rival or each.simpler)
            )
            gains = [own - other for other in others]
            if weights @ (own - actual) > 0 and all(
                sample.clear_gain(x, _LEAST_GAIN) for x in gains
            ):
                repairs.append(
                    Repair(f"{each.words}.", *sample.mean(gains[0]), each.kind, each.columns)
                )
    return sorted(repairs, key=lambda repair: -repair.gain)


def _screened(base: Predictions, proposals: list[Proposal]) -> list[Proposal]:
    """Those terms that one step of Newton's method finds most promising."""
    pull, bend = base.slopes(base.family)
    weights = base.outcomes.weights
    dispersion = np.sum((weights * pull) ** 2) / (weights @ bend) + 1e-300

    @functools.cache
    def explained(mend: Shifted) -> Array:
        """The score statistic, and its degrees of freedom."""
        design = mend.design(len(pull))[0]
        information, total = candidates.gram(design, weights * bend), design.T @ (weights * pull)
        inverse = np.linalg.inv(information + 1e-3 * np.eye(len(total)))
        return np.array([total @ inverse @ total / dispersion, np.sum(inverse * information)])

    found = []
    for each in proposals:
        statistic, freedom = explained(each.mend) - explained(each.simpler)
        if special.chdtrc(max(freedom, 1), max(statistic, 0)) < _SCREEN:
            found.append((statistic - 2 * freedom, each))
    return [each for _, each in sorted(found, key=lambda pair: -pair[0])[:_MOST_TERMS]]
