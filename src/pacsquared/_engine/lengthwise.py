"""A user's model, laid out for the compiled loop.

XLA vectorises along an array's last axis and keeps the layout that it is given, so noise and Adam
take twice as long on a ``[784, 20]`` matrix as on its transpose. The products take either.
Without this a mean-field step takes 1.6 times as long (``benchmarks.speed.stock``).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from pacsquared._arrays import Tree
from pacsquared._engine import noise
from pacsquared._engine.learner import State
from pacsquared._engine.model import Model
from pacsquared._engine.posteriors import Ensemble, MeanField, Posterior
from pacsquared._engine.priors import LogPrior, Prior

_SHORT_AXIS = 64
_FEW_DRAWS = 4


def lengthwise(
    model: Model, posterior: Posterior, state: State
) -> tuple[Model, Callable[[State], State]]:
    """Return the model of transposed narrow matrices, and what turns a state there or back.

    Networks lay themselves out, and a correlated Gaussian's factor depends on the order of the
    parameters, so both are left as they are.
    """
    if type(model) is not Model or type(posterior) not in (Ensemble, MeanField):
        return model, lambda state: state
    members = posterior.sample(state.posterior, jax.random.key(0))  # Only for their shapes.
    params = jax.tree.map(lambda leaf: leaf[0], members)
    structure: Any = jax.tree.structure(params)
    narrow = jax.tree.map(lambda x: x.ndim == 2 and x.shape[1] < min(len(x), _SHORT_AXIS), params)

    def turn(params: Tree) -> Tree:
        return jax.tree.map(lambda x, turns: x.mT if turns and x.ndim else x, params, narrow)

    def is_params(node: Tree) -> bool:
        return bool(structure == jax.tree.structure(node))

    def turn_state(state: State) -> State:
        turned: State = jax.tree.map(
            lambda node: turn(node) if is_params(node) else node, state, is_leaf=is_params
        )
        return turned

    prior = model.prior
    if isinstance(prior, LogPrior):
        prior = LogPrior(lambda params: model.prior.log_prob(turn(params)))
    elif any(jnp.ndim(leaf) for leaf in jax.tree.leaves(prior)):
        mean, scale = map(turn, prior.spread(params))
        prior = Prior(scale, mean)
    few = isinstance(posterior, MeanField) and posterior.draws <= _FEW_DRAWS
    turned = (_Unrolled if few else Model)(
        lambda key: turn(model.init(key)),
        lambda params, batch: model.log_likelihood(turn(params), batch),
        prior,
    )
    return turned, turn_state


@dataclass(frozen=True)
class _Unrolled(Model):
    """Gives each draw its own code, which cores run side by side, and stacks no parameters."""

    def local_log_likelihoods(
        self, mean: Tree, scale: Tree, batch: Any, key: jax.Array, draws: int
    ) -> jax.Array:
        members = (noise.around(noise.fold(key, i), mean, scale, 1) for i in range(draws))
        return jnp.concatenate([self.member_log_likelihoods(one, batch) for one in members])
