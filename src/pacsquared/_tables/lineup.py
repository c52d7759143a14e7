"""Which learners a fit uses, and training them side by side."""

import importlib
import itertools

from pacsquared._arrays import map_blocks
from pacsquared._tables.learners import ordinal
from pacsquared._tables.learners.baseline import Baseline
from pacsquared._tables.learners.borrowed import AroundBase, Borrowed
from pacsquared._tables.learners.learner import Candidate, Problem, TableLearner
from pacsquared._tables.learners.linear import LINEAR, Ridge
from pacsquared._tables.learners.network.gated import Gated
from pacsquared._tables.learners.network.stopping import NETWORK
from pacsquared._tables.learners.ordered_logit import OrderedLogit
from pacsquared._tables.learners.process.fitting import PROCESS, GaussianProcess
from pacsquared._tables.learners.trees.boosting import TREES, Trees
from pacsquared._tables.settings import Settings
from pacsquared.errors import InputError


def train(problem: Problem, settings: Settings) -> list[Candidate]:
    """Return every learner's candidates, with the baseline first."""
    ordered = problem.response.ordered and problem.signs is None
    problems = [problem, ordinal.latent_problem(problem)] if ordered else [problem]
    jobs = [(own, learner) for own in problems for learner in _learners(own, settings)]
    jobs = [job for job in jobs if job[0] is problem or not isinstance(job[1], Borrowed)]
    if problem.features.base is not None:
        jobs.append((problem, AroundBase()))
    tasks = [learner.tasks(own) for own, learner in jobs]
    # Each learner's first task goes first, so that others work while the networks compile.
    order = sorted(
        ((j, i) for j, own in enumerate(tasks) for i in range(len(own))),
        key=lambda each: each[1] and len(tasks[each[0]]),
    )
    results = dict(zip(order, problem.executor.run([tasks[j][i] for j, i in order]), strict=True))

    def gather(j: int) -> list[Candidate]:
        own, learner = jobs[j]
        found = learner.gather(own, [results[j, i] for i in range(len(tasks[j]))])
        return found if own is problem else [ordinal.thresholded(problem, own, c) for c in found]

    return list(itertools.chain(Baseline().train(problem), *map_blocks(gather, range(len(jobs)))))


def load_trees() -> None:
    try:
        importlib.import_module("lightgbm")
    except ModuleNotFoundError:
        raise InputError(
            "fitting needs LightGBM and JAX, which pacsquared-serving leaves out: "
            "install pacsquared itself"
        ) from None
    except (ImportError, OSError) as error:
        raise InputError(
            "LightGBM does not load, so no trees can be grown. On macOS run `brew install libomp`; "
            f"or leave trees out of the learners ({error})"
        ) from None


def _learners(problem: Problem, s: Settings) -> list[TableLearner]:
    networks = Gated(s.objective, s.members, s.hidden, s.steps, s.learning_rate, s.batch_size)
    named: dict[str, TableLearner] = {NETWORK: networks, TREES: Trees(), PROCESS: GaussianProcess()}
    named[LINEAR] = Ridge()
    if s.learners != "auto":
        if LINEAR in s.learners and problem.classifies:
            raise InputError("the linear learner is for numbers; for classes use hidden=()")
        if TREES in s.learners:
            load_trees()
        return [named[each] if isinstance(each, str) else each for each in s.learners]
    ordered = problem.response.ordered and problem.signs is None
    others: list[TableLearner] = [OrderedLogit()] if ordered else []
    if Ridge.suits(problem):
        others.append(named[LINEAR])
    if GaussianProcess.suits(problem):
        others.append(named[PROCESS])
    if Trees.suits(problem):
        load_trees()
        others.append(named[TREES])
    return [named[NETWORK], *others] if Gated.suits(problem) or not others else others
