"""The pure training step, for those who write their own loop."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from pacsquared._arrays import Tree
from pacsquared._checks import check_positive
from pacsquared._engine import noise
from pacsquared._engine.model import Model
from pacsquared._engine.posteriors import Posterior
from pacsquared._engine.predictions import BatchPredictions
from pacsquared._engine.trees import check_integers, count_rows, take_rows
from pacsquared.bounds.arguments import as_numbers
from pacsquared.errors import InputError
from pacsquared.objectives import Score

_PRIOR_STREAM = 2**30 + 1  # A step's key is folded with small numbers for the members' draws.


class State(NamedTuple):
    """All that a step changes."""

    posterior: Tree
    optimizer: Tree


class Terms(NamedTuple):
    """The parts of the training loss of a row: ``loss = fit - diversity + penalty``."""

    loss: jax.Array
    fit: jax.Array
    diversity: jax.Array
    penalty: jax.Array


@dataclass(frozen=True, eq=False)
class Learner:
    """Pure functions that learn a posterior. Apply ``jax.jit`` or ``jax.lax.scan`` to them.

    Args:
        model: The model.
        posterior: The family of distributions to learn.
        objective: The loss of a row.
        optimizer: Any optax optimiser that needs no line search.
        rows: The size of the whole training set, or its total weight, which divides the penalty.

    Example:
        >>> import jax, numpy as np, optax
        >>> import pacsquared as p2
        >>> model = p2.Model(jax.random.normal, lambda mean, x: -0.5 * (x - mean) ** 2)
        >>> learner = p2.Learner(model, p2.Ensemble(2), p2.SecondOrder(), optax.adam(0.1), rows=3)
        >>> state, terms = jax.jit(learner.step)(learner.init(0), np.ones(3), jax.random.key(1))
        >>> state.posterior.shape
        (2,)
    """

    model: Model
    posterior: Posterior
    objective: Score
    optimizer: optax.GradientTransformation
    rows: float | jax.Array

    def __post_init__(self) -> None:
        for sound, value, example in (
            (isinstance(self.model, Model), self.model, "pacsquared.Model(init, log_likelihood)"),
            (isinstance(self.posterior, Posterior), self.posterior, "pacsquared.MeanField()"),
            (isinstance(self.objective, Score), self.objective, "pacsquared.SecondOrder()"),
            (hasattr(self.optimizer, "update"), self.optimizer, "optax.adam(0.01)"),
        ):
            if not sound:
                raise InputError(f"expected something like {example}, not {value!r:.80}")
        if getattr(self.rows, "shape", None) != ():
            check_positive("rows", self.rows)

    def init(self, key: jax.Array | int) -> State:
        """Start learning.

        Args:
            key: A seed or a JAX key.

        Returns:
            The ``posterior``'s and the ``optimizer``'s state before the first step.
        """
        posterior = self.posterior.init(self.model, noise.as_key(key))
        return State(posterior, self.optimizer.init(posterior))

    def terms(
        self, posterior: Tree, batch: Tree, key: jax.Array, weights: jax.Array | None = None
    ) -> Terms:
        """Compute the loss on one batch.

        Args:
            posterior: The posterior's state, ``state.posterior``.
            batch: A tree of arrays with rows on the first axis.
            key: A JAX key, for the draws.
            weights: One a row, averaging 1 over the whole training set. A row of weight 0
                counts for nothing, whatever it holds.

        Returns:
            ``loss``, and its parts ``fit``, ``diversity`` and ``penalty``.
        """
        if isinstance(posterior, State):
            raise InputError("terms takes the posterior's own state: pass state.posterior")
        key = key if getattr(key, "ndim", 0) else noise.as_key(key)
        row_loss, fit = self._row_terms(posterior, batch, key, weights)
        own = noise.fold(key, _PRIOR_STREAM)
        penalty = self.posterior.step_penalty(posterior, self.model.prior, own) / self.rows
        return Terms(row_loss + penalty, fit, fit - row_loss, penalty)

    def step(
        self, state: State, batch: Tree, key: jax.Array, weights: jax.Array | None = None
    ) -> tuple[State, Terms]:
        """Take one step.

        Args:
            state: What ``init`` or the last step returned.
            batch: A tree of arrays with rows on the first axis.
            key: A JAX key; pass a new one each time.
            weights: As for ``terms``.

        Returns:
            The new state, and the terms of the loss before the step.
        """
        if not hasattr(state, "optimizer"):
            raise InputError("state must be what init returned, or the first result of step")

        def loss(posterior: Tree) -> tuple[jax.Array, Terms]:
            terms = self.terms(posterior, batch, key, weights)
            return terms.loss, terms

        gradient, terms = jax.grad(loss, has_aux=True)(state.posterior)
        updates, optimizer = self.optimizer.update(gradient, state.optimizer, state.posterior)
        return State(optax.apply_updates(state.posterior, updates), optimizer), terms

    def _row_terms(
        self, posterior: Tree, batch: Tree, key: jax.Array, weights: jax.Array | None
    ) -> tuple[jax.Array, jax.Array]:
        jax.tree.map(check_integers, batch)
        count_rows(batch)
        if weights is not None:
            given = weights if isinstance(weights, jax.Array) else as_numbers("weights", weights)
            weights = jnp.asarray(given)
            if weights.shape != (count_rows(batch),):
                raise InputError(f"expected one weight for each row, not shape {weights.shape}")
            # Masking the loss would not do: 0 * NaN reaches the gradient.
            stand_in = jnp.where(weights > 0, jnp.arange(len(weights)), jnp.argmax(weights))
            batch = take_rows(jax.tree.map(jnp.asarray, batch), stand_in)
        scale = 1.0 if weights is None else weights
        predictions = BatchPredictions(self.model, self.posterior, posterior, batch, key)
        loss, fit = self.objective.loss(predictions), self.objective.terms(predictions)[0]
        return jnp.mean(scale * loss), jnp.mean(scale * fit)
