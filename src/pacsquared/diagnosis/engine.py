"""Training a ``Model`` on one fold, keeping its members at every stopping point."""

from collections.abc import Callable
from dataclasses import dataclass, field

import jax

from pacsquared.core.batches import ArraySource, resident
from pacsquared.core.compiled import Job
from pacsquared.core.devices import Placement
from pacsquared.core.fitted import Fitted
from pacsquared.core.loop import Loop
from pacsquared.core.model import Model
from pacsquared.core.posteriors import Posterior
from pacsquared.core.training import Training
from pacsquared.core.trees import Tree
from pacsquared.diagnosis.crossfit import OBJECTIVES, STOPPING_POINTS
from pacsquared.diagnosis.folds import Fold
from pacsquared.objectives import Objective
from pacsquared.predictive.families import Floats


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

    def snapshots(self, fold: Fold, objective: Objective) -> tuple[Floats, list[Tree]]:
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
