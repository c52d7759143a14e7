"""Training one group of members for every fold and variant."""

import threading
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pacsquared._arrays import Array, Tree
from pacsquared._engine import posteriors
from pacsquared._engine.batches import ArraySource, resident
from pacsquared._engine.compiled import Job
from pacsquared._engine.console import progress_bar, stop_on_interrupt
from pacsquared._engine.fitted import Fitted
from pacsquared._engine.history import History
from pacsquared._engine.loop import Loop
from pacsquared._engine.model import Prior
from pacsquared._engine.supervised import NetworkModel
from pacsquared._engine.training import Training
from pacsquared._tabular.executor import Executor
from pacsquared._tabular.recipe.folds import PLENTY_OF_ROWS
from pacsquared._tabular.recipe.variants import Variant, choose_variants
from pacsquared._tabular.settings import Settings

_STOPPING_POINTS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)
_CLIP_NORM = 1.0
_FEW_STEPS = 100
DRAWS_KEPT = 16


@dataclass(frozen=True)
class Run:
    """One group's members at each stopping point, and its history."""

    snapshots: list[Tree]
    history: History
    interrupted: bool


def train_runs(
    model: NetworkModel,
    data: Tree,
    fold_weights: Sequence[Array],
    plenty: bool,
    settings: Settings,
    executor: Executor,
) -> dict[Variant, list[Run]]:
    """Return each variant's run on each fold. A fold's held-out rows have weight 0.

    After Ctrl-C only the first folds are returned: those that finished, or else the first.

    All runs share one compilation. Each has its own seed, so their order changes nothing.
    """
    rows = len(fold_weights[0]) if plenty else min(len(fold_weights[0]), PLENTY_OF_ROWS)
    variants, training = choose_variants(settings, plenty), _training(settings, rows)
    objectives = tuple(dict.fromkeys(variant.objective for variant in variants))
    placement, deadline = executor.placement, executor.deadline
    training = replace(training, checkpoint=executor.folder)
    pool = resident(data, placement.place)
    tasks = [(fold, variant) for fold in range(len(fold_weights)) for variant in variants]
    workers = min(len(tasks), executor.threads)

    def loop(task: int, training: Training) -> Loop:
        fold, variant = tasks[task]
        entropy = [settings.seed, fold, *variant.label.encode()]
        key = np.random.SeedSequence(entropy).generate_state(2)
        source = ArraySource(
            data, fold_weights[fold], training.batch_size, key.tolist(), placement.place, pool
        )
        prior = Prior(variant.prior_scale)
        training = replace(training, weight_decay=variant.weight_decay)
        job = Job.of(
            NetworkModel(model.network, model.likelihood, outputs=model.outputs, prior=prior),
            _posterior(settings),
            variant.objective,
            training,
            source.total_weight,
            placement.mesh,
            among=objectives,
        )
        prepare = partial(variant.prepare, located=data[0]["floor"].shape[1])
        return Loop(
            job, source, training, placement, key, _STOPPING_POINTS, keep_all=True, prepare=prepare
        )

    def train(task: int, stop: threading.Event, advance: Callable[[float], None]) -> Run:
        own = training
        if deadline is not None:
            rounds_left = (len(tasks) - 1 - task) // workers + 1
            own = replace(own, time_budget=max(deadline - time.monotonic(), 1e-3) / rounds_left)
        run = replace(loop(task, own), advance=advance, stop=stop)
        result = run.run()
        members = [
            Fitted(model, run.job.posterior, state, draws=DRAWS_KEPT, key=run.key).members
            for state in result.kept
        ]
        return Run(members, result.history(), interrupted=stop.is_set())

    if deadline is not None:  # Compile first, or the first runs would spend their time on it.
        loop(0, replace(training, steps=1, checkpoint=None)).run()
    with (
        stop_on_interrupt() as stop,
        progress_bar(executor.progress, len(tasks)) as advance,
        ThreadPoolExecutor(workers) as threads,
    ):
        futures = [threads.submit(train, task, stop, advance) for task in range(len(tasks))]
        try:
            runs = [future.result() for future in futures]
        except BaseException:
            stop.set()
            threads.shutdown(cancel_futures=True)
            raise
    finished = next((task for task, run in enumerate(runs) if run.interrupted), len(runs))
    runs = runs[: max(1, finished // len(variants)) * len(variants)]
    most = max(run.history.step[-1] for run in runs)
    if deadline is not None and most < min(_FEW_STEPS, training.steps or 0):
        warnings.warn(
            f"the time budget allowed only {most} steps, too few to learn much; raise it",
            stacklevel=2,
        )
    return {variant: runs[i :: len(variants)] for i, variant in enumerate(variants)}


def _training(settings: Settings, rows: int) -> Training:
    steps = np.interp(np.log(rows), np.log([1000, 3000, 10_000, 1e6]), [1000, 2000, 8000, 16_000])
    return Training(
        steps=settings.steps or int(steps),
        batch_size=settings.batch_size or (64 if rows < 20_000 else 128),
        learning_rate=settings.learning_rate,
        clip_norm=_CLIP_NORM,
    )


def _posterior(settings: Settings) -> posteriors.Posterior:
    return {
        "ensemble": posteriors.Ensemble(settings.members),
        "point": posteriors.Point(),
        "mean-field": posteriors.MeanField(draws=settings.members, initial_scale=0.01),
        "low-rank": posteriors.LowRank(draws=settings.members, initial_scale=0.01),
        "full-rank": posteriors.FullRank(draws=settings.members, initial_scale=0.01),
    }[settings.posterior]
