"""Posing a table's problem: each target's kind, chosen by its values and by trial fits."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.support import Support
from pacsquared._core.likelihoods.categorical import Categorical
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.registry import SCORES, TARGETS, posed
from pacsquared._core.targets.base import Target
from pacsquared._core.targets.classes import Classes
from pacsquared._core.targets.latent import Latent
from pacsquared._core.targets.sample import Sample
from pacsquared._tables import pilot
from pacsquared._tables.labelled import Labelled
from pacsquared._tables.learners.executor import Executor
from pacsquared._tables.learners.learner import Problem
from pacsquared._tables.learners.member import Features
from pacsquared._tables.memory import anchoring
from pacsquared._tables.memory.memory import Memory
from pacsquared._tables.monotone import steady
from pacsquared._tables.preparing import Encoded
from pacsquared._tables.rows import Rows
from pacsquared._tables.settings import Settings


@dataclass(frozen=True, eq=False)
class Posed:
    """What the members are to learn.

    Attributes:
        stated: The problem in the outcome's own terms.
        problem, outcomes: As members learn them: under a ``memory``, relative to its forecasts.
        features: The ``coded`` ones, with those forecasts.
        likelihood, findings: The numeric targets' likelihood, and what those targets showed.
    """

    coded: Encoded
    stated: Problem
    problem: Problem
    outcomes: Outcomes
    features: Features
    memory: Memory | None
    likelihood: str | None
    findings: tuple[str, ...]

    @property
    def runs(self) -> Array | None:
        return anchoring.runs(self.stated.response, self.features)


def pose(rows: Rows, coded: Encoded, settings: Settings, executor: Executor) -> Posed:
    encoder, features = coded.encoder, coded.features
    seen, signs = replace(rows.labelled, outcomes=rows.seen.outcomes), encoder.dense_signs

    def problem_of(target: Target, outcomes: Outcomes) -> Problem:
        y, ends = target.encoded(outcomes)
        shared = coded.folds, encoder.sizes[3], settings.seed, executor, outcomes.weights
        if signs is not None:
            target = steady(target)
        return Problem(features, y, target, *shared, ends, outcomes.y, signs)

    samples = samples_of(
        seen, features.log_exposure[: len(seen.outcomes)], rows.exposure is not None, settings
    )
    chosen, names, choose = [], [], pilot.choose
    if coded.course is not None:  # Any positive series may grow, and swing, by shares of itself.
        choose = coded.course.choose
        samples = [replace(x, skewed=x.skewed or _is_positive(x, settings)) for x in samples]
    for number, targets in enumerate(options(seen, samples, settings)):
        outcomes = coded.outcomes.output(number)
        best = choose([problem_of(each, outcomes) for each in targets.values()], outcomes)
        names.append(list(targets)[best])
        chosen.append(targets[names[-1]])
    problem = problem_of(joined(chosen, samples, settings), coded.outcomes)
    several = len(samples) > 1
    findings = tuple(
        f"{column.name}: " * several + phrase
        for column, sample in zip(seen.targets, samples, strict=True)
        for phrase in sample.phrases
    )
    likelihood = ", ".join(names if len(set(names)) > 1 else names[:1]) or None
    memory, learned = None, (problem, coded.outcomes)
    if coded.course is not None:
        memory, features = coded.course.remember(problem, coded.outcomes)
        learned = anchoring.relative(problem, features, coded.outcomes)
    return Posed(coded, problem, *learned, features, memory, likelihood, findings)


def _is_positive(sample: Sample, settings: Settings) -> bool:
    allowed = settings.bounds == "auto" or sample.declared[0] >= 0
    return allowed and bool(sample.outcomes.y.min() > 0)


def samples_of(
    rows: Labelled, log_exposure: Array, exposed: bool, settings: Settings
) -> list[Sample]:
    samples = []
    for number, column in enumerate(rows.targets):
        bounds = settings.declared(column.name)
        sample = Sample(rows.outcomes.output(number), log_exposure, exposed, bounds, *bounds)
        look = settings.likelihood == "auto" and not column.levels
        samples.append(sample.examined(settings.bounds_of(column.name)) if look else sample)
    return samples


def options(rows: Labelled, samples: list[Sample], settings: Settings) -> list[dict[str, Target]]:
    """Return each target's candidates by name, with the plainest first."""
    if classes := rows.targets[0].levels:
        return [
            {"": replace(Classes.fit(samples[0], Categorical(len(classes))), ordered=rows.ordered)}
        ]
    each = [
        _suggested(sample) if settings.likelihood == "auto" else [settings.likelihood]
        for sample in samples
    ]
    if len(samples) > 1 and settings.likelihood == "auto":
        # Members have one likelihood for all targets, and latent ones do whatever their links.
        firsts = {names[0] for names in each}
        common = [firsts.pop() if len(firsts) == 1 else "hurdle-gamma"]
        each = [[name for name in names if posed(name)[0] is Latent] or common for names in each]
    return [_fitted(sample, names, settings) for sample, names in zip(samples, each, strict=True)]


def joined(parts: list[Target], samples: list[Sample], settings: Settings) -> Target:
    """What was only found, and not declared, rules no outcome out."""
    low, high = np.squeeze(np.transpose([sample.declared for sample in samples]))
    support, y = Support(low, high), np.hstack([sample.outcomes.y for sample in samples])
    if settings.likelihood == "auto":
        support = Support(low, high, y.mean(axis=0).squeeze(), y.std(axis=0).squeeze())
    return replace(parts[0].joined(parts), support=support)


def _suggested(sample: Sample) -> list[str]:
    kinds = dict.fromkeys(TARGETS.values())
    ranks = {name: rank for kind in kinds for name, rank in kind.suggest(sample).items()}
    return sorted(ranks, key=ranks.__getitem__)


def _fitted(sample: Sample, likelihoods: list[Any], settings: Settings) -> dict[str, Target]:
    targets = {}
    for likelihood in likelihoods:
        kind, argument = posed(likelihood)
        name = likelihood if isinstance(likelihood, str) else type(likelihood).__name__
        targets[name] = joined([kind.fit(sample, argument)], [sample], settings)
    if getattr(SCORES.get(settings.objective, settings.objective), "in_target_units", False):
        return {name: each for name, each in targets.items() if each.has_crps} or targets
    return targets
