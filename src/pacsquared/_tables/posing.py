"""Posing a table's problem: the kind of target, chosen by its values and by trial fits."""

from dataclasses import dataclass, replace

from pacsquared._core.distributions.support import Support
from pacsquared._core.likelihoods.categorical import Categorical
from pacsquared._core.registry import SCORES, TARGETS, posed
from pacsquared._core.targets.base import Target
from pacsquared._core.targets.classes import Classes
from pacsquared._core.targets.sample import Sample
from pacsquared._tables import pilot
from pacsquared._tables.encoding import Encoder
from pacsquared._tables.learners.executor import Executor
from pacsquared._tables.learners.learner import Problem
from pacsquared._tables.preparing import Encoded
from pacsquared._tables.rows import Labelled, Rows
from pacsquared._tables.settings import Settings


@dataclass(frozen=True, eq=False)
class Posed:
    """A problem, with the name of its numeric target's likelihood and what that target showed."""

    problem: Problem
    encoder: Encoder
    likelihood: str | None
    findings: tuple[str, ...]


def pose(rows: Rows, coded: Encoded, settings: Settings, executor: Executor) -> Posed:
    (encoder, features), outcomes, seen = coded.encodings[-1], coded.outcomes, rows.seen.outcomes
    sample = Sample(seen, features.log_exposure[: len(seen)], coded.exposure is not None)
    targets, findings = options(rows.seen, sample, settings)
    problems, shared = (
        [],
        (coded.folds, encoder.sizes[3], settings.seed, executor, outcomes.weights),
    )
    for target in targets.values():
        y, ends = target.encoded(outcomes)
        problems.append(Problem(features, y, target, *shared, ends))
    best = pilot.choose(problems, outcomes)
    problems = [replace(problems[best], features=features) for _, features in coded.encodings]
    way = pilot.choose(problems, outcomes)
    return Posed(problems[way], coded.encodings[way][0], list(targets)[best], findings)


def options(
    rows: Labelled, sample: Sample, settings: Settings
) -> tuple[dict[str | None, Target], tuple[str, ...]]:
    """Return, by name and with the plainest first, the targets to try; and what the values show."""
    if classes := rows.targets[0].levels:
        return {
            None: replace(Classes.fit(sample, Categorical(len(classes))), ordered=rows.ordered)
        }, ()
    (low, high), likelihoods = settings.declared, [settings.likelihood]
    sample, support = replace(sample, declared=(low, high), low=low, high=high), Support(low, high)
    if settings.likelihood == "auto":
        sample, y = sample.examined(settings.bounds), sample.outcomes.y
        support = Support(low, high, y.mean(axis=0).squeeze(), y.std(axis=0).squeeze())
        kinds = dict.fromkeys(TARGETS.values())
        ranks = {name: rank for kind in kinds for name, rank in kind.suggest(sample).items()}
        likelihoods = sorted(ranks, key=ranks.__getitem__)
    targets: dict[str | None, Target] = {}
    for likelihood in likelihoods:
        kind, argument = posed(likelihood)
        name = likelihood if isinstance(likelihood, str) else type(likelihood).__name__
        targets[name] = replace(kind.fit(sample, argument), support=support)
    if getattr(SCORES.get(settings.objective, settings.objective), "in_target_units", False):
        targets = {name: each for name, each in targets.items() if each.has_crps} or targets
    return targets, sample.phrases
