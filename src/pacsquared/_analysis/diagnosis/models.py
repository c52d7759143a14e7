"""The diagnosis of a ``Model``."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._analysis.diagnosis.crossfit import LEVEL, OBJECTIVES, STOPPING_POINTS, Trial
from pacsquared._analysis.diagnosis.folds import Fold, split_rows
from pacsquared._analysis.diagnosis.leads import array_features, named_parameters
from pacsquared._analysis.diagnosis.procedure import Subject, check_least_gain, examine
from pacsquared._analysis.diagnosis.result import Diagnosis
from pacsquared._analysis.diagnosis.workers import fit_folds
from pacsquared._arrays import Tree
from pacsquared._core.distributions.calibration import covered
from pacsquared._core.likelihoods.categorical import Categorical
from pacsquared._engine.batches import Stream, row_weights
from pacsquared._engine.devices import Placement
from pacsquared._engine.fitted import Fitted
from pacsquared._engine.folds import FoldTrainer
from pacsquared._engine.model import Model, check_model
from pacsquared._engine.posteriors import Ensemble, Gaussian, Posterior
from pacsquared._engine.simulator import Simulator
from pacsquared._engine.supervised import NetworkModel
from pacsquared._engine.training import Training
from pacsquared._engine.trees import as_data, count_rows, take_rows
from pacsquared.errors import InputError
from pacsquared.objectives import Objective


def diagnose_model(
    model: Model,
    data: Tree,
    *,
    posterior: Posterior = Ensemble(),  # noqa: B008
    training: Training = Training(),  # noqa: B008
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    features: Tree = None,
    least_gain: float | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Diagnosis:
    check_model(model)
    _check(posterior, training, data)
    check_least_gain(least_gain)
    data = as_data(data)
    rows = count_rows(data)
    shares = np.ones(rows) if weights is None else row_weights(weights, rows)
    split = split_rows(shares, groups, seed)
    model.check(data, shares > 0)
    y, parameters, predicts = None, named_parameters, False
    if isinstance(model, NetworkModel):
        features = {"x": data[0]} if features is None else features
        predicts = model.outputs == 1 or not isinstance(model.likelihood, Categorical)
        y = np.asarray(data[1]).reshape((rows, -1) if model.outputs > 1 else rows)
    elif isinstance(model, Simulator):
        raise InputError(
            "a diagnosis needs a likelihood; fit a Simulator under CRPS(0) and CRPS(1), and "
            "compare their crps on held-out rows"
        )
    columns = array_features(features, rows)
    # Hidden units can swap places, so their spread over members means nothing.
    opaque = isinstance(model, NetworkModel) and bool(getattr(model.network, "hidden", True))
    trainer = FoldTrainer(data, posterior, OBJECTIVES, Placement(training.devices), STOPPING_POINTS)
    fits = fit_folds(trainer, [model], training, split.folds, n_jobs, progress)

    def trial(fold: Fold, objective: Objective) -> Trial:
        [(snapshots, history)] = fits[fold, objective]
        held = take_rows(data, fold.held)

        def mixture(members: Tree) -> Fitted:
            return Fitted(model, Ensemble(count_rows(members)), members)

        def predict(candidate: int) -> Any:
            return mixture(snapshots[candidate]).predict(held[0])

        return Trial(
            steps=history.step,
            members=snapshots.__getitem__,
            score=lambda _, members: mixture(members).log_prob(held),
            covered=(lambda c: covered(predict(c), held[1], LEVEL)) if predicts else None,
            predict=predict if predicts else None,
        )

    return examine(Subject(trial, y, columns, None if opaque else parameters), split, least_gain)


def _check(posterior: Posterior, training: Training, data: Tree) -> None:
    if isinstance(data, Stream):
        raise InputError("a stream cannot be cut into folds; pass a sample of it as arrays")
    if not isinstance(posterior, Ensemble | Gaussian):
        raise InputError(f"expected something like pacsquared.MeanField(), not {posterior!r}")
    if (posterior.members if isinstance(posterior, Ensemble) else posterior.draws) < 2:
        raise InputError("with one member both objectives are the same; use at least 2")
    if not isinstance(training, Training):
        raise InputError(f"expected something like pacsquared.Training(), not {training!r}")
    for name in ("patience", "time_budget", "checkpoint"):
        if getattr(training, name) is not None:
            raise InputError(f"both objectives must train alike, from the start; leave out {name}")
