"""How columns move together: a normal distribution of their scores, with a few common factors."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._storage.codec import Stored

_MOST_FACTORS, _ROWS_TO_A_FACTOR = 48, 5


@dataclass(frozen=True, eq=False)
class Copula(Stored, kind="copula"):
    """Scores ``[columns, rows]``, with NaN where unknown, as common factors plus their own noise.

    Attributes:
        centre, spread: The scores' means and sds, which ties move away from 0 and 1.
        loadings: ``[columns, factors]``. Each column's noise makes its variance up to 1.
    """

    centre: Array
    spread: Array
    loadings: Array

    @classmethod
    def fit(cls, scores: Array) -> Self:
        columns, rows = scores.shape
        known = ~np.isnan(scores)
        counts = np.maximum(known.sum(axis=1), 1)
        centre = np.nansum(scores, axis=1) / counts
        centred = np.nan_to_num(scores - centre[:, None])
        spread = np.maximum(np.sqrt((centred**2).sum(axis=1) / counts), 0.1)
        unit = centred / (spread * np.sqrt(counts))[:, None]
        factors = min(columns, _MOST_FACTORS, 1 + rows // _ROWS_TO_A_FACTOR)
        basis = np.random.default_rng(0).normal(size=(columns, factors))
        for _ in range(3 if factors < columns else 1):
            basis = np.linalg.qr(unit @ (unit.T @ basis))[0]
        projected = basis.T @ unit
        variances, turn = np.linalg.eigh(projected @ projected.T)
        trust = min(rows / (rows + columns), 0.999)
        return cls(centre, spread, basis @ turn * np.sqrt(trust * np.maximum(variances, 0)))

    @property
    def noise(self) -> Array:
        return np.asarray(1 - (self.loadings**2).sum(axis=1))

    def distances(self, scores: Array) -> Array:
        """Return each row's squared Mahalanobis distance. An unknown score counts as 1."""
        found, noise = np.empty(scores.shape[1]), self.noise
        for rows, known, own, factors, _ in self._given(scores):
            left = own - np.einsum("rf,cf->rc", factors, self.loadings[known])
            found[rows] = (left**2 / noise[known]).sum(1) + (factors**2).sum(1) + (~known).sum()
        return found

    def completed(self, scores: Array, nodes: Array) -> Array:
        """Draw standard scores ``[columns, nodes, rows]`` for the unknown ones, given the rest.

        Each unknown score takes every one of the standard normal ``nodes`` of its conditional
        distribution once. The pairing between columns is fixed, and follows their correlation.
        """
        drawn = np.zeros((len(scores), len(nodes), scores.shape[1]))
        common, own = self._noise(len(nodes))
        for rows, known, _, factors, doubt in self._given(scores):
            loadings, noise = self.loadings[~known], self.noise[~known, None]
            shared = loadings @ np.linalg.cholesky(doubt)
            sd = np.sqrt((shared**2).sum(axis=1, keepdims=True) + noise)
            ranks = (shared @ common + np.sqrt(noise) * own[~known]).argsort(1).argsort(1)
            means = np.einsum("rf,cf->cr", factors, loadings)
            cells = np.ix_(~known, np.arange(len(nodes)), rows)
            drawn[cells] = means[:, None] + (sd * nodes[ranks])[..., None]
        return drawn

    def _noise(self, draws: int) -> list[Array]:
        """Fixed draws for the factors and for the columns, in opposite pairs."""
        half = np.random.default_rng(0).normal(size=(sum(self.loadings.shape), (draws + 1) // 2))
        return np.split(np.hstack([half, -half])[:, :draws], [self.loadings.shape[1]])

    def _given(self, scores: Array) -> Iterator[tuple[Array, Array, Array, Array, Array]]:
        """Yield the rows that know the same columns, those columns, their standard scores, and
        the factors' means and covariance given them."""
        unit, weighted = (scores.T - self.centre) / self.spread, self.loadings.T / self.noise
        packed = np.ascontiguousarray(np.packbits(np.isnan(unit), axis=1))
        pattern = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True)[1]
        ends = np.cumsum(np.bincount(pattern))
        for rows in np.split(np.argsort(pattern, kind="stable"), ends)[:-1]:
            known = ~np.isnan(unit[rows[0]])
            doubt = np.linalg.inv(np.eye(len(weighted)) + weighted[:, known] @ self.loadings[known])
            own = np.ascontiguousarray(unit[np.ix_(rows, known)])
            # Not a matrix product, whose rounding would depend on the number of rows.
            yield rows, known, own, np.einsum("rc,fc->rf", own, doubt @ weighted[:, known]), doubt
