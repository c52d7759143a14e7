"""Trees as plain arrays, and a way to sum them that never walks one.

Each split rules out the leaves on its other side. So a feature's value leaves a set of leaves in
every tree, kept as bits, and the one leaf that all features leave is the row's (the idea of
QuickScorer, Lucchese et al. 2015).
"""

import weakref
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array, blocks
from pacsquared._storage.codec import Stored
from pacsquared._tables.learners.member import Features
from pacsquared._tables.learners.readout import Scorer

_TREES_AT_ONCE = 512
_ROWS_AT_ONCE = 256

_tables: "weakref.WeakKeyDictionary[Forest, Any]" = weakref.WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Forest(Stored, kind="forest"):
    """Trees of up to 64 leaves, which add in turn to ``len(start)`` sums.

    Attributes:
        feature, threshold: ``[trees, splits]``. Rows up to the threshold go left; -1 is no split.
        children: ``[2, trees, splits]``: a later split, or ``~leaf``.
        values: ``[trees, leaves]``.
    """

    feature: Array
    threshold: Array
    children: Array
    values: Array
    start: Array

    @classmethod
    def parse(cls, text: str, start: Array) -> Self:
        """Read LightGBM's text format, for numeric splits."""

        found = defaultdict(list)
        for line in text.splitlines():
            name, _, numbers = line.partition("=")
            found[name].append(numbers)

        def field(name: str, empty: float) -> Array:
            lines = [np.fromstring(line, sep=" ") for line in found[name]]
            table = np.full((len(lines), max([1, *map(len, lines)])), empty, float)
            for row, line in zip(table, lines, strict=True):
                row[: len(line)] = line
            return table

        exact = field("threshold", 0)
        threshold = exact.astype(np.float32)  # Rounded down, so that no float32 changes sides.
        threshold = np.where(threshold > exact, np.nextafter(threshold, -np.inf), threshold)
        children = np.array([field("left_child", -1), field("right_child", -1)], np.int8)
        values = field("leaf_value", 0).astype(np.float32)
        return cls(field("split_feature", -1).astype(np.int32), threshold, children, values, start)

    def __call__(self, x: Array) -> Array:
        """Return ``[rows, sums]`` for columns ``[features, rows]``."""
        if self not in _tables:
            size = max(_TREES_AT_ONCE // len(self.start), 1) * len(self.start)
            _tables[self] = [self._table(trees) for trees in blocks(len(self.values), size)]
        total = np.tile(self.start.astype(float), (x.shape[1], 1))
        for everything, columns, values in _tables[self]:
            places = [(np.searchsorted(cuts, x[f]), kept) for f, cuts, kept in columns]
            first = np.arange(len(values)) * values.shape[1]
            for rows in blocks(x.shape[1], _ROWS_AT_ONCE):
                left = np.tile(everything, (rows.stop - rows.start, 1))
                for place, kept in places:
                    left &= kept.take(place[rows], axis=0)
                found = values.take(np.bitwise_count(left - 1) + first)
                total[rows] += found.reshape(len(found), -1, len(self.start)).sum(axis=1)
        return total

    def _table(self, trees: slice) -> tuple[Array, list[tuple[int, Array, Array]], Array]:
        """The trees' leaves, and those that each stretch of each feature leaves in."""
        feature, threshold = self.feature[trees], self.threshold[trees]
        children, values = self.children[:, trees].astype(int), self.values[trees]
        bits = np.uint32 if values.shape[1] <= 32 else np.uint64
        each, under = np.arange(len(feature)), np.zeros(children.shape, bits)
        for split in reversed(range(feature.shape[1])):
            for side, child in enumerate(children[:, :, split]):
                leaf = bits(1) << np.maximum(~child, 0).astype(bits)
                inner = under[0, each, np.maximum(child, 0)] | under[1, each, np.maximum(child, 0)]
                under[side, :, split] = np.where(child < 0, leaf, inner)
        columns = []
        for f in np.unique(feature[feature >= 0]).tolist():
            tree, at = np.nonzero(feature == f)
            cuts, place = np.unique(threshold[tree, at], return_inverse=True)
            gone = np.zeros((2, len(cuts) + 1, len(feature)), bits)
            np.bitwise_or.at(gone[0], (place + 1, tree), under[0, tree, at])
            np.bitwise_or.at(gone[1], (place, tree), under[1, tree, at])
            above, below = (
                np.bitwise_or.accumulate(gone[0]),
                np.bitwise_or.accumulate(gone[1, ::-1]),
            )
            columns.append((f, cuts, ~(above | below[::-1])))
        return under[0, :, 0] | under[1, :, 0], columns, values


@dataclass(frozen=True, eq=False)
class Boosted(Scorer, kind="boosted"):
    """The mean of forests that were grown in different ways. Their disagreement is its sign.

    Attributes:
        forests: For each way, a forest for each target.
        level_means: The mean target of each level of large categories, which the trees split on.
    """

    forests: list[list[Forest]]
    level_means: Array
    classifies: bool

    def scores(self, features: Features) -> Array:
        x = np.ascontiguousarray(tree_inputs(features, self.level_means[features.codes]).T)
        ways = np.array([np.hstack([forest(x) for forest in way]) for way in self.forests])
        mean = ways.mean(axis=0)
        if not self.classifies:
            return np.array([mean, np.ptp(ways, axis=0)])
        return (np.hstack([-mean, mean]) / 2 if mean.shape[1] == 1 else mean).T[..., None]


def tree_inputs(features: Features, level_means: Array) -> Array:
    return np.hstack([features.dense, level_means.reshape(features.rows, -1)], dtype=np.float32)
