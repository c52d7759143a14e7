"""A Matérn-5/2 plus a Laplace kernel, each with a length for every input, and the member on it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pacsquared._arrays import Array
from pacsquared._kernels import Covariances
from pacsquared._storage.codec import Stored
from pacsquared._tables.learners.member import Features
from pacsquared._tables.learners.readout import Scorer


def process_inputs(features: Features) -> Array:
    """Numbers count both as they are and by their ranks, and the lengths choose between them."""
    return np.hstack([features.dense, 1.5 * features.ranks], dtype=float)


def distances_to(b: Array) -> Callable[[Array], Array]:
    right = np.vstack([b.T, np.ones(len(b), b.dtype), np.einsum("ij,ij->i", b, b)])

    def distances(a: Array) -> Array:
        left = np.ones((*a.shape[:-1], len(right)), b.dtype)
        left[..., :-2], left[..., -2] = -2 * a, np.einsum("...j,...j->...", a, a)
        squares = left @ right
        return np.sqrt(np.abs(squares, out=squares), out=squares)

    return distances


@dataclass(frozen=True, eq=False)
class Kernel(Stored, kind="kernel"):
    """Inverse lengths ``[2, inputs]`` and variances, of the smooth part and then the rough one."""

    rates: Array
    variances: Array

    def against(self, b: Array) -> Callable[[Array], Array]:
        """Return the function from rows to their covariances with ``b``, in its precision."""
        parts = [(distances_to((b * rates).astype(b.dtype)), rates) for rates in self.rates]
        logs = np.log(self.variances).tolist()

        def covariances(a: Array) -> Array:
            smooth, rough = (distances(a * rates) for distances, rates in parts)
            values = smooth * (1 / 3)  # In place from here on, which keeps it in the cache.
            values += 1
            values *= smooth
            values += 1
            values *= np.exp(np.subtract(logs[0], smooth, out=smooth), out=smooth)
            values += np.exp(np.subtract(logs[1], rough, out=rough), out=rough)
            return values

        return covariances


@dataclass(frozen=True, eq=False)
class Line(Stored, kind="line"):
    """Slopes of the right signs, times a factor of at least 0 that the other inputs set.

    Attributes:
        slopes, middle: ``[dense, targets]``, and their mean sum, which the factor leaves in place.
        coefficients: As a process's, of that factor less 1.
    """

    slopes: Array
    middle: Array
    coefficients: Array

    def __call__(self, dense: Array, sums: Array) -> Array:
        line = np.einsum("ri,io->ro", dense, self.slopes) - self.middle
        return np.asarray(line * np.maximum(1 + sums, 0))


@dataclass(frozen=True, eq=False)
class Process(Scorer, kind="process"):
    """The posterior mean. Its sign of error is how unlike the nearest point a row is.

    Attributes:
        points: The inputs through which it is written.
        coefficients: ``[points, targets]``: the weights of a row's covariances with them.
            Predictions are worked out in their precision.
        line: Of a monotone process, all that the constrained inputs add. Their rates are 0.
    """

    kernel: Kernel
    points: Array
    coefficients: Array
    mean: Array
    classifies: bool
    line: Line | None = None

    def scores(self, features: Features) -> Array:
        found = self._covariances(process_inputs(features))
        fitted, further = np.hsplit(found[:, :-1], [len(self.mean)])
        if self.line is not None:
            fitted = fitted + self.line(features.dense, further)
        return self.arranged(fitted, found[:, -1])

    @cached_property
    def _covariances(self) -> Covariances:
        weights = self.coefficients
        if self.line is not None:
            weights = np.hstack([weights, self.line.coefficients], dtype=weights.dtype)
        return Covariances(self.points, self.kernel.rates, self.kernel.variances, weights)

    def arranged(self, fitted: Array, nearest: Array) -> Array:
        if self.classifies:
            return (self.mean + fitted).T[..., None]
        return np.array(np.broadcast_arrays(self.mean + fitted, -nearest[:, None]))
