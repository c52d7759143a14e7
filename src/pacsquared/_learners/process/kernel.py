"""A Matérn-5/2 plus a Laplace kernel, each with a length for every input, and the member on it."""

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


def distances(a: Array, b: Array) -> Array:
    left = np.column_stack([-2 * a, np.einsum("ij,ij->i", a, a), np.ones(len(a))])
    right = np.column_stack([b, np.ones(len(b)), np.einsum("ij,ij->i", b, b)])
    squares = left @ right.T
    return np.sqrt(np.abs(squares, out=squares), out=squares)


@dataclass(frozen=True, eq=False)
class Kernel(Stored):
    """Inverse lengths ``[2, inputs]`` and variances, of the smooth part and then the rough one."""

    rates: Array
    variances: Array

    def __call__(self, a: Array, b: Array) -> Array:
        smooth, rough = (distances(a * rates, b * rates) for rates in self.rates)
        values = (smooth / 3 + 1) * smooth + 1
        values *= np.exp(np.subtract(np.log(self.variances[0]), smooth, out=smooth), out=smooth)
        values += np.exp(np.subtract(np.log(self.variances[1]), rough, out=rough), out=rough)
        return values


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
        x, rows, parts = process_inputs(features), self.rows.astype(float), []
        for block in blocks(len(x), _BLOCK_ROWS):
            near = self.kernel(x[padded(block, _BLOCK_ROWS)], rows)
            parts.append(np.column_stack([near @ self.coefficients, near.max(axis=1)]))
        found = np.vstack(parts)[: len(x)]
        return self.arranged(found[:, :-1], found[:, -1])

    def arranged(self, fitted: Array, nearest: Array) -> Array:
        if self.classifies:
            return (self.mean + fitted).T[..., None]
        return np.array(np.broadcast_arrays(self.mean + fitted, -nearest[:, None]))
