"""The base as one of a model's columns, and predicting around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.adjustments.base import Adjustment, adjusted
from pacsquared._core.adjustments.rare import Rare
from pacsquared._core.distributions.centring import Ends, centred, possible, with_means
from pacsquared._reading.messages import counted
from pacsquared._reading.schema import Column, Schema
from pacsquared._reading.table import Table
from pacsquared._reading.tallies import Tally
from pacsquared._tables.targets import read_exposure, refuse

T = TypeVar("T")


@dataclass(frozen=True)
class Based(Schema):
    """The last given column holds the base's predictions. It is parsed for a unit of exposure."""

    exposure: Column | None = None

    def parse(self, table: Table) -> list[Array]:
        values, j = super().parse(table), base_place(self)
        if (missing := np.isnan(values[j])).any():
            refuse(table, self.columns[j].name, missing, "the base's prediction")
        return with_base(self, values, values[j] / read_exposure(table, self.exposure))


def base_place(schema: Schema) -> int:
    """The base's number among the columns, or -1."""
    return len(schema.given) - 1 if isinstance(schema, Based) else -1


def with_base(schema: Schema, values: Sequence[Array], rates: Array) -> list[Array]:
    place = base_place(schema)
    return [rates if j == place else each for j, each in enumerate(values)]


def without_base(schema: Schema, each: Sequence[T]) -> list[T]:
    """Keep what tells rows apart. A base's word on a row changes once it has learned from it."""
    place = base_place(schema)
    return [one for j, one in enumerate(each) if j != place] or list(each)


def around(predicted: Any, adjustments: Sequence[Adjustment], means: Array, ends: Ends) -> Any:
    """Move to the base's ``means``, and adjust without leaving them."""
    rare = next((each for each in adjustments if isinstance(each, Rare)), Rare())
    moved = centred(predicted, rare.ordinary(means), ends)
    return with_means(adjusted(moved, adjustments), means, ends)


def announce_impossible(means: Array, ends: Ends, source: str) -> None:
    def words(tally: Tally) -> str:
        return (
            f"{source}: for {counted(tally.rows, 'row')} the base's mean is not between "
            f"{ends[0]:g} and {ends[1]:g}, where outcomes lie, so the distribution has a mean of "
            "its own"
        )

    if count := int(np.count_nonzero(~possible(means, ends))):
        Tally("impossible", words, count).announce()
