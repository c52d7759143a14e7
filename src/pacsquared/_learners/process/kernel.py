"""A Matérn-5/2 plus a Laplace kernel, each with a length for every input, and the member on it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pacsquared._arrays import Array, blocks, padded
from pacsquared._learners.member import Features
from pacsquared._learners.readout import Scorer
from pacsquared._storage.codec import Stored

_BLOCK_ROWS = 16


def process_inputs(features: Features) -> Array:
    """Numbers count both as they are and by their ranks, and the lengths choose between them."""
    return np.hstack([features.dense, 1.5 * features.ranks], dtype=float)


def distances_to(b: Array) -> Callable[[Array], Array]:
    right = np.vstack([b.T, np.ones(len(b)), np.einsum("ij,ij->i", b, b)])

    def distances(a: Array) -> Array:
        squares = np.column_stack([-2 * a, np.einsum("ij,ij->i", a, a), np.ones(len(a))]) @ right
        return np.sqrt(np.abs(squares, out=squares), out=squares)

    return distances


@dataclass(frozen=True, eq=False)
class Kernel(Stored):
    """Inverse lengths ``[2, inputs]`` and variances, of the smooth part and then the rough one."""

    rates: Array
    variances: Array

    def against(self, b: Array) -> Callable[[Array], Array]:
        """Return the function from rows to their covariances with the rows ``b``."""
        parts = [(distances_to(b * rates), rates) for rates in self.rates]

        def covariances(a: Array) -> Array:
            smooth, rough = (distances(a * rates) for distances, rates in parts)
            values = (smooth / 3 + 1) * smooth + 1
            values *= np.exp(np.subtract(np.log(self.variances[0]), smooth, out=smooth), out=smooth)
            values += np.exp(np.subtract(np.log(self.variances[1]), rough, out=rough), out=rough)
            return values

        return covariances


@dataclass(frozen=True, eq=False)
class Process(Scorer):
    """The posterior mean. Its sign of error is how unlike the nearest training row a row is.

    Attributes:
        rows: The training rows' inputs.
        coefficients: ``[rows, targets]``: the inverse of their covariance, times their targets.
    """

    kernel: Kernel
    rows: Array
    coefficients: Array
    mean: Array
    classifies: bool

    def scores(self, features: Features) -> Array:
        x, parts = process_inputs(features), []
        covariances = self.kernel.against(self.rows.astype(float))
        for block in blocks(len(x), _BLOCK_ROWS):
            near = covariances(x[padded(block, _BLOCK_ROWS)])
            parts.append(np.column_stack([near @ self.coefficients, near.max(axis=1)]))
        found = np.vstack(parts)[: len(x)]
        return self.arranged(found[:, :-1], found[:, -1])

    def arranged(self, fitted: Array, nearest: Array) -> Array:
        if self.classifies:
            return (self.mean + fitted).T[..., None]
        return np.array(np.broadcast_arrays(self.mean + fitted, -nearest[:, None]))
