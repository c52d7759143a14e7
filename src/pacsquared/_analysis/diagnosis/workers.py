"""A diagnosis's fits, which need nothing of each other, spread over joblib's workers."""

import itertools
import threading
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import jax
import joblib

from pacsquared._analysis.diagnosis.crossfit import OBJECTIVES
from pacsquared._analysis.diagnosis.folds import Fold
from pacsquared._arrays import Tree
from pacsquared._engine.console import progress_bar
from pacsquared._engine.folds import FoldTrainer
from pacsquared._engine.history import History
from pacsquared._engine.model import Model
from pacsquared._engine.training import Training
from pacsquared.errors import InputError
from pacsquared.objectives import Objective

Fit = tuple[list[Tree], History]


def fit_folds(
    trainer: FoldTrainer,
    models: Sequence[Model],
    training: Training,
    folds: Sequence[Fold],
    n_jobs: int | None,
    progress: bool,
) -> dict[tuple[Fold, Objective], list[Fit]]:
    """Fit each model on every fold under both objectives.

    Workers are threads, which share one compilation, unless ``joblib.parallel_config`` names
    another backend. A fit depends only on its fold's seed, so the workers change no result.
    """
    if n_jobs is not None and (
        isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or not n_jobs
    ):
        raise InputError(f"n_jobs must be a number of workers, or -1 for all; not {n_jobs!r}")
    if trainer.placement.mesh is not None:
        if n_jobs not in (None, 1):
            raise InputError("devices that share a step take one fit at a time; leave out n_jobs")
        n_jobs = 1
    runs = list(itertools.product(folds, OBJECTIVES, models))
    fits: dict[tuple[Fold, Objective], list[Fit]] = {run[:2]: [] for run in runs}
    alone, stop, settings = joblib.effective_n_jobs(n_jobs) == 1, _Stop(), _jax_settings()
    with progress_bar(progress, len(runs)) as advance:
        options = {"advance": advance} if alone else {"stop": stop}
        calls = (joblib.delayed(_fit)(trainer, training, *run, settings, options) for run in runs)
        parallel = joblib.Parallel(n_jobs, prefer="threads", batch_size=1, return_as="generator")
        try:
            for run, fit in zip(runs, parallel(calls), strict=True):
                fits[run[:2]].append(fit)
                advance(0 if alone else 1)
        finally:
            stop.set()
    return fits


class _Stop(threading.Event):
    """Ends the threads' fits after an error or Ctrl-C. Other backends end their own workers."""

    def __reduce__(self) -> tuple[Callable[[], threading.Event], tuple[()]]:
        return _Stop, ()


def _jax_settings() -> tuple[Any, Any]:
    """What changes results, and is inherited by no other thread or process."""
    config: Any = jax.config
    return config.jax_enable_x64, config.jax_default_matmul_precision


def _fit(
    trainer: FoldTrainer,
    training: Training,
    fold: Fold,
    objective: Objective,
    model: Model,
    settings: tuple[Any, Any],
    options: dict[str, Any],
) -> Fit:
    with jax.enable_x64(settings[0]), jax.default_matmul_precision(settings[1]):
        return trainer.train(model, objective, training, fold.weights, fold.seed, **options)
