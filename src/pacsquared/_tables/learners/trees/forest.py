"""Trees as plain arrays."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._kernels import Trees
from pacsquared._storage.codec import Stored
from pacsquared._tables.learners.member import Features
from pacsquared._tables.learners.readout import Scorer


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
        return self._trees(x, self.start).T

    @cached_property
    def _trees(self) -> Trees:
        return Trees(self.feature, self.threshold, self.children, self.values)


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
