"""What is known of each row's outcome: its value, or an interval in which it lies."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._arrays import Array

WORST = -1e6
"""The log-likelihood at which a row that a prediction rules out is counted."""


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The outcomes of some rows.

    Attributes:
        y: ``[rows, targets]``: labels, or finite numbers. A censored outcome is at its one finite
            end, or midway.
        ends: ``[rows, 2]``, if the target is censored. They are equal where it was seen.
        weights: The rows' weights.
    """

    y: Array
    ends: Array | None
    weights: Array

    @classmethod
    def of(
        cls, y: ArrayLike, upper: ArrayLike | None = None, weights: ArrayLike | None = None
    ) -> Self:
        """Gather outcomes.

        Args:
            y: One for each row, or a row of several targets'.
            upper: If given, each is only known to lie between ``y`` and this.
            weights: The rows' weights; equal by default.
        """
        points, ends = np.asarray(y), None
        if upper is not None:
            ends = np.column_stack([points, upper]).astype(float)
            points = np.nanmean(np.where(np.isfinite(ends), ends, np.nan), axis=1)
        counts = np.ones(len(points)) if weights is None else np.asarray(weights, float)
        return cls(points.reshape(len(points), -1), ends, counts)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def exact(self) -> Array:
        """Mark the rows whose outcome was seen."""
        return np.ones(len(self), bool) if self.ends is None else self.ends[:, 0] == self.ends[:, 1]

    @property
    def shares(self) -> Array:
        """The weights, made to sum to 1."""
        return np.asarray(self.weights / self.weights.sum())

    def take(self, rows: Any) -> "Outcomes":
        """Pick ``rows``."""
        ends = None if self.ends is None else self.ends[rows]
        return Outcomes(self.y[rows], ends, self.weights[rows])

    def output(self, number: int) -> "Outcomes":
        """Pick the target of this ``number``."""
        return Outcomes(self.y[:, number : number + 1], self.ends, self.weights)

    def followed_by(self, more: "Outcomes") -> "Outcomes":
        """Return these rows, and then those of ``more``."""
        pairs = zip(vars(self).values(), vars(more).values(), strict=True)
        return Outcomes(*(None if pair[0] is None else np.concatenate(pair) for pair in pairs))  # type: ignore[arg-type]

    def log_prob(self, predicted: Any) -> Array:
        """Score them under the ``predicted`` distributions, which is proper under censoring."""
        return np.asarray(predicted.log_prob(*((self.y,) if self.ends is None else self.ends.T)))

    def log_loss(self, predicted: Any) -> float:
        """Return their mean log loss under the ``predicted`` distributions."""
        return -float(self.shares @ np.fmax(self.log_prob(predicted), WORST))
