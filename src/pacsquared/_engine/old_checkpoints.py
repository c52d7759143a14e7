"""The digest by which a checkpoint of format 1 or 2 knows its fit. All else is unchanged."""

from dataclasses import dataclass, field, replace
from typing import Any

import jax

from pacsquared._arrays import Tree
from pacsquared._engine.checkpoint import digest, shapes
from pacsquared._engine.learner import State
from pacsquared._engine.learning import Learning
from pacsquared._engine.model import Model
from pacsquared._engine.training import Training

_TRAINING = (
    "Training(epochs={epochs!r}, steps={steps!r}, batch_size={batch_size!r}, "
    "learning_rate={learning_rate!r}, schedule={schedule!r}, weight_decay={weight_decay!r}, "
    "clip_norm={clip_norm!r}, checks={checks!r}, patience={patience!r}, time_budget=None, "
    "checkpoint=None, devices=None)"
)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Then:
    model: Any
    choice: Any
    rows: Any
    weight_decay: Any
    clip_norm: Any
    posterior: Any = field(metadata={"static": True})
    objectives: Any = field(metadata={"static": True})
    mesh: None = field(default=None, metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _ModelThen:
    init: Any = field(metadata={"static": True})
    log_likelihood: Any = field(metadata={"static": True})
    prior: Any


_Then.__name__, _ModelThen.__name__ = "Job", "Model"  # A tree's structure prints them.


class _Text(str):
    __repr__ = str.__str__


def former_identity(
    job: Learning, training: Training, origin: Tree, state: State, data: object
) -> str:
    then, settings = _Then(**vars(job)), _Text(_TRAINING.format_map(vars(training)))
    if type(model := job.model) is Model:
        then = replace(then, model=_ModelThen(model.init, model.log_likelihood, model.prior))
    structure = jax.tree.structure((then, state))
    return digest((settings, structure, shapes(state), data), (then, origin))
