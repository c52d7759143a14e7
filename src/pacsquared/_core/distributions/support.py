"""Where outcomes can lie, and what one scores that lies where none was expected."""

import math
from dataclasses import dataclass

import numpy as np

from pacsquared._arrays import Array
from pacsquared._storage.codec import Stored

_SURPRISE = math.log(1e-4)


@dataclass(frozen=True)
class Support(Stored, kind="support"):
    """Declared bounds are hard. Whatever else a model rules out is only a finding.

    Attributes:
        low, high: The declared bounds.
        centre, spread: The training targets'. Without a spread nothing was inferred.
        narrowest: The least scale to which a member can be narrowed, on its link's scale. A
            narrower one would spike on rounded outcomes.
    """

    low: Array | float = -math.inf
    high: Array | float = math.inf
    centre: Array | float = 0.0
    spread: Array | None = None
    narrowest: Array | float = 0.0

    @property
    def ends(self) -> tuple[Array | float, Array | float]:
        return self.low, self.high

    def softened(self, log_probs: Array, y: Array) -> Array:
        """Score an outcome that only a finding rules out as a rare draw from a Cauchy."""
        if self.spread is None or not (ruled_out := log_probs == -np.inf).any():
            return log_probs
        cauchy = -np.log(np.pi * self.spread) - 2 * np.log(
            np.hypot(1, (y - self.centre) / self.spread)
        )
        return np.where(
            ruled_out & (self.low <= y) & (y <= self.high), _SURPRISE + cauchy, log_probs
        )
