"""Finding the cells that training gave the members no way to read."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array, block_rows, blocks
from pacsquared._reading.messages import counted, listing, quote
from pacsquared._reading.schema import Column
from pacsquared._reading.tallies import Tally
from pacsquared._tables.familiarity.profile import Profile, are_categories, stacked
from pacsquared._tables.learners.member import Features

# A value is worth a notice this many margins, and this share of the range, beyond the edge.
_FAR_MARGINS, _FAR_SHARE = 3.0, 0.1


class Screened(Features):
    """Encoded rows, some of which are unfamiliar.

    Attributes:
        unfamiliar: Marks those rows.
        values: Their parsed cells, as ``[columns, unfamiliar rows]``.
    """

    unfamiliar: Array
    values: Array

    @classmethod
    def of(cls, features: Features, unfamiliar: Array, values: Array) -> Self | Features:
        if not values.size:
            return features
        screened = cls(*features)
        screened.unfamiliar, screened.values = unfamiliar, values
        return screened

    def take(self, rows: Any) -> Features:
        marked = self.unfamiliar[rows]
        return self.of(super().take(rows), marked, self.values[:, self._places[rows][marked]])

    @cached_property
    def _places(self) -> Array:
        return np.asarray(np.cumsum(self.unfamiliar) - 1)


class Screen:
    """Tests of ``values [columns, rows]``, each of which marks cells."""

    def __init__(self, profile: Profile, columns: Sequence[Column]) -> None:
        self.profile, self.columns = profile, columns
        self.categories = are_categories(columns)[:, None]
        self._no_gaps = ~profile.learned(profile.missing)[:, None]
        # Members have learned what to make of any value in these.
        free = profile.learned(profile.pooled) | (np.arange(len(columns)) == profile.time)
        # Of a text or a vector, only the length is judged: the rest is bounded by it.
        free |= [x.is_wide and x in columns[:j] for j, x in enumerate(columns)]
        self._outward = np.where(free, np.inf, 0) + profile.margins
        self.fences = self._beyond_edges(self._outward)

    def screened(self, features: Features, parsed: Sequence[Array]) -> Features:
        unfamiliar, found = np.zeros(features.rows, bool), [np.zeros((len(parsed), 0))]
        for rows in blocks(features.rows, block_rows(len(parsed))):
            values = stacked(self.columns, [column[rows] for column in parsed])
            unfamiliar[rows] = (self.outside(values) | self.gaps(values)).any(axis=0)
            found.append(values[:, unfamiliar[rows]])
        return Screened.of(features, unfamiliar, np.concatenate(found, axis=1))

    def gaps(self, values: Array) -> Array:
        """Mark what is missing, where too few training rows were for members to learn from."""
        return np.asarray(np.isnan(values) & self._no_gaps)

    def outside(self, values: Array) -> Array:
        """Mark numbers beyond their fences, and unseen levels."""
        return np.asarray((values < self.fences[0]) | (values > self.fences[1]))

    def first_gaps(self, values: Array) -> Array:
        return np.asarray(np.isnan(values) & (self.profile.missing[:, None] == 0))

    def far(self, values: Array) -> Array:
        low, high = self.profile.edges * _FAR_SHARE
        low, high = self._beyond_edges(np.maximum(_FAR_MARGINS * self._outward, high - low))
        return np.asarray(((values < low) | (values > high)) & ~self.categories)

    def announce(self, values: Array, source: str) -> None:
        """Give one notice. Unseen levels have had theirs, when they were parsed."""
        kinds = {
            "missing values, which training had none of,": self.first_gaps(values),
            "values far outside the training range": self.far(values),
        }
        if not (rows := np.any(list(kinds.values()), axis=(0, 1))).any():
            return
        names = {
            what: list(
                dict.fromkeys(quote(x.name) for x in compress(self.columns, map(np.any, marked)))
            )
            for what, marked in kinds.items()
        }

        def words(tally: Tally) -> str:
            parts = (
                f"{what} in {listing(own, most=8)}" for what, own in tally.lists.items() if own
            )
            return (
                f"{source} has {' and '.join(parts)}; "
                f"for {counted(tally.rows, 'row')}, predictions allow for what is not known"
            )

        Tally("unfamiliar", words, int(rows.sum()), lists=names).announce()

    def _beyond_edges(self, distances: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray((self.profile.edges + distances * [[-1], [1]])[..., None])
