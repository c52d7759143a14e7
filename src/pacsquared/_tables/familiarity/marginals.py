"""One column's distribution in the training rows. A missing value is NaN, of any kind of column."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.privacy import blurred
from pacsquared._storage.codec import Stored

_TAILS = np.array([0.001, 0.003, 0.008])
_LEVELS = np.r_[np.linspace(0, 1, 49), _TAILS, 1 - _TAILS]
_FARTHEST = 1e6


@dataclass(frozen=True, eq=False)
class Numbers(Stored, kind="numbers"):
    """A distribution function, which is straight between quantiles and steps at ties.

    Attributes:
        corners: ``[2, points]``: each quantile twice, over the shares below it and up to it.
    """

    corners: Array

    @classmethod
    def fit(cls, known: Array) -> Self:
        known = blurred(known) if len(known) else np.zeros(1)
        points = np.unique(known[np.round(_LEVELS * (len(known) - 1)).astype(int)])
        counts = [np.searchsorted(known, points, side) for side in ("left", "right")]
        return cls(np.array([np.repeat(points, 2), np.ravel(counts, order="F") / len(known)]))

    def scores(self, values: Array) -> Array:
        """Return normal scores. Beyond the range they go on rising, by 6 for each range."""
        points, shares = self.corners
        inside = np.clip(values, points[0], points[-1])
        first, last = np.searchsorted(points, inside), np.searchsorted(points, inside, "right") - 1
        first = np.minimum(first, len(points) - 1)
        between = np.interp(inside / 4, points / 4, shares)
        ranks = np.where(last > first, (shares[first] + shares[last]) / 2, between)
        with np.errstate(over="ignore"):
            beyond = (values / 2 - inside / 2) / max(points[-1] / 2 - points[0] / 2, 1e-300)
        return np.asarray(special.ndtri(ranks) + 6 * np.clip(beyond, -_FARTHEST, _FARTHEST))

    def quantile(self, levels: Array | float) -> Array:
        return np.asarray(4 * np.interp(levels, self.corners[1], self.corners[0] / 4))


@dataclass(frozen=True, eq=False)
class Levels(Stored, kind="levels"):
    """A category's levels, laid along a line so that they can have normal scores too.

    Attributes:
        shares: Each level's share of the rows that have one.
        order: The levels, from one end of the line to the other.
    """

    shares: Array
    order: Array

    @classmethod
    def fit(cls, counts: Array, codes: Array, others: Array) -> Self:
        """Order levels along the direction that parts them most, in a sample of the rows.

        Args:
            counts: How many of all rows have each level.
            codes: The sample's levels.
            others: The sample's scores in other columns, ``[columns, rows]``.
        """
        known, place = codes >= 0, np.zeros(len(counts))
        if len(counts) > 2 and len(others):
            own = codes[known].astype(int)
            sizes = 1 + np.bincount(own, minlength=len(counts))
            sums = np.array([np.bincount(own, column[known], len(counts)) for column in others])
            place = np.linalg.eigh(sums / sizes @ sums.T)[1][:, -1] @ sums / sizes
        counts = counts if counts.any() else counts + 1
        return cls(counts / counts.sum(), np.argsort(place, kind="stable").astype(np.int32))

    def share(self, codes: Array) -> Array:
        """Return each value's share of the training rows: 0 if it is missing or unseen."""
        seen = (codes >= 0) & (codes < len(self.shares))
        return np.where(seen, self.shares[np.where(seen, codes, 0).astype(int)], 0.0)

    def scores(self, codes: Array) -> Array:
        """Return normal scores, with NaN for an unseen level."""
        ranks, seen = np.empty(len(self.shares)), self.share(codes) > 0
        ranks[self.order] = np.cumsum(self.shares[self.order]) - self.shares[self.order] / 2
        return np.where(seen, special.ndtri(ranks[np.where(seen, codes, 0).astype(int)]), np.nan)

    def quantile(self, levels: Array | float) -> Array:
        edges = np.cumsum(self.shares[self.order])[:-1]
        return np.asarray(self.order[np.searchsorted(edges, levels)], float)
