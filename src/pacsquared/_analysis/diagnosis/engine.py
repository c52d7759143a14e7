"""Training a ``Model`` on one fold, keeping its members at every stopping point."""

from collections.abc import Callable
from dataclasses import dataclass, field

import jax

from pacsquared._analysis.diagnosis.crossfit import OBJECTIVES, STOPPING_POINTS
from pacsquared._analysis.diagnosis.folds import Fold
from pacsquared._arrays import Array, Tree
from pacsquared._engine.batches import ArraySource, resident
from pacsquared._engine.compiled import Job
from pacsquared._engine.devices import Placement
from pacsquared._engine.fitted import Fitted
from pacsquared._engine.loop import Loop
from pacsquared._engine.model import Model
from pacsquared._engine.posteriors import Posterior
from pacsquared._engine.training import Training
from pacsquared.objectives import Objective


@dataclass
class Engine:
    """Trains every fold and objective with one compilation and one copy of the data."""

    model: Model
    data: Tree
    posterior: Posterior
    training: Training
    advance: Callable[[float], None]
    _placement: Placement = field(init=False)
    _pool: Tree = field(init=False)

    def __post_init__(self) -> None:
        self._placement = Placement(self.training.devices)
        self._pool = resident(self.data, self._placement.place)

    def snapshots(self, fold: Fold, objective: Objective) -> tuple[Array, list[Tree]]:
        """Return the stopping points, in steps, and the members at each."""
        training, place = self.training, self._placement.place
        source = ArraySource(
            self.data, fold.weights, training.batch_size, fold.seed.tolist(), place, self._pool
        )
        rows, mesh = source.total_weight, self._placement.mesh
        job = Job.of(self.model, self.posterior, objective, training, rows, mesh, OBJECTIVES)
        loop = Loop(job, source, training, self._placement, fold.seed, STOPPING_POINTS)
        loop.keep_all, loop.advance = True, self.advance
        result = loop.run()
        fits = (Fitted(self.model, self.posterior, state, key=fold.seed) for state in result.kept)
        return result.history().step, [jax.device_get(fit.members) for fit in fits]
