"""The diagnosis of a fitted mixture, which is not fitted again."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._analysis.diagnosis.crossfit import OBJECTIVES, WORST, Trial
from pacsquared._analysis.diagnosis.evidence import Sample
from pacsquared._analysis.diagnosis.folds import Fold, split_rows
from pacsquared._analysis.diagnosis.procedure import Subject, examine
from pacsquared._analysis.diagnosis.result import Diagnosis
from pacsquared._core.predictor import FittedMixture
from pacsquared._core.validation.stacking import mixed
from pacsquared.errors import InputError
from pacsquared.objectives import Objective


def diagnose_mixture(
    mixture: FittedMixture,
    data: Any,
    *,
    groups: ArrayLike | None = None,
    least_gain: float | None = None,
    seed: int = 0,
) -> Diagnosis:
    """Set the mixture against its best single member, which other unseen rows choose."""
    if len(mixture.weights) < 2:
        raise InputError("the mixture has one member, so it cannot beat it; diagnose the data")
    log_lik = mixture.member_log_probs(data)

    def trial(fold: Fold, objective: Objective) -> Trial:
        own = log_lik[:, fold.held]
        own = own if objective == OBJECTIVES[0] else mixed(own, mixture.weights)[None]
        return Trial(np.zeros(len(own)), lambda _: None, lambda member, _: own[member])

    split = split_rows(np.ones(log_lik.shape[1]), groups, seed)
    found = replace(examine(Subject(trial, parameters=None), split, least_gain), refitted=False)
    # Few or uneven groups can choose a poor member. To rule out that any member is the truth,
    # the mixture must beat each.
    sample = Sample(split.weights[found.rows], split.units[found.rows])
    scores = np.maximum(log_lik[:, found.rows], WORST)
    gains = mixed(scores, mixture.weights) - scores
    if found.misspecified and not all(sample.clear_gain(g, found.least_gain) for g in gains):
        return replace(found, finding="inconclusive")
    return found
