"""A learned posterior, and the mixture that it predicts with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from pacsquared._arrays import Array, Tree, blocks, padded
from pacsquared._checks import check_count
from pacsquared._engine import noise
from pacsquared._engine.history import History
from pacsquared._engine.model import Model
from pacsquared._engine.posteriors import Posterior
from pacsquared._engine.supervised import NetworkModel
from pacsquared._engine.trees import as_data, count_rows, take_rows
from pacsquared._predictive.members import log_average, member_weights
from pacsquared.errors import InputError

_BLOCK_ROWS = 256


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """The result of ``fit``: an equal mixture over a fixed set of members.

    A Gaussian posterior's members are drawn once, so every call gives the same answer. For
    another number of them use ``dataclasses.replace(fitted, draws=1000)``.

    Attributes:
        state: The posterior's learned arrays.
        history: What training recorded.
        draws, key: How many members a Gaussian gives, and the key that draws them.
    """

    model: Model
    posterior: Posterior
    state: Tree
    history: History | None = None
    draws: int = 100
    key: Any = 0

    def __post_init__(self) -> None:
        check_count("draws", self.draws)

    def __repr__(self) -> str:
        return f"<Fitted {self.posterior}>"

    @cached_property
    def members(self) -> Tree:
        """The members' parameters, stacked on a first axis."""
        return _draw(self.posterior, self.state, noise.as_key(self.key), self.draws)

    @property
    def weights(self) -> Array:
        """The members' weights, which are equal."""
        return member_weights(None, count_rows(self.members))

    def penalty(self) -> float:
        """Return KL(posterior, prior) in nats, or for particles their mean negative log prior."""
        return float(self.posterior.penalty(self.state, self.model.prior))

    def log_prob(self, data: Tree) -> Array:
        """Return the mixture's log density of each row."""
        return self._by_block(_score, self._checked(data), partial(log_average, self.weights))

    def member_log_probs(self, data: Tree) -> Array:
        """Return the ``[members, rows]`` matrix that the objectives take."""
        return self._by_block(_score, self._checked(data))

    def predict(self, x: Any) -> Any:
        """Return the ``Distribution``, or ``ClassDistribution``, of a network model's targets."""
        if not isinstance(self.model, NetworkModel):
            raise InputError(
                "only a NetworkModel knows its likelihood's family; "
                "use log_prob, or map your own function over members"
            )
        raw = self._raw(x)
        return self.model.likelihood.predictive(raw[..., 0] if self.model.outputs == 1 else raw)

    predict_distribution = predict

    def _raw(self, x: Any) -> Array:
        return self._by_block(_raw_outputs, as_data(x)).swapaxes(2, 3)

    def _checked(self, data: Tree) -> Tree:
        data = as_data(data)
        self.model.check(data)
        return data

    def _by_block(
        self,
        function: Callable[..., jax.Array],
        data: Tree,
        reduce: Callable[[Array], Array] = lambda values: values,
    ) -> Array:
        if not count_rows(data):
            raise InputError("there are no rows to predict")
        data, parts = jax.tree.map(np.asarray, data), []
        for rows in blocks(count_rows(data), _BLOCK_ROWS):
            values = function(self.model, self.members, take_rows(data, padded(rows, _BLOCK_ROWS)))
            parts.append(reduce(np.asarray(values, float)[..., : rows.stop - rows.start]))
        return np.concatenate(parts, axis=-1)


@partial(jax.jit, static_argnums=(0, 3))
def _draw(posterior: Posterior, state: Tree, key: jax.Array, draws: int) -> Tree:
    return posterior.sample(state, noise.fold(key, 2), draws)


@jax.jit
def _score(model: Model, members: Tree, block: Tree) -> jax.Array:
    return model.member_log_likelihoods(members, block)


@jax.jit
def _raw_outputs(model: NetworkModel, members: Tree, block: Tree) -> jax.Array:
    return model.raw(members, block)
