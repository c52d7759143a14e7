"""The diagnosis itself, for any model that can be fitted to a fold under an objective."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pacsquared._analysis.diagnosis import leads
from pacsquared._analysis.diagnosis.crossfit import Arm, Trainer, cross_fit
from pacsquared._analysis.diagnosis.evidence import Sample, judge, usual_least_gain
from pacsquared._analysis.diagnosis.folds import Split
from pacsquared._analysis.diagnosis.repairs import find_repairs
from pacsquared._analysis.diagnosis.result import Diagnosis, HeldOutFit
from pacsquared._arrays import Array
from pacsquared._checks import check_positive
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.outcomes import Outcomes

_TOP_ROWS = 5
_NOTABLE_NATS = 3.0


@dataclass(frozen=True)
class Subject:
    """A model with its data.

    Attributes:
        y, features: For every row, as far as they are known.
        ends: ``[rows, 2]``, if ``y`` is censored.
        parameters: Names the parameters in a tree of members, where they mean something.
        place: Says where a row is in the user's data.
    """

    train: Trainer
    y: Array | None = None
    features: Sequence[leads.Feature] = ()
    parameters: Callable[[Any], leads.Parameters] | None = leads.named_parameters
    place: Callable[[int], str] = "row {}".format
    ends: Array | None = None


def check_least_gain(least_gain: float | None) -> None:
    if least_gain is not None:
        check_positive("least_gain", least_gain)


def examine(subject: Subject, split: Split, least_gain: float | None) -> Diagnosis:
    """Fit under both objectives on the same folds, and weigh the difference row by row."""
    check_least_gain(least_gain)
    rows = split.scored
    sample = Sample(split.weights[rows], split.units[rows])
    if least_gain is None:
        least_gain = usual_least_gain(round(sample.effective_rows))
    first, second = cross_fit(split, subject.train)
    gains = second.log_prob() - first.log_prob()
    finding = judge(sample, gains, first.log_prob() - first.log_prob(share=0.5), least_gain)
    top = [i for i in np.argsort(-gains)[:_TOP_ROWS] if gains[i] > _NOTABLE_NATS]
    found = Diagnosis(
        finding,
        *sample.mean(gains),
        least_gain=float(least_gain),
        first_order=_summary(first, sample),
        second_order=_summary(second, sample),
        rows=rows,
        y=None if subject.y is None else subject.y[rows],
        row_gains=gains,
        top_rows={subject.place(int(rows[i])): float(gains[i]) for i in top},
        symptom=None,
        regions=[],
        spreads=[],
    )
    features = [replace(feature, values=feature.values[rows]) for feature in subject.features]
    predicted, ends = (
        found.first_order.predicted,
        None if subject.ends is None else subject.ends[rows],
    )
    if predicted is not None and found.y is not None and finding != "unconverged":
        outcomes = Outcomes(found.y.reshape(len(rows), -1), ends, sample.weights)
        found = replace(found, repairs=find_repairs(predicted, outcomes, features, sample.units))
    if not found.misspecified:
        return found
    found = replace(found, regions=leads.regions(features, gains, sample))
    if isinstance(predicted, Distribution) and found.y is not None and ends is None:
        found = replace(found, symptom=leads.symptom(predicted, found.y))
    if subject.parameters is not None:
        parameters = subject.parameters(second.trials[0].members(0))
        found = replace(found, spreads=leads.spreads(first, second, parameters))
    return found


def _summary(arm: Arm, sample: Sample) -> HeldOutFit:
    covered = arm.covered()
    coverage = None if covered is None else sample.mean(covered)[0]
    return HeldOutFit(-sample.mean(arm.log_prob())[0], coverage, arm.curve(), arm.predicted())
