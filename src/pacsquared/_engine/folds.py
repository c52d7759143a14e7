"""Training a model on folds of its rows, keeping its members at several stopping points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax

from pacsquared._arrays import Array, Tree
from pacsquared._engine.batches import ArraySource, resident
from pacsquared._engine.devices import Placement
from pacsquared._engine.fitted import Fitted
from pacsquared._engine.history import History
from pacsquared._engine.learning import Learning
from pacsquared._engine.loop import Loop
from pacsquared._engine.model import Model
from pacsquared._engine.posteriors import Posterior
from pacsquared._engine.training import Training
from pacsquared.objectives import Objective


@dataclass
class FoldTrainer:
    """Trains every fold and objective with one compilation and one copy of the data.

    Attributes:
        stopping_points: The shares of a run at which members are kept.
        draws: How many members a Gaussian posterior gives.
    """

    data: Tree
    posterior: Posterior
    objectives: tuple[Objective, ...]
    placement: Placement
    stopping_points: tuple[float, ...]
    draws: int = Fitted.draws

    @cached_property
    def _pool(self) -> Tree:
        return resident(self.data, self.placement.place)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_pool"}

    def train(
        self,
        model: Model,
        objective: Objective,
        training: Training,
        weights: Array,
        key: Array,
        **options: Any,
    ) -> tuple[list[Tree], History]:
        """Return the members at each point. Held-out rows weigh 0; ``options`` go to ``Loop``."""
        place = self.placement.place
        source = ArraySource(
            self.data, weights, training.batch_size, key.tolist(), place, self._pool
        )
        rows, points = source.total_weight, self.stopping_points
        job = Learning.of(model, self.posterior, objective, training, rows, self.objectives)
        result = Loop(job, source, training, self.placement, key, points, **options).run(True)
        fits = (Fitted(model, self.posterior, s, draws=self.draws, key=key) for s in result.kept)
        return [jax.device_get(fit.members) for fit in fits], result.history()
