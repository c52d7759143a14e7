"""What a posterior's members predict for a batch, worked out as a score asks for it."""

from dataclasses import dataclass
from functools import cached_property

import jax

from pacsquared._arrays import Tree
from pacsquared._engine import noise
from pacsquared._engine.model import Model
from pacsquared._engine.posteriors import Posterior
from pacsquared.objectives import Distances, Predictions

_OUTCOME_STREAM = 2**30 + 2  # The key is folded with small numbers for the members' draws.


@dataclass(frozen=True, eq=False)
class BatchPredictions(Predictions):
    model: Model
    posterior: Posterior
    state: Tree
    batch: Tree
    key: jax.Array

    @cached_property
    def log_likelihoods(self) -> jax.Array:
        return self.posterior.log_likelihoods(self.state, self.model, self.batch, self.key)

    @cached_property
    def distances(self) -> Distances:
        members = self.posterior.sample(self.state, self.key)
        return self.model.distances(members, self.batch, noise.fold(self.key, _OUTCOME_STREAM))
