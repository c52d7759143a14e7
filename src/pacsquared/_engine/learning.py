"""Learning a posterior with Adam, as a job for the loop."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import optax

from pacsquared._arrays import Tree
from pacsquared._engine.adam import scale_by_adam
from pacsquared._engine.compiled import Job
from pacsquared._engine.learner import Learner, State, Terms
from pacsquared._engine.lengthwise import lengthwise
from pacsquared._engine.model import Model
from pacsquared._engine.posteriors import Posterior
from pacsquared._engine.priors import LogPrior
from pacsquared._engine.training import Training
from pacsquared.objectives import Objective, Score


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Learning(Job):
    """A model, a posterior and an objective.

    Attributes:
        objectives, choice: The candidates, and the index of the one to minimise. Fits that
            differ only in their choice share one compilation.
    """

    model: Model
    choice: int
    rows: float
    weight_decay: float | None
    clip_norm: float | None
    posterior: Posterior = field(metadata={"static": True})
    objectives: tuple[Score, ...] = field(metadata={"static": True})

    @classmethod
    def of(
        cls,
        model: Model,
        posterior: Posterior,
        objective: Score,
        training: Training,
        rows: float,
        among: tuple[Score, ...] = (),
    ) -> Self:
        """Describe a fit. ``among`` lists the ``Objective``s that are to share its compilation."""
        objectives = among or (objective,)
        return cls(
            model=model,
            choice=objectives.index(objective),
            rows=rows,
            weight_decay=float(training.weight_decay) or None,
            clip_norm=training.clip_norm and float(training.clip_norm),
            posterior=posterior,
            objectives=objectives,
        )

    def init(self, key: jax.Array) -> State:
        return self._learner(0.0).init(key)

    def step(
        self, state: State, batch: Tree, key: jax.Array, weights: jax.Array | None, rate: jax.Array
    ) -> tuple[State, Terms]:
        return self._learner(rate).step(state, batch, key, weights)

    def penalty(self, posterior: Tree, key: jax.Array) -> jax.Array:
        return self.posterior.step_penalty(posterior, self.model.prior, key) / self.rows

    def laid_out(self, state: State) -> tuple[Self, Callable[[State], State]]:
        model, turn = lengthwise(self.model, self.posterior, state)
        return replace(self, model=model), turn

    def remedies(self) -> list[str]:
        bounded = "make the log prior finite everywhere by transforming bounded parameters"
        found = ["scale the data"] + [bounded] * isinstance(self.model.prior, LogPrior)
        return found + ["clip the gradient with clip_norm"] * (self.clip_norm is None)

    def _learner(self, learning_rate: jax.Array | float) -> Learner:
        parts = [scale_by_adam()]
        if self.clip_norm is not None:
            parts.insert(0, optax.clip_by_global_norm(self.clip_norm))
        if self.weight_decay is not None:
            decay = optax.add_decayed_weights(self.weight_decay)
            parts.append(optax.masked(decay, self.posterior.locations))
        optimizer = optax.chain(*parts, optax.scale(-learning_rate))
        several = len(self.objectives) > 1
        objective = _Chosen(self.choice, self.objectives) if several else self.objectives[0]
        return Learner(self.model, self.posterior, objective, optimizer, self.rows)


@dataclass(frozen=True)
class _Chosen(Objective):
    choice: int
    among: Any

    def __call__(self, log_lik: Any, weights: Any = None) -> Any:
        return jax.lax.switch(self.choice, self.among, log_lik, weights)
