"""The compiled part of training: many steps in one call, with no Python between them."""

import functools
from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import optax
from jax.sharding import Mesh

from pacsquared._engine import noise
from pacsquared._engine.adam import scale_by_adam
from pacsquared._engine.batches import Chunk
from pacsquared._engine.devices import replicate, split_rows
from pacsquared._engine.learner import Learner, State, Terms
from pacsquared._engine.lengthwise import lengthwise
from pacsquared._engine.model import Model
from pacsquared._engine.posteriors import Posterior
from pacsquared._engine.programs import bounded_jit
from pacsquared._engine.training import Training
from pacsquared._engine.trees import gather_rows
from pacsquared.objectives import CRPS, Objective


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Job:
    """What to train. Static fields choose the compiled code; the others are its arguments.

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
    objectives: tuple[Objective, ...] = field(metadata={"static": True})
    mesh: Mesh | None = field(metadata={"static": True})

    @classmethod
    def of(
        cls,
        model: Model,
        posterior: Posterior,
        objective: Objective,
        training: Training,
        rows: float,
        mesh: Mesh | None,
        among: tuple[Objective, ...] = (),
    ) -> Self:
        """Describe a fit. ``among`` lists the objectives that are to share its compilation."""
        objectives = among or (objective,)
        return cls(
            model=model,
            choice=objectives.index(objective),
            rows=rows,
            weight_decay=float(training.weight_decay) or None,
            clip_norm=training.clip_norm and float(training.clip_norm),
            posterior=posterior,
            objectives=objectives,
            mesh=mesh,
        )

    def learner(self, learning_rate: jax.Array | float) -> Learner:
        parts = [scale_by_adam()]
        if self.clip_norm is not None:
            parts.insert(0, optax.clip_by_global_norm(self.clip_norm))
        if self.weight_decay is not None:
            decay = optax.add_decayed_weights(self.weight_decay)
            parts.append(optax.masked(decay, self.posterior.locations))
        optimizer = optax.chain(*parts, optax.scale(-learning_rate))
        objective: Any = functools.partial(jax.lax.switch, self.choice, self.objectives)
        if len(self.objectives) == 1 and isinstance(self.objectives[0], CRPS):
            objective = self.objectives[0]
        return Learner(self.model, self.posterior, objective, optimizer, self.rows)


@bounded_jit()
def initial_state(job: Job, key: Any) -> State:
    return job.learner(0.0).init(noise.fold(key, 0))


@bounded_jit()
def run_chunk(
    job: Job, state: State, chunk: Chunk, rates: Any, key: Any, start: int, count: int
) -> tuple[State, Terms, jax.Array]:
    """Take ``count`` steps. Return the state, the mean terms, and whether all is finite."""
    key = noise.fold(key, 1)
    model, turn = lengthwise(job.model, job.posterior, state)
    job = replace(job, model=model)

    def step(i: jax.Array, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
        state, sums = carry
        batch = chunk.pool
        weights = None if chunk.weights is None else jnp.asarray(chunk.weights)
        if chunk.rows is not None:
            batch = gather_rows(batch, jnp.asarray(chunk.rows)[i])
            weights = None if weights is None else weights[i]
        batch = split_rows(batch, job.mesh)
        learner = job.learner(rates[i])
        state, terms = learner.step(state, batch, noise.fold(key, start + i), weights)
        return state, sums + jnp.stack([terms.fit, terms.diversity]).astype(sums.dtype)

    state, sums = jax.lax.fori_loop(0, count, step, (turn(state), jnp.zeros(2)))
    fit, diversity = sums / count
    # Unlike its gradient, the penalty's value takes a pass of its own over the parameters, so it
    # is found once a chunk. It is also not finite if any parameter is not.
    last = noise.fold(key, start + count)
    penalty = job.posterior.step_penalty(state.posterior, job.model.prior, last) / job.rows
    terms = Terms(fit - diversity + penalty, fit, diversity, penalty)
    # A member may rule out a row that the mixture explains: then both terms are +inf.
    sound = jnp.isfinite(penalty) & (jnp.isfinite(terms.loss) | (diversity == jnp.inf))
    state, terms, sound = replicate((turn(state), terms, sound), job.mesh)
    return state, terms, sound
