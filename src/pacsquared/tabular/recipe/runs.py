"""Training one group of members for every fold and objective."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from pacsquared.core import posteriors
from pacsquared.core.batches import ArraySource, resident
from pacsquared.core.compiled import Job
from pacsquared.core.console import progress_bar, stop_on_interrupt
from pacsquared.core.devices import Placement
from pacsquared.core.fitted import Fitted
from pacsquared.core.history import History
from pacsquared.core.loop import Loop
from pacsquared.core.supervised import NetworkModel
from pacsquared.core.training import Training
from pacsquared.core.trees import Tree
from pacsquared.objectives import FirstOrder, Mixture, Objective, SecondOrder
from pacsquared.predictive.families import Floats
from pacsquared.tabular.settings import Settings

OBJECTIVES: dict[str, Objective] = {
    "first-order": FirstOrder(),
    "pac2": SecondOrder(tight=False),
    "pac2t": SecondOrder(),
    # Just below 1, so that a member that explains no row is still pulled back to the data.
    "pacm": Mixture(strength=0.9),
}
_AUTO = ("first-order", "pac2t", "pacm")
_STOPPING_POINTS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)
_WEIGHT_DECAY = 0.1
_CLIP = 1.0
_DRAWS_KEPT = 16


@dataclass(frozen=True)
class Run:
    """One group's members at each stopping point, and its history."""

    snapshots: list[Tree]
    history: History


def default_steps(rows: int) -> int:
    return int(np.interp(np.log(rows), np.log([1000, 10_000, 1_000_000]), [1500, 8000, 20_000]))


def train_runs(
    model: NetworkModel,
    data: Tree,
    fold_weights: Sequence[Floats],
    settings: Settings,
    deadline: float | None,
    progress: bool,
) -> dict[str, list[Run]]:
    """Return each objective's run on each fold. A fold's held-out rows have weight 0.

    All runs share one compilation. Their steps are too small to split between cores, so whole
    runs go to threads instead; each has its own seed, so their order changes nothing.
    """
    names = _objective_names(settings)
    placement = Placement(None)
    pool = resident(data, placement.place)
    training = Training(
        steps=settings.steps or default_steps(len(fold_weights[0])),
        batch_size=settings.batch_size,
        learning_rate=settings.learning_rate,
        weight_decay=_WEIGHT_DECAY,
        clip_norm=_CLIP,
    )
    tasks = [(fold, name) for fold in range(len(fold_weights)) for name in names]
    workers = min(len(tasks), _cores())

    def train(task: int, stop: threading.Event, advance: Callable[[float], None]) -> Run:
        fold, name = tasks[task]
        choice = list(OBJECTIVES).index(name)
        key = np.random.SeedSequence([settings.seed, fold, choice]).generate_state(2)
        source = ArraySource(
            data, fold_weights[fold], settings.batch_size, key.tolist(), placement.place, pool
        )
        job = Job(
            model=model,
            choice=choice,
            rows=source.total_weight,
            weight_decay=_WEIGHT_DECAY,
            clip_norm=_CLIP,
            posterior=_posterior(settings),
            objectives=tuple(OBJECTIVES.values()),
            mesh=placement.mesh,
        )
        own = training
        if deadline is not None:
            rounds_left = (len(tasks) - 1 - task) // workers + 1
            own = replace(own, time_budget=max(deadline - time.monotonic(), 1e-3) / rounds_left)
        loop = Loop(job, source, own, placement, key, _STOPPING_POINTS, None, True, advance, stop)
        result = loop.run()
        members = [
            Fitted(model, job.posterior, state, draws=_DRAWS_KEPT, key=key).members
            for state in result.kept
        ]
        return Run(members, result.history())

    with (
        stop_on_interrupt() as stop,
        progress_bar(progress, len(tasks)) as advance,
        ThreadPoolExecutor(workers) as threads,
    ):
        futures = [threads.submit(train, task, stop, advance) for task in range(len(tasks))]
        try:
            runs = [future.result() for future in futures]
        except BaseException:
            stop.set()
            threads.shutdown(cancel_futures=True)
            raise
    return {name: runs[i :: len(names)] for i, name in enumerate(names)}


def _objective_names(settings: Settings) -> tuple[str, ...]:
    if settings.objective != "auto":
        return (settings.objective,)
    # A single member has no diversity, so every objective is first order.
    return _AUTO[:1] if settings.posterior == "point" or settings.members == 1 else _AUTO


def _posterior(settings: Settings) -> posteriors.Posterior:
    return {
        "ensemble": posteriors.Ensemble(settings.members),
        "point": posteriors.Point(),
        "mean-field": posteriors.MeanField(draws=settings.members, initial_scale=0.01),
        "low-rank": posteriors.LowRank(draws=settings.members, initial_scale=0.01),
        "full-rank": posteriors.FullRank(draws=settings.members, initial_scale=0.01),
    }[settings.posterior]


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
