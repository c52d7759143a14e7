"""The compiled part of training: many steps in one call, with no Python between them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax.sharding import Mesh

from pacsquared._arrays import Tree
from pacsquared._engine import noise
from pacsquared._engine.batches import Chunk
from pacsquared._engine.devices import replicate, split_rows
from pacsquared._engine.learner import State, Terms
from pacsquared._engine.programs import bounded_jit
from pacsquared._engine.trees import gather_rows


class Job(ABC):
    """All that the loop knows of what it trains.

    A job is a tree: its static fields choose the compiled code, and the others are its arguments.
    """

    @abstractmethod
    def init(self, key: jax.Array) -> State: ...

    @abstractmethod
    def step(
        self, state: State, batch: Tree, key: jax.Array, weights: jax.Array | None, rate: jax.Array
    ) -> tuple[State, Terms]: ...

    def penalty(self, posterior: Tree, key: jax.Array) -> jax.Array:
        """The loss's term for the parameters. It takes a pass over them, so is asked for seldom."""
        return jnp.zeros(())

    def laid_out(self, state: State) -> tuple[Self, Callable[[State], State]]:
        """Return the same job on arrays that run faster, and what turns a state there or back."""
        return self, lambda state: state

    def remedies(self) -> list[str]:
        """What may cure its divergence, beside a lower learning rate."""
        return []


@bounded_jit()
def initial_state(job: Job, key: Any) -> State:
    return job.init(noise.fold(key, 0))


@bounded_jit(static_argnums=(1,))
def run_chunk(
    job: Job,
    mesh: Mesh | None,
    state: State,
    chunk: Chunk,
    rates: Any,
    key: Any,
    start: int,
    count: int,
) -> tuple[State, Terms, jax.Array]:
    """Take ``count`` steps. Return the state, the mean terms, and whether all is finite."""
    key = noise.fold(key, 1)
    job, turn = job.laid_out(state)

    def step(i: jax.Array, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
        state, sums = carry
        batch = chunk.pool
        weights = None if chunk.weights is None else jnp.asarray(chunk.weights)
        if chunk.rows is not None:
            batch = gather_rows(batch, jnp.asarray(chunk.rows)[i])
            weights = None if weights is None else weights[i]
        batch = split_rows(batch, mesh)
        state, terms = job.step(state, batch, noise.fold(key, start + i), weights, rates[i])
        return state, sums + jnp.stack([terms.fit, terms.diversity]).astype(sums.dtype)

    state, sums = jax.lax.fori_loop(0, count, step, (turn(state), jnp.zeros(2)))
    fit, diversity = sums / count
    penalty = job.penalty(state.posterior, noise.fold(key, start + count))
    terms = Terms(fit - diversity + penalty, fit, diversity, penalty)
    # A member may rule out a row that the mixture explains: then both terms are +inf.
    sound = jnp.isfinite(penalty) & (jnp.isfinite(terms.loss) | (diversity == jnp.inf))
    state, terms, sound = replicate((turn(state), terms, sound), mesh)
    return state, terms, sound
