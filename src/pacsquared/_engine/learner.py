"""The pure training step, for those who write their own loop."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from pacsquared._arrays import Tree
from pacsquared._engine import noise
from pacsquared._engine.model import Model
from pacsquared._engine.posteriors import Posterior
from pacsquared._engine.trees import count_rows, take_rows
from pacsquared.errors import InputError
from pacsquared.objectives import FirstOrder, Objective


class State(NamedTuple):
    """All that a step changes."""

    posterior: Tree
    optimizer: Tree


class Terms(NamedTuple):
    """The parts of the training loss, in nats a row: ``loss = fit - diversity + penalty``."""

    loss: jax.Array
    fit: jax.Array
    diversity: jax.Array
    penalty: jax.Array


@dataclass(frozen=True, eq=False)
class Learner:
    """Pure functions that learn a posterior. Apply ``jax.jit`` or ``jax.lax.scan`` to them.

    Attributes:
        optimizer: Any optax optimiser that needs no line search.
        rows: The size of the whole training set, or its total weight, which divides the penalty.
    """

    model: Model
    posterior: Posterior
    objective: Objective
    optimizer: optax.GradientTransformation
    rows: float | jax.Array

    def init(self, key: jax.Array | int) -> State:
        """Return the state before the first step."""
        posterior = self.posterior.init(self.model, noise.as_key(key))
        return State(posterior, self.optimizer.init(posterior))

    def terms(
        self, posterior: Tree, batch: Tree, key: jax.Array, weights: jax.Array | None = None
    ) -> Terms:
        """Return the loss of a posterior's state on one batch.

        Row weights should average 1 over the whole training set. A row of weight 0 counts for
        nothing, whatever it holds.
        """
        row_loss, fit = self._row_terms(posterior, batch, key, weights)
        penalty = self.posterior.penalty(posterior, self.model.prior) / self.rows
        return Terms(row_loss + penalty, fit, fit - row_loss, penalty)

    def step(
        self, state: State, batch: Tree, key: jax.Array, weights: jax.Array | None = None
    ) -> tuple[State, Terms]:
        """Take one step. The terms are those before it; pass a new key each time."""

        def loss(posterior: Tree) -> tuple[jax.Array, Terms]:
            terms = self.terms(posterior, batch, key, weights)
            return terms.loss, terms

        gradient, terms = jax.grad(loss, has_aux=True)(state.posterior)
        updates, optimizer = self.optimizer.update(gradient, state.optimizer, state.posterior)
        return State(optax.apply_updates(state.posterior, updates), optimizer), terms

    def _row_terms(
        self, posterior: Tree, batch: Tree, key: jax.Array, weights: jax.Array | None
    ) -> tuple[jax.Array, jax.Array]:
        if weights is not None:
            weights = jnp.asarray(weights)
            if weights.shape != (count_rows(batch),):
                raise InputError(f"expected one weight for each row, not shape {weights.shape}")
            # Masking the loss would not do: 0 * NaN reaches the gradient.
            stand_in = jnp.where(weights > 0, jnp.arange(len(weights)), jnp.argmax(weights))
            batch = take_rows(jax.tree.map(jnp.asarray, batch), stand_in)
        log_lik = self.posterior.log_likelihoods(posterior, self.model, batch, key)
        scale = 1.0 if weights is None else weights
        return jnp.mean(scale * self.objective(log_lik)), jnp.mean(scale * FirstOrder()(log_lik))
