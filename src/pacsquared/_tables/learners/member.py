"""What a fitted member of a table model reads, and what it must do."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.targets.heads import Heads
from pacsquared._storage.codec import Stored


class Features(NamedTuple):
    """Encoded rows. Every value is finite.

    Attributes:
        dense: Scaled numbers, flags for missing ones, cycles of dates and frequent levels one-hot.
        ranks: The numbers that take many values, again as ranks in [-1, 1].
        codes: The levels of large categories, numbered together from 1; 0 stands for rare ones.
        log_exposure: One value a row; 0 without an exposure.
        groups: Those within which coverage is guaranteed. They are not for members to read.
        base: The means that another model has set, in the target's units.
        recalled: A record of each row's forecast by the model's memory. Members do not read it.
    """

    dense: Array
    ranks: Array
    codes: Array
    log_exposure: Array
    groups: Array | None = None
    base: Array | None = None
    recalled: Array | None = None

    @property
    def rows(self) -> int:
        """The number of rows."""
        return len(self.dense)

    def take(self, rows: Any) -> "Features":
        """Return the features of these ``rows``."""
        return Features._make(None if array is None else array[rows] for array in self)

    def followed_by(self, more: "Features") -> "Features":
        """Return these rows, and then those of ``more``."""
        pairs = zip(self, more, strict=True)
        return Features._make(None if a is None else np.concatenate([a, b]) for a, b in pairs)


class Member(Stored, ABC):
    """One fitted predictor. Write it as a dataclass of arrays, and it is saved with the model."""

    @abstractmethod
    def predict(self, features: Features) -> Array | Heads:
        """Return the likelihood's raw parameters ``[size, rows, outputs]``, without JAX.

        For a number they are a location and the logarithm of a scale, in the units of
        ``Problem.y``; for classes, logits. A member that is itself a mixture returns ``Heads``.
        """
