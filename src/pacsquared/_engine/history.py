"""What training records."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacsquared._arrays import Tree
from pacsquared._engine.learner import State


@dataclass(frozen=True)
class History:
    """What training recorded: one entry for each check.

    Losses are means over rows, in nats; under ``CRPS`` they are that score, in the target's units.

    Attributes:
        step: Steps taken so far.
        fit: The members' mean loss on the batches since the last check.
        diversity: What the objective took off it, strength included.
        penalty: The KL divergence, or the particles' negative log prior, over the row count.
        held_out: The mixture's loss on the validation rows; NaN without any.
    """

    step: NDArray[Any]
    fit: NDArray[Any]
    diversity: NDArray[Any]
    penalty: NDArray[Any]
    held_out: NDArray[Any]

    @property
    def loss(self) -> NDArray[Any]:
        """The training loss. Under a second-order objective it can rise as predictions improve."""
        return np.asarray(self.fit - self.diversity + self.penalty)


@dataclass
class Progress:
    """Everything that a fit needs in order to go on.

    Attributes:
        checks: The rows of the history.
        kept: Posterior states from earlier checks: all of them, or the best.
    """

    state: State
    step: int = 0
    checks: list[list[float]] = field(default_factory=list)
    kept: list[Tree] = field(default_factory=list)

    def history(self) -> History:
        step, *rest = np.reshape(self.checks, (-1, 5)).T
        return History(step.astype(int), *rest)

    def checks_since_best(self) -> int:
        scores = np.nan_to_num(self.history().held_out[::-1], nan=np.inf, posinf=np.inf)
        return int(np.argmin(scores)) if len(scores) else 0
