"""What a score must do, and what it may ask of the members that it scores."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from pacsquared._storage.codec import Stored


class Distances(NamedTuple):
    """Expected distances from each member's draw, as ``[members, rows]``.

    Between classes the distance is 1 if they differ.

    Attributes:
        to_outcome: To the row's outcome.
        to_itself: To another draw of the same member.
        to_mixture: To a draw of the whole mixture.
    """

    to_outcome: Any
    to_itself: Any
    to_mixture: Any


class Predictions(ABC):
    """What weighted members predict for some rows, set against the outcomes.

    The engine, a table's networks and its blend each supply these, in their own array library.

    Attributes:
        weights: ``[members, rows]`` or ``[members, 1]``, summing to 1; None if they are equal.
    """

    weights: Any = None

    @property
    @abstractmethod
    def log_likelihoods(self) -> Any:
        """``[members, rows]``."""

    @property
    @abstractmethod
    def distances(self) -> Distances:
        """How far the members' draws lie from the outcomes and from one another."""

    def mean(self, values: Any) -> Any:
        """Average ``values [members, rows]`` over the members."""
        return values.mean(0) if self.weights is None else (self.weights * values).sum(0)


class Score(Stored, ABC):
    """A loss for each row: the members' mean score, less a reward for their diversity.

    For your own, write a frozen dataclass with ``terms``. If it needs only log-likelihoods,
    subclass ``Objective``, which NumPyro, PyMC and PyTorch take too.

    Attributes:
        in_target_units: Whether it grows with the target's unit, as the CRPS does. A table's
            networks then count it as a share of its own size.
    """

    in_target_units: ClassVar[bool] = False

    @abstractmethod
    def terms(self, predictions: Predictions) -> tuple[Any, Any]:
        """Return each row's fit, the members' mean score, and the diversity that comes off it."""

    def loss(self, predictions: Predictions) -> Any:
        """Return each row's fit less its diversity, from the members' ``predictions``."""
        fit, diversity = self.terms(predictions)
        return fit - diversity

    @property
    def proper(self) -> "Score":
        """The mixture's own score, which this stands in for. Held-out rows are judged by it."""
        return self
