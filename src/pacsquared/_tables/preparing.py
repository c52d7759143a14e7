"""From a fit's rows to features and folds, with all that was learned in making them."""

from dataclasses import dataclass, replace

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.validation.folds import shuffled_units
from pacsquared._reading.schema import Column, Schema, infer_column
from pacsquared._tables import holding_out
from pacsquared._tables.encoding import Encoder
from pacsquared._tables.familiarity.profile import Profile
from pacsquared._tables.familiarity.screening import Screen
from pacsquared._tables.fingerprints import row_digests, sketch
from pacsquared._tables.learners.learner import Fold
from pacsquared._tables.learners.member import Features
from pacsquared._tables.rows import Labelled, Rows
from pacsquared._tables.settings import Roles, Settings
from pacsquared._tables.targets import read_exposure
from pacsquared.errors import InputError


@dataclass(frozen=True, eq=False)
class Parsed:
    """Some rows' feature columns, exposures and outcomes."""

    values: list[Array]
    exposure: Array
    outcomes: Outcomes

    @classmethod
    def of(cls, rows: Labelled, schema: Schema, exposure: Column | None) -> "Parsed":
        return cls(schema.parse(rows.table), read_exposure(rows.table, exposure), rows.outcomes)

    def take(self, rows: Array | slice) -> "Parsed":
        return Parsed(
            [each[rows] for each in self.values], self.exposure[rows], self.outcomes.take(rows)
        )

    def followed_by(self, more: "Parsed") -> "Parsed":
        values = list(map(np.concatenate, zip(self.values, more.values, strict=True)))
        return Parsed(
            values, np.r_[self.exposure, more.exposure], self.outcomes.followed_by(more.outcomes)
        )


@dataclass(frozen=True, eq=False)
class Encoded:
    """The rows that train, followed by any of the user's validation rows.

    Attributes:
        encodings: The ways to encode them that held-out rows are to choose among.
        calibration: The rows that are set aside.
    """

    schema: Schema
    exposure: Column | None
    encodings: list[tuple[Encoder, Features]]
    outcomes: Outcomes
    folds: list[Fold]
    profile: Profile
    fingerprints: Array
    calibration: Parsed

    def set_aside(self, encoder: Encoder) -> tuple[Features, Outcomes]:
        rows, columns = self.calibration, self.schema.columns
        features = encoder.encode(columns, rows.values, rows.exposure)
        return Screen(self.profile, columns).screened(features, rows.values), rows.outcomes


def encode(rows: Rows, roles: Roles, settings: Settings) -> Encoded:
    schema, exposure = typed_columns(rows.labelled, roles, settings)
    every = Parsed.of(rows.labelled, schema, exposure)
    seen, digests = every.take(rows.picked), row_digests(every.values, every.outcomes.y)
    time = roles.time and rows.seen.table.find(roles.time)
    encoder, width = (
        Encoder.fit(schema.columns, seen.values, time),
        len(rows.seen.targets[0].levels),
    )
    width = width or 2 * len(rows.seen.targets)
    settings.check_size(sum(encoder.sizes[:3]), width)
    profile = Profile.fit(schema.columns, seen.values, encoder.levels, time)
    numeric = [column.name for column in schema.columns if column.kind != "category"]
    encoders = [encoder]
    if rows.validation is not None:
        own = Parsed.of(rows.validation, schema, exposure)
        digests = np.concatenate([digests, row_digests(own.values, own.outcomes.y)])
        held = len(seen.outcomes) + np.arange(len(own.outcomes))
        folds, seen = [Fold(np.r_[seen.outcomes.weights, 0 * held], held)], seen.followed_by(own)
    elif roles.time is not None:
        folds = holding_out.rolling_folds(rows.order, seen.outcomes.weights)
        if time in numeric:  # Time itself is a feature only if it helps. Its cycles always are.
            encoders.insert(0, replace(encoder, muted=numeric.index(time)))
    else:
        units = (
            holding_out.copies(seen.values, seen.outcomes.y) if roles.group is None else rows.order
        )
        units = shuffled_units(units, settings.seed, rows.seen.labels)
        folds = holding_out.dealt_folds(units, seen.outcomes.weights, width)
    encodings = [
        (each, each.encode(schema.columns, seen.values, seen.exposure)) for each in encoders
    ]
    calibration = every.take(rows.calibration)
    return Encoded(
        schema, exposure, encodings, seen.outcomes, folds, profile, sketch(digests), calibration
    )


def typed_columns(rows: Labelled, roles: Roles, settings: Settings) -> tuple[Schema, Column | None]:
    """Return the features' columns, and the exposure's."""
    table, others = (
        rows.table,
        (roles.weight, roles.exposure, roles.group, roles.event, roles.upper),
    )
    reserved = [table.find(name) for name in (*roles.targets, *others) if name is not None]
    if len(set(reserved)) < len(reserved):
        raise InputError("a column is named twice among the targets and the other roles")
    # Typing very many columns is slow, so the size is checked before it too.
    settings.check_size(len(table.names) - len(reserved) - len(roles.drop), 1)
    keep = roles.keep if roles.time is None else (*roles.keep, roles.time)
    schema = Schema.infer(table, (*reserved, *roles.drop), roles.categorical, keep)
    if not schema.columns:
        raise InputError(f"{table.source} has no columns left to predict from; add a feature")
    return schema, None if roles.exposure is None else infer_column(table, roles.exposure, "number")
