"""Labelled rows' features, typed and parsed."""

from dataclasses import dataclass

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.outcomes import Outcomes
from pacsquared._reading.messages import quote
from pacsquared._reading.schema import Column, Schema, infer_column
from pacsquared._tables.based import Based
from pacsquared._tables.entities import with_entities
from pacsquared._tables.labelled import Labelled
from pacsquared._tables.settings import Roles, Settings
from pacsquared._tables.targets import read_exposure
from pacsquared.errors import InputError


@dataclass(frozen=True, eq=False)
class Parsed:
    """Some rows' feature columns, exposures and outcomes, and their positions in the table."""

    values: list[Array]
    exposure: Array
    outcomes: Outcomes
    positions: Array

    @classmethod
    def of(cls, rows: Labelled, schema: Schema, exposure: Column | None) -> "Parsed":
        table = rows.table
        return cls(
            schema.parse(table), read_exposure(table, exposure), rows.outcomes, table.positions
        )

    def take(self, rows: Array | slice) -> "Parsed":
        values = [each[rows] for each in self.values]
        return Parsed(values, self.exposure[rows], self.outcomes.take(rows), self.positions[rows])

    def followed_by(self, more: "Parsed") -> "Parsed":
        return Parsed(
            list(map(np.concatenate, zip(self.values, more.values, strict=True))),
            np.r_[self.exposure, more.exposure],
            self.outcomes.followed_by(more.outcomes),
            np.r_[self.positions, more.positions],
        )


def typed_columns(rows: Labelled, roles: Roles, settings: Settings) -> tuple[Schema, Column | None]:
    """Return the features' columns, and the exposure's."""
    table, others = (
        rows.table,
        (roles.weight, roles.exposure, roles.group, roles.event, roles.upper, roles.base),
    )
    reserved = [table.find(name) for name in (*roles.targets, *others) if name is not None]
    if len(set(reserved)) < len(reserved):
        raise InputError("a column is named twice among the targets and the other roles")
    # Typing very many columns is slow, so the size is checked before it too.
    settings.check_size(len(table.names) - len(reserved) - len(roles.drop), 1)
    keep = roles.keep if roles.time is None else (*roles.keep, roles.time)
    excluded, y = (*reserved, *roles.drop), rows.outcomes.y
    labels = roles.categorical if roles.entity is None else (*roles.categorical, roles.entity)
    schema = Schema.infer(table, excluded, labels, keep, y, pool=True, text=roles.text)
    if roles.entity is not None:
        if roles.entity in map(table.find, (*excluded, roles.time or roles.targets[0])):
            raise InputError(f"the entity {quote(roles.entity)} has another role too; give it one")
        schema = with_entities(schema, roles.entity, table, first=True)
    exposure = None if roles.exposure is None else infer_column(table, roles.exposure, "number")
    if roles.base is not None:
        if len(rows.targets) > 1 or rows.labels is not None:
            raise InputError("a base is the mean of one numeric target; leave it out")
        columns = (*schema.columns, infer_column(table, roles.base, "number"))
        schema = Based(columns, schema.skipped, exposure=exposure)
    if not schema.columns:
        raise InputError(f"{table.source} has no columns left to predict from; add a feature")
    return schema, exposure
